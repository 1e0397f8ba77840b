/* What `skyfold image` and `skyfold predict` share: their job and their report. */
#ifndef SKYFOLD_TOOLS_IMAGING_H
#define SKYFOLD_TOOLS_IMAGING_H

#include "command.h"

extern const char *const imaging_stages[];

enum {
    IMAGING_TAKES = TAKES_BACKEND | TAKES_THREADS | TAKES_INTER_NODE | TAKES_ENERGY | TAKES_REPORT |
                    TAKES_QUIET | TAKES_WAITING
};

/* The library's options for these settings and the session's operands. They point into both. */
skf_image_options imaging_job(session *run, const imaging_settings *settings);

/* Collective. Prints the summary and writes the report. `verb` is what was done to the samples. */
skf_status report_imaging(session *run, const skf_image_options *job, const skf_image_result *result,
                          const char *verb);

#endif
