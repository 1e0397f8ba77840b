/* A residual plus a model or a source list, convolved with the beam. */
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>

#include <skyfold/sources.h>

#include "imager/model_file.h"
#include "imager/sources/job.h"
#include "imager/sources/placement.h"
#include "io/fits/write.h"
#include "runtime/arrays.h"
#include "runtime/numbers.h"

enum {
    BAND_SAMPLES = 64 /* for a source's mean flux */
};

static const double degree = M_PI / 180;

typedef struct restoring {
    skf_restore_options options;
    skf_sources_job job;
    skf_cards cards; /* the residual's */
    skf_image_axes axes;
    skf_precision precision;
    skf_covariance beam;
    void *model;
} restoring;

void(skf_restore_options_init)(skf_restore_options *sized)
{
    SKF_SIZED_START(sized, history);
}

static skf_status describe_residual(restoring *self)
{
    const char *path = self->options.residual;
    const skf_image_axes *axes = &self->axes;
    SKF_TRY(skf_fits_describe(path, "the residual", &self->axes, &self->cards));
    if (axes->shape[2] * axes->shape[3] > 1)
        return skf_fail(SKF_ERROR_INPUT, "the residual %s has %" PRId64 " planes; restore each by itself",
                        path, axes->shape[2] * axes->shape[3]);
    if (!isnormal(axes->matrix[0][0] * axes->matrix[1][1] - axes->matrix[0][1] * axes->matrix[1][0]))
        return skf_fail(SKF_ERROR_INPUT, "the residual %s does not give its pixel scale in CDELT1 and CDELT2",
                        path);
    self->precision =
        skf_cards_number(&self->cards, "BITPIX", 0, 0) == -64 ? SKF_PRECISION_DOUBLE : SKF_PRECISION_SINGLE;
    return skf_ok();
}

static skf_status choose_beam(restoring *self)
{
    const skf_restore_options *options = &self->options;
    skf_sky_source beam = {
        .major = options->beam_major, .minor = options->beam_minor, .angle = options->beam_angle};
    if (!options->has_beam) {
        beam.major = skf_cards_number(&self->cards, "BMAJ", 0, 0) * degree;
        beam.minor = skf_cards_number(&self->cards, "BMIN", 0, 0) * degree;
        beam.angle = skf_cards_number(&self->cards, "BPA", 0, 0) * degree;
        if (!(beam.major > 0 && beam.minor > 0))
            return skf_fail(SKF_ERROR_INPUT,
                            "the residual %s has no beam in BMAJ and BMIN; give the beam's size",
                            options->residual);
    }
    const bool is_none = beam.major == 0 && beam.minor == 0;
    if (!isfinite(beam.angle) ||
        !(is_none || (fmin(beam.major, beam.minor) > 0 && beam.major <= M_PI && beam.minor <= M_PI)))
        return skf_fail(SKF_ERROR_ARGUMENT, "%g by %g degrees at an angle of %g is not a beam",
                        beam.major / degree, beam.minor / degree, beam.angle / degree);
    self->beam = skf_covariance_of(&beam, &self->axes);
    return skf_ok();
}

static skf_beam beam_in_pixels(skf_covariance moments)
{
    const double mean = (moments.xx + moments.yy) / 2,
                 excess = hypot((moments.yy - moments.xx) / 2, moments.xy);
    const double angle = atan2(-2 * moments.xy, moments.yy - moments.xx) / 2;
    return (skf_beam){sqrt(mean + excess) / SKF_SIGMA_PER_FWHM,
                      sqrt(fmax(0, mean - excess)) / SKF_SIGMA_PER_FWHM, fmod(angle + M_PI, M_PI)};
}

static skf_status add_model(restoring *self)
{
    const char *path = self->options.model;
    skf_image_axes axes;
    skf_cards cards = {0};
    const skf_status status = skf_fits_describe(path, "the model", &axes, &cards);
    skf_cards_free(&cards);
    SKF_TRY(status);
    SKF_TRY(skf_check_same_pixels(&axes, "the model", path, &self->axes, "the residual"));
    if (axes.shape[2] * axes.shape[3] > 1)
        return skf_fail(SKF_ERROR_INPUT, "the model %s has %" PRId64 " planes, but the residual one", path,
                        axes.shape[2] * axes.shape[3]);

    skf_model_header header;
    SKF_TRY(skf_model_file_describe(path, &header));
    self->model = skf_alloc(axes.shape[0] * axes.shape[1], skf_real_bytes(self->precision));
    if (!self->model)
        return skf_no_memory("the model");
    SKF_TRY(skf_model_file_add(path, &header.layout, 0, 0, (int64_t[]){0, header.layout.pixels[1]}, 1,
                               self->precision, self->model));
    return skf_restore(self->job.pool, beam_in_pixels(self->beam), axes.shape[0], axes.shape[1],
                       self->precision, self->model, self->job.pixels);
}

/* The value of the one plane along the axis of this type, and the plane's width. NaN if there is no such
 * axis. */
static double find_plane(const skf_cards *cards, const char *type, double *width)
{
    skf_card_text text;
    for (int axis = 3; axis <= 4; axis++)
        if (fnmatch(type, skf_cards_text(cards, "CTYPE", axis, text), 0) == 0) {
            *width = skf_cards_number(cards, "CDELT", axis, 0);
            return skf_cards_number(cards, "CRVAL", axis, NAN) +
                   (1 - skf_cards_number(cards, "CRPIX", axis, 1)) * *width;
        }
    return NAN;
}

