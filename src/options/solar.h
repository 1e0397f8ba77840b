/* The settings and options of `skyfold solar`. */
#ifndef SKF_OPTIONS_SOLAR_H
#define SKF_OPTIONS_SOLAR_H

#include <skyfold/solar.h>

#include "options/parser.h"

typedef struct solar_settings {
    skf_solar_options job;
    word_list defocused, narrow;
    bool preview;
    char preview_path[PATH_MAX], narrow_path[PATH_MAX];
} solar_settings;

extern const option solar_options[];
extern const char *const solar_method_names[], *const solar_fault_names[], *const scatter_names[];

void set_solar_defaults(void *settings);

/* Completes settings->job, which then points into the settings and the frames' names. */
skf_status settle_solar(solar_settings *settings, word_list frames);

#endif
