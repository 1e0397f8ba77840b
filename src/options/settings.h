/* The settings of imaging and predicting, and the options that both have. */
#ifndef SKF_OPTIONS_SETTINGS_H
#define SKF_OPTIONS_SETTINGS_H

#include <skyfold/image.h>

#include "options/parser.h"

typedef enum precision_choice {
    PRECISION_AUTO,
    PRECISION_SINGLE,
    PRECISION_DOUBLE,
} precision_choice;

enum {
    MOST_LISTED_FIELDS = 65536
};

/* A parser that sets several fields gets the whole struct, as offset 0. */
typedef struct imaging_settings {
    skf_image_options job;
    skf_selection selection;
    int spws[SKF_MAX_BANDS], fields[MOST_LISTED_FIELDS];
    precision_choice precision;
    bool cleans, has_auto_threshold;
    skf_clean_options clean;
    const char *paramfile;
} imaging_settings;

#define SETTING(name) offsetof(imaging_settings, name)

value_parser parse_pols, parse_fields, parse_spws, parse_channels, parse_interval;
extern const char *const backend_names[], *const precision_names[], *const reduce_names[];
extern const char *const parity_names[], *const frame_names[];

/* Those of `skyfold image`. */
extern const option image_options[];

/* clang-format off */
#define SELECTION_OPTIONS                                                                                    \
    {"field", "LIST", "fields, such as 2 or 1,4:8, or all (default: the first with data)", parse_fields, 0,  \
     NULL},                                                                                                  \
    {"spws", "LIST", "spectral windows, or IFs, such as 0,2,4:8 (default: all)", parse_spws, 0, NULL},       \
    {"channels", "A:B", "channels of each window, from A up to but without B", parse_channels, 0, NULL},     \
    {"interval", "A:B", "time steps, from A up to but without B", parse_interval, 0, NULL},            \
    {"timesteps", "WHICH", "every other time step, counted from the input's first (default: all)",           \
     parse_choice, SETTING(selection.parity), parity_names}

#define FRAME_OPTION                                                                                         \
    {"frame", "NAME", "the spectral frame to shift each time step's channels to (default: the input's)",     \
     parse_choice, SETTING(job.frame), frame_names}

#define FACET_OPTIONS                                                                                        \
    {"facets", "FILE", "a DS9 region file with a polygon for each facet", parse_text, SETTING(job.facets),   \
     NULL},                                                                                                  \
    {"solutions", "FILE", "an H5parm with the facets' gains; FILE:TABLE,TABLE names its tables (default: "   \
     "its amplitudes and phases)", parse_text, SETTING(job.solutions), NULL},                                \
    {"select-facets", "LIST", "only the facets with these texts (default: all)", parse_text,                 \
     SETTING(job.selected_facets), NULL},                                                                    \
    {"diagonal-visibilities", NULL, "in Stokes I, give each hand its own gain rather than their mean",       \
     parse_switch, SETTING(job.diagonal_visibilities), NULL}

#define GRIDDING_OPTIONS                                                                                     \
    {"epsilon", "E", "the relative L2 error to stay below, against the direct sum (default: 1e-4)",                \
     parse_positive, SETTING(job.epsilon), NULL},                                                            \
    {"precision", "NAME", "of the arithmetic; auto, the default, is single down to an epsilon of 1e-5",      \
     parse_choice, SETTING(precision), precision_names},                                                     \
    {"reduce", "MODE", "how a sector of the grid reaches its owner (default: auto)", parse_choice,           \
     SETTING(job.reduce), reduce_names},                                                                     \
    {"memory", "SIZE", "the most that a node's ranks hold together, such as 8G (default: most of what is "   \
     "free)", parse_bytes, SETTING(job.memory), NULL}
/* clang-format on */

void set_imaging_defaults(void *settings);

/* The library's options. They point into the settings and the inputs. */
skf_image_options job_of_settings(const imaging_settings *settings, word_list inputs);

#endif