/* Each source's mean over the residual's band, in its polarisation. */
static skf_status find_fluxes(restoring *self)
{
    const char *path = self->options.residual;
    const skf_source_list *list = &self->job.list;
    double width = 0;
    const double code = find_plane(&self->cards, "STOKES", &width);
    const double middle = find_plane(&self->cards, "FREQ*", &width), band = fabs(width);
    if (!isnan(code) && !(code >= SKF_POL_YX && code <= SKF_POL_V && lrint(code) != SKF_POL_UNKNOWN))
        return skf_fail(SKF_ERROR_INPUT,
                        "the residual %s has %g on its STOKES axis, which is no polarisation", path, code);
    const skf_pol pol = isnan(code) ? SKF_POL_I : (skf_pol)lrint(code);
    if (pol == SKF_POL_XY || pol == SKF_POL_YX || pol == SKF_POL_RL || pol == SKF_POL_LR)
        return skf_fail(SKF_ERROR_INPUT,
                        "the residual %s is of %s, and does not say of which part; a list "
                        "cannot be restored on a cross hand",
                        path, skf_pol_name(pol));

    const skf_stokes_shares shares = skf_shares_of(pol);
    for (int64_t i = 0; i < list->count; i++) {
        const skf_sky_source *source = &list->sources[i];
        const bool is_flat = source->term_count == 1 && source->rotation_measure == 0;
        if (!is_flat && !(middle > band / 2))
            return skf_fail(SKF_ERROR_INPUT,
                            "the source '%s' has a spectrum, but the residual %s gives no band "
                            "above 0 Hz on a FREQ axis",
                            source->name, path);
        for (int k = 0; k < BAND_SAMPLES; k++) {
            const double frequency = is_flat ? 1e9 : middle + band * ((k + 0.5) / BAND_SAMPLES - 0.5);
            self->job.fluxes[i] += skf_source_flux(source, shares.real, frequency) / BAND_SAMPLES;
        }
    }
    return skf_check_spectra(list, self->options.source_list, middle > 0 ? middle : 1e9);
}

static skf_status add_list(restoring *self)
{
    const skf_image_axes *axes = &self->axes;
    skf_card_text type;
    const double equinox = skf_cards_equinox(&self->cards);
    if (strcmp(skf_cards_text(&self->cards, "CTYPE", 1, type), "RA---SIN") != 0 ||
        strcmp(axes->projection, "SIN") != 0 || !isfinite(axes->tangent[0] + axes->tangent[1]) ||
        (equinox != 0 && equinox != 2000))
        return skf_fail(
            SKF_ERROR_INPUT,
            "a source list needs a residual in plain RA---SIN of J2000, with CRVAL1 and CRVAL2; %s "
            "has '%s' of %g",
            self->options.residual, type, equinox != 0 ? equinox : 2000);
    SKF_TRY(find_fluxes(self));
    return skf_paint(self->job.pool, &(skf_painting){&self->job.list, self->job.fluxes, axes, self->beam,
                                                     self->precision, self->job.pixels});
}

static bool is_outdated(const char *key, const void *options)
{
    static const char *const stored[] = {"SIMPLE", "BITPIX",  "NAXIS*",  "EXTEND",   "BSCALE", "BZERO",
                                         "BLANK",  "DATAM??", "DATASUM", "CHECKSUM", "END"};
    for (int i = 0; i < SKF_COUNT_OF(stored); i++)
        if (fnmatch(stored[i], key, 0) == 0)
            return true;
    return ((const skf_restore_options *)options)->has_beam &&
           (strcmp(key, "BMAJ") == 0 || strcmp(key, "BMIN") == 0 || strcmp(key, "BPA") == 0);
}

static skf_status write_image(restoring *self)
{
    const skf_restore_options *options = &self->options;
    const int64_t *shape = self->axes.shape;
    const skf_card beam[] = {
        SKF_REAL_CARD("BMAJ", options->beam_major / degree, "[deg] FWHM of the restoring beam"),
        SKF_REAL_CARD("BMIN", options->beam_minor / degree, "[deg]"),
        SKF_REAL_CARD("BPA", options->beam_angle / degree, "[deg] from north through east"),
    };
    skf_cards_drop(&self->cards, is_outdated, options);
    return skf_fits_write(
        options->output,
        &(skf_raster){self->job.pixels,
                      self->precision == SKF_PRECISION_DOUBLE,
                      self->axes.count,
                      {shape[0], shape[1], 1, 1}},
        &(skf_header){beam, options->has_beam ? SKF_COUNT_OF(beam) : 0, options->history, self->cards.text});
}

static skf_status restore(restoring *self)
{
    const skf_restore_options *options = &self->options;
    if (!options->residual || !options->output || !options->model == !options->source_list)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "restoring needs a residual, an output, and either a model or a source list");
    SKF_TRY(describe_residual(self));
    SKF_TRY(choose_beam(self));
    const int64_t bytes = self->axes.shape[0] * self->axes.shape[1] * skf_real_bytes(self->precision);
    SKF_TRY(skf_output_check(options->output, bytes));
    SKF_TRY(skf_sources_job_open(&self->job, options->threads, options->source_list, bytes));
    SKF_TRY(skf_fits_read(options->residual, &self->axes, 0, self->precision, self->job.pixels));
    SKF_TRY(options->model ? add_model(self) : add_list(self));
    return write_image(self);
}

skf_status skf_restore_files(const skf_restore_options *options)
{
    restoring self = {0};
    SKF_TRY(SKF_SIZED_TAKE(skf_restore_options, &self.options, options));
    const skf_status status = restore(&self);
    skf_sources_job_close(&self.job);
    skf_cards_free(&self.cards);
    skf_free(self.model);
    return status;
}
