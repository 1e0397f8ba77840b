/* WSClean's command line: what it is read into, and the tables that read it. */
#ifndef SKYFOLD_TOOLS_WSCLEAN_DIALECT_H
#define SKYFOLD_TOOLS_WSCLEAN_DIALECT_H

#include <skyfold/sources.h>

#include "../imaging.h"

/* The release whose options and defaults these are. */
#define WSCLEAN_VERSION "3.7"

typedef enum wsclean_task {
    TASK_IMAGE,
    TASK_PREDICT,
    TASK_RESTORE,
    TASK_DRAW,
} wsclean_task;

/* Options go straight into the library's structs. The other fields count only together with others. */
typedef struct wsclean_settings {
    imaging_settings imaging; /* first, since its parsers take the struct at offset 0 */
    skf_restore_options restore;
    skf_draw_options draw;

    wsclean_task task;
    bool asks_help, asks_version, asks_path, dry_run;
    bool subtracts_model, keeps_model_column, no_mf_weighting, has_draw_centre;
    bool no_fitted_beam, has_quadratic_scales, smears;
    double feather_size;
    const char *casa_mask;
    double memory_percent, memory_gibibytes;
    int threads;
    bool verbose, log_time;
    char accepted[1024]; /* the names of those given that have no effect */
} wsclean_settings;

extern const command wsclean_command;

/* In honoured.c: the options that are honoured, and WSClean's defaults for them. */
extern const option wsclean_options[];
void set_wsclean_defaults(void *settings);

/* In line.c. */
line_parser parse_wsclean_line;
void print_accepted_options(void);

#endif
