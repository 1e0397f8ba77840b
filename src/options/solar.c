#include "options/solar.h"

#include <string.h>

const char *const solar_method_names[] = {
    [SKF_SOLAR_STACK] = "stack", [SKF_SOLAR_SPECKLE] = "speckle", [SKF_SOLAR_DIVERSITY] = "diversity", NULL};
const char *const solar_fault_names[] = {"blank", "saturated", "shaded", "torn", "adrift", NULL};
const char *const scatter_names[] = {"tree", "flat", NULL};

#define AT(field) offsetof(solar_settings, field)

const option solar_options[] = {
    {"output", "FILE", "the FITS image to write", parse_text, AT(job.output), NULL},
    {"method", "NAME", "stack (default), speckle or diversity", parse_choice, AT(job.method),
     solar_method_names},
    {"tile", "N", "pixels a side (default: by method)", parse_count, AT(job.tile), NULL},
    {"burst", "N", "cut the frames into bursts of N, and write their aligned images as one cube",
     parse_count64, AT(job.burst), NULL},
    {"keep", "FRACTION", "stack: the sharpest frames of each tile (default 0.1, but at least 8)",
     parse_positive, AT(job.keep), NULL},
    {"wavelength", "LENGTH", "such as 705nm (default: from the header)", parse_length, AT(job.wavelength),
     NULL},
    {"diameter", "LENGTH", "of the telescope, such as 1m (default: from the header)", parse_length,
     AT(job.diameter), NULL},
    {"obscuration", "FRACTION", "of the diameter (default: from the header, else 0)", parse_real,
     AT(job.obscuration), NULL},
    {"scale", "ANGLE", "a pixel, such as 0.04asec (default: from the header)", parse_angle, AT(job.scale),
     NULL},
    {"ao-modes", "N", "speckle: the modes that adaptive optics corrects, with tip and tilt (default: none)",
     parse_index, AT(job.ao_modes), NULL},
    {"narrow-band", "FILE...",
     "speckle: frames exposed together with FRAMES, to restore into OUT-narrow.fits", parse_words, AT(narrow),
     NULL},
    {"defocused", "FILE...", "diversity: a defocused frame for each of FRAMES", parse_words, AT(defocused),
     NULL},
    {"defocus", "WAVES", "diversity: theirs, peak to valley", parse_real, AT(job.defocus), NULL},
    {"modes", "N", "diversity: the last of Noll's modes to fit (default 21)", parse_count, AT(job.last_mode),
     NULL},
    {"dark", "FILE", "frames to average and subtract", parse_text, AT(job.dark), NULL},
    {"flat", "FILE", "frames to average and divide by, after the dark is subtracted", parse_text,
     AT(job.flat), NULL},
    {"narrow-dark", "FILE", "the dark of the narrow band", parse_text, AT(job.narrow_dark), NULL},
    {"narrow-flat", "FILE", "its flat", parse_text, AT(job.narrow_flat), NULL},
    {"scatter", "NAME", "how tiles reach the ranks: tree (default) or flat", parse_choice, AT(job.scatter),
     scatter_names},
    {"memory", "SIZE",
     "for the frames, such as 8G; more go through in strips (default: most of what is free)", parse_bytes,
     AT(job.memory), NULL},
    {"preview", NULL, "also write the image as a PNG, beside it", parse_switch, AT(preview), NULL},
    {0},
};

void set_solar_defaults(void *settings)
{
    skf_solar_options_init(&((solar_settings *)settings)->job);
}

skf_status settle_solar(solar_settings *settings, word_list frames)
{
    skf_solar_options *job = &settings->job;
    job->frames = (const char *const *)frames.words;
    job->frame_files = frames.count;
    job->defocused = (const char *const *)settings->defocused.words;
    job->defocused_files = settings->defocused.count;
    job->narrow = (const char *const *)settings->narrow.words;
    job->narrow_files = settings->narrow.count;
    if (!job->output)
        return settings->preview ? skf_fail(SKF_ERROR_ARGUMENT, "--preview needs --output") : skf_ok();
    name_beside(job->output, ".png", settings->preview_path);
    name_beside(job->output, "-narrow.fits", settings->narrow_path);
    if (settings->preview && strcmp(settings->preview_path, job->output) == 0)
        return skf_fail(SKF_ERROR_ARGUMENT, "--output is a FITS file, and %s is the name of its preview",
                        job->output);
    job->preview = settings->preview ? settings->preview_path : NULL;
    job->narrow_output = job->narrow_files ? settings->narrow_path : NULL;
    return skf_ok();
}
