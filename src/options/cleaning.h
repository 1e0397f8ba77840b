/* The options of `skyfold image` that make it clean. */
#ifndef SKF_OPTIONS_CLEANING_H
#define SKF_OPTIONS_CLEANING_H

#include "options/settings.h"

/* Those of parser.h, for options that also imply --clean. */
value_parser clean_by_switch, clean_by_text, clean_by_index, clean_by_count64, clean_by_real, clean_by_flux,
    clean_by_auto_threshold;

value_parser parse_scales; /* skf_clean_options */

/* These get the whole settings. */
value_parser clean_by_scales, clean_by_local_rms, clean_by_saving;

/* Sets the defaults that depend on other options. */
void settle_cleaning(imaging_settings *settings);

/* clang-format off */
#define CLEANING_OPTIONS                                                                                     \
    {"clean", NULL, "deconvolve, and write PREFIX-{psf,model,residual,image}.fits too; each option down to " \
     "--save-model implies it", parse_switch, SETTING(cleans), NULL},                                        \
    {"niter", "N", "the most components (default: 10000000)", clean_by_count64, SETTING(clean.niter), NULL}, \
    {"nmiter", "N", "the most major cycles; 0 for no limit (default: 20)", clean_by_index,                   \
     SETTING(clean.nmiter), NULL},                                                                           \
    {"gain", "G", "the share of a peak that one component takes (default: 0.1)", clean_by_real,              \
     SETTING(clean.gain), NULL},                                                                             \
    {"mgain", "G", "the share by which the peak falls between major cycles; 1 for none (default: 0.85)",     \
     clean_by_real, SETTING(clean.mgain), NULL},                                                             \
    {"threshold", "FLUX", "stop at this peak, such as 1mJy", clean_by_flux, SETTING(clean.threshold), NULL}, \
    {"auto-threshold", "SIGMA", "stop at this many times the noise; 0 for no such limit (default: 0.5, or "  \
     "3 with neither a mask nor a --threshold)", clean_by_auto_threshold, SETTING(clean.auto_threshold),     \
     NULL},                                                                                                  \
    {"auto-mask", "SIGMA", "below this many times the noise, clean only where components are already; 0 to " \
     "clean anywhere (default: 4)", clean_by_real, SETTING(clean.auto_mask), NULL},                          \
    {"local-rms", NULL, "measure the noise within 25 beams of each pixel", clean_by_local_rms, 0, NULL},     \
    {"mask", "FILE", "clean only where this FITS or CASA image is not 0", clean_by_text,                     \
     SETTING(clean.mask), NULL},                                                                             \
    {"multiscale", NULL, "use Gaussians of several sizes beside points", clean_by_switch,                    \
     SETTING(clean.multiscale), NULL},                                                                       \
    {"scales", "LIST", "their sizes in pixels, such as 0,8,16; implies --multiscale (default: from the "     \
     "beam)", clean_by_scales, 0, NULL},                                                                     \
    {"join-channels", NULL, "seek peaks in the mean of all output channels; implies --mf-weighting",         \
     clean_by_switch, SETTING(clean.join_channels), NULL},                                                   \
    {"join-pols", NULL, "seek peaks in the polarisations' sum of squares", clean_by_switch,                  \
     SETTING(clean.join_pols), NULL},                                                                        \
    {"fit-spectral-pol", "N", "make joined channels follow a polynomial of N terms", clean_by_index,         \
     SETTING(clean.spectral_terms), NULL},                                                                   \
    {"source-list", NULL, "also write the components to PREFIX-sources.txt", clean_by_switch,                \
     SETTING(clean.source_list), NULL},                                                                      \
    {"save-model", "[COLUMN]", "write the model's visibilities into a column (default: MODEL_DATA); "        \
     "without this the input never changes", clean_by_saving, 0, NULL}
/* clang-format on */

#endif
