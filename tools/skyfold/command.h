/* What a subcommand declares, and what it is given to run with. */
#ifndef SKYFOLD_TOOLS_COMMAND_H
#define SKYFOLD_TOOLS_COMMAND_H

#include <limits.h>

#include "launcher.h"
#include "monitor.h"
#include "options/settings.h"

/* Options that several commands take. Bit i stands for entry i of the table in command.c. */
enum {
    TAKES_BACKEND = 1 << 0,
    TAKES_THREADS = 1 << 1,
    TAKES_INTER_NODE = 1 << 2,
    TAKES_ENERGY = 1 << 3,
    TAKES_REPORT = 1 << 4,
    TAKES_QUIET = 1 << 5,
    TAKES_WAITING = 1 << 6,
    TAKES_JSON = 1 << 7, /* the benchmarks' name for --report */
    SHARED_OPTION_COUNT = 8,
};

typedef struct shared_settings {
    skf_backend backend;
    int threads; /* 0 for the rank's cores */
    skf_inter_node inter_node;
    bool energy;
    const char *report;
    bool quiet, log_time;
    skf_waiting waiting;
} shared_settings;

typedef struct session {
    skf_team *team;
    const skf_team_layout *layout;
    shared_settings shared;
    word_list operands;
    const char *command_line; /* quoted as a shell would need it */
    monitor monitor;
    skf_observer observer; /* feeds the monitor; hand it to the library */
    int exit_status;       /* used if the command succeeds */
} session;

typedef struct example {
    const char *purpose, *line;
} example;

typedef struct command command;

/* Like parse_options(), into the session's operands. The groups are the command's own and the shared one. */
typedef skf_status line_parser(word_list arguments, const option_group groups[2], char **words, session *run);

/* The ways of another program, whose command line a command takes. */
typedef struct dialect {
    line_parser *parse;
    void (*print_help)(const command *self);
    const char *failure_heading; /* a line before the message of a failure */
} dialect;

struct command {
    const char *name;     /* one word or two */
    const char *operands; /* as help shows them, such as "INPUT..."; NULL for none */
    int least_operands, most_operands;
    const char *summary;     /* a few words for the list of commands */
    const char *description; /* a paragraph; help wraps it */
    const example *examples; /* ends with an empty entry */
    const option *options;   /* may be NULL */
    const dialect *dialect;  /* NULL for Skyfold's own */
    unsigned shared;         /* TAKES_... */
    mpi_use mpi;
    const char *const *stages; /* those to time and report; NULL-terminated, or NULL */

    size_t settings_size;                 /* settings start as zeros */
    void (*set_defaults)(void *settings); /* may be NULL */

    /* Runs on every rank. The lowest rank's failure is printed once; SKF_ERROR_ARGUMENT exits with 2. */
    skf_status (*run)(session *run, void *settings);
};

/* By enum value. */
extern const char *const inter_node_names[];

/* Copies the shared options that a command takes into a table of SHARED_OPTION_COUNT + 1 entries. */
void list_shared_options(const command *chosen, option *table);

/* Prints a line on standard output from rank 0, unless --quiet was given. */
__attribute__((format(printf, 2, 3))) void say(session *run, const char *format, ...);

/* Collective. Fails on all ranks unless each `has` its memory. `what` ends "out of memory ...". */
static inline skf_status agree_on_memory(const session *run, bool has, const char *what)
{
    const skf_status own = has ? skf_ok() : skf_fail(SKF_ERROR_MEMORY, "out of memory %s", what);
    const skf_status agreed = skf_team_agree(run->team, own);
    return agreed.code == SKF_OK ? own : agreed; /* so that static analysers see a failure stay one */
}

/* Sorts the numbers, and returns their median. */
double sort_for_median(double *numbers, int count);

/* In help.c. `commands` is NULL-terminated, and the overview has those whose names start with `prefix`. The
 * description is JSON, from which the man page and shell completion are made. */
void print_overview(const command *const *commands, const char *prefix);
void print_help(const command *chosen);
void print_description(const command *const *commands);

#endif
