/* The options of `skyfold image`, which are the keywords of skyfold.Imager too. */
#include <string.h>
#include <strings.h>

#include <skyfold/units.h>

#include "options/cleaning.h"

static skf_status parse_pixels(const option *self UNUSED, char *const *values, void *field)
{
    skf_image_options *job = &((imaging_settings *)field)->job;
    return skf_parse_size(values[0], &job->pixels_x, &job->pixels_y);
}

static skf_status parse_weight(const option *self UNUSED, char *const *values, void *field)
{
    static const char briggs[] = "briggs:";
    skf_image_options *job = &((imaging_settings *)field)->job;
    if (strcasecmp(values[0], "natural") == 0)
        job->weighting = SKF_WEIGHT_NATURAL;
    else if (strcasecmp(values[0], "uniform") == 0)
        job->weighting = SKF_WEIGHT_UNIFORM;
    else if (strncasecmp(values[0], briggs, strlen(briggs)) == 0) {
        job->weighting = SKF_WEIGHT_BRIGGS;
        return skf_parse_number(values[0] + strlen(briggs), &job->robustness);
    } else
        return skf_fail(SKF_ERROR_ARGUMENT, "'%s' is not natural, uniform, or briggs:R such as briggs:-0.5",
                        values[0]);
    return skf_ok();
}

static skf_status parse_shift(const option *self UNUSED, char *const *values, void *field)
{
    skf_image_options *job = &((imaging_settings *)field)->job;
    job->shift = true;
    SKF_TRY(skf_parse_right_ascension(values[0], &job->shift_ra));
    return skf_parse_declination(values[1], &job->shift_dec);
}

static skf_status read_uv_limit(const char *text, double *wavelengths, double *metres)
{
    *metres = 0;
    if (skf_parse_number(text, wavelengths).code == SKF_OK)
        return skf_ok();
    *wavelengths = 0;
    if (skf_parse_length(text, metres).code == SKF_OK)
        return skf_ok();
    return skf_fail(SKF_ERROR_ARGUMENT, "'%s' is not a number of wavelengths, or a length such as 80m or 2km",
                    text);
}

static skf_status parse_min_uv(const option *self UNUSED, char *const *values, void *field)
{
    skf_image_options *job = &((imaging_settings *)field)->job;
    return read_uv_limit(values[0], &job->min_uv, &job->min_uv_metres);
}

static skf_status parse_max_uv(const option *self UNUSED, char *const *values, void *field)
{
    skf_image_options *job = &((imaging_settings *)field)->job;
    SKF_TRY(read_uv_limit(values[0], &job->max_uv, &job->max_uv_metres));
    if (job->max_uv > 0 || job->max_uv_metres > 0)
        return skf_ok();
    return skf_fail(SKF_ERROR_ARGUMENT, "'%s' is not above 0", values[0]);
}

/* It may be negative. */
static skf_status parse_channel_width(const option *self UNUSED, char *const *values, void *field)
{
    return skf_parse_frequency(values[0], field);
}

const option image_options[] = {
    {"size", "N|WxH", "pixels (default: picked from the data)", parse_pixels, 0, NULL},
    {"scale", "ANGLE", "a pixel, such as 2asec or 0.1mas (default: picked from the data)", parse_angle,
     SETTING(job.scale), NULL},
    {"name", "PREFIX", "write PREFIX[-tNNNN][-NNNN][-POL]-dirty.fits (default: skyfold)", parse_text,
     SETTING(job.name), NULL},
    {"psf", NULL, "also write PREFIX-psf.fits, and put the fitted beam in the headers", parse_switch,
     SETTING(job.psf), NULL},
    {"preview", NULL, "also write PREFIX-dirty.png, or when cleaning PREFIX-image.png", parse_switch,
     SETTING(job.preview), NULL},
    {"weight", "SCHEME", "natural, uniform, or briggs:R with R from about -2 to 2 (default: uniform)",
     parse_weight, 0, NULL},
    {"taper", "ANGLE", "FWHM of a Gaussian taper", parse_angle, SETTING(job.taper), NULL},
    {"min-uv", "LENGTH", "leave out shorter baselines: in wavelengths, or such as 80m", parse_min_uv, 0,
     NULL},
    {"max-uv", "LENGTH", "leave out longer baselines: in wavelengths, or such as 2km", parse_max_uv, 0, NULL},
    {"inner-taper", "WAVELENGTHS", "the width of a Tukey taper that rises from --min-uv", parse_positive,
     SETTING(job.inner_taper), NULL},
    {"outer-taper", "WAVELENGTHS", "the width of a Tukey taper that falls to --max-uv", parse_positive,
     SETTING(job.outer_taper), NULL},
    {"rank-filter", "R", "keep each uv cell's weight within R times the mean around it, such as 3",
     parse_positive, SETTING(job.rank_filter), NULL},
    {"pol", "LIST", "polarisations, from I,Q,U,V,XX,XY,YX,YY,RR,RL,LR,LL (default: I)", parse_pols, 0, NULL},
    {"data-column", "NAME", "the column to image (default: CORRECTED_DATA, else DATA)", parse_text,
     SETTING(selection.data_column), NULL},
    {"subtract-column", "NAME", "image the data less this column, such as MODEL_DATA", parse_text,
     SETTING(selection.subtract_column), NULL},
    SELECTION_OPTIONS,
    {"channels-out", "N", "cut the band into N images, and write their MFS image too", parse_count,
     SETTING(job.channels_out), NULL},
    {"cube", NULL, "write all channels, or those of --channels-out, into PREFIX-cube-dirty.fits and so on",
     parse_switch, SETTING(job.cube), NULL},
    FRAME_OPTION,
    {"rest-frequency", "FREQUENCY",
     "of the line, for velocities, such as 1420.405752MHz (default: the input's)", parse_frequency,
     SETTING(job.rest_frequency), NULL},
    {"intervals-out", "N", "cut the time steps into N images", parse_count, SETTING(job.intervals_out), NULL},
    {"mf-weighting", NULL, "count the weights of all output channels together", parse_switch,
     SETTING(job.mf_weighting), NULL},
    {"shift", "RA DEC", "centre the image there, such as 12h30m49.4s 12d23m28s", parse_shift, 0, NULL},
    {"subtract", "FILE",
     "image the residual of this model in Jy per pixel: a FITS file, the prefix of WSClean's model files, "
     "or a source list",
     parse_text, SETTING(job.model), NULL},
    FACET_OPTIONS,
    CLEANING_OPTIONS,
    GRIDDING_OPTIONS,
    {"paramfile", "FILE", "take inputs and settings from a RICK parameter file; options overrule it",
     parse_text, SETTING(paramfile), NULL},
    {"frequency", "FREQUENCY", "of the first channel of a binMS without freq_file.bin, such as 150MHz",
     parse_frequency, SETTING(selection.frequency), NULL},
    {"channel-width", "FREQUENCY", "the step from each of its channels to the next", parse_channel_width,
     SETTING(selection.channel_width), NULL},
    {0},
};
