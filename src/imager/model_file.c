#include "imager/model_file.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include <skyfold/image.h>

#include "io/fits/read.h"
#include "io/fits/wcs.h"
#include "runtime/memory.h"
#include "runtime/numbers.h"

enum {
    MOST_AXES = 8
};

static skf_status cannot_read(const char *path, int error)
{
    char reason[FLEN_STATUS];
    fits_get_errstatus(error, reason);
    fits_clear_errmsg();
    return skf_fail(SKF_ERROR_INPUT, "the model %s is not a whole FITS image: %s", path, reason);
}

/* `axis` is 1 or 2, as FITS counts. */
static skf_status describe_sky_axis(const skf_cards *cards, const char *path, int axis,
                                    const skf_image_axes *axes, skf_model_layout *layout)
{
    skf_card_text text;
    const char *type = skf_cards_text(cards, "CTYPE", axis, text);
    if (type[0] && strcmp(type, axis == 1 ? "RA---SIN" : "DEC--SIN") != 0 &&
        strcmp(type, axis == 1 ? "GLON-SIN" : "GLAT-SIN") != 0)
        return skf_fail(SKF_ERROR_INPUT, "axis %d of the model %s is %s; a model needs RA---SIN and DEC--SIN",
                        axis, path, type);
    if (isnan(skf_axis_unit(cards, axis, "deg")))
        return skf_fail(SKF_ERROR_INPUT, "axis %d of the model %s is in %s, which is no angle", axis, path,
                        skf_cards_text(cards, "CUNIT", axis, text));
    const double *steps = axes->matrix[axis - 1];
    if (fabs(steps[2 - axis]) > 1e-12 * fabs(steps[axis - 1]) || strcmp(axes->projection, "SIN") != 0)
        return skf_fail(SKF_ERROR_INPUT,
                        "the model %s is rotated or slanted; north must be along its columns", path);
    if (steps[axis - 1] == 0)
        return skf_fail(SKF_ERROR_INPUT, "the model %s does not give its pixel scale in CDELT%d", path, axis);
    layout->step[axis - 1] = steps[axis - 1];
    layout->reference[axis - 1] = axes->reference[axis - 1];
    return skf_ok();
}

static skf_status describe_other_axis(const skf_cards *cards, const char *path, int axis, int64_t length,
                                      skf_model_header *header)
{
    skf_card_text text;
    const char *type = skf_cards_text(cards, "CTYPE", axis, text);
    const bool is_stokes = strcmp(type, "STOKES") == 0;
    skf_comb comb;
    const bool is_spectral = skf_frequency_axis(cards, axis, &comb.first, &comb.step) && isfinite(comb.step);
    const int64_t images = header->planes * header->pol_count;
    int64_t most = is_stokes && header->pol_count == 1 ? SKF_MAX_POLS : 1;
    if (is_spectral && comb.step != 0 && header->planes == 1)
        most = SKF_MAX_PARTS;
    if (length < 1 || length > most)
        return skf_fail(SKF_ERROR_INPUT,
                        "the model %s has %" PRId64
                        " planes along axis %d (%s); a cube can have %d that are even "
                        "in frequency, by FREQ, or by VRAD with RESTFRQ",
                        path, length, axis, type, SKF_MAX_PARTS);
    if (is_spectral && header->planes == 1) {
        header->planes = length;
        header->comb = comb;
        header->plane_stride = images;
        skf_spectral_frame_of(cards, axis, header->spectral_frame);
    }
    if (is_stokes && header->pol_count > 1)
        return skf_ok();
    if (is_stokes)
        header->pol_stride = images;
    for (int plane = 0; is_stokes && plane < length; plane++) {
        const double code = skf_cards_number(cards, "CRVAL", axis, 1) +
                            (plane + 1 - skf_cards_number(cards, "CRPIX", axis, 1)) *
                                skf_cards_number(cards, "CDELT", axis, 1);
        if (!(code >= SKF_POL_YX && code <= SKF_POL_V) || lrint(code) == SKF_POL_UNKNOWN)
            return skf_fail(SKF_ERROR_INPUT,
                            "the model %s has %g on its STOKES axis, which is no polarisation", path, code);
        header->pols[plane] = (skf_pol)lrint(code);
        header->pol_count = plane + 1;
    }
    return skf_ok();
}

/* What follows a slash has no capitals, and a pixel has many names, so it is left out. */
static void spell_plainly(const char *unit, skf_card_text plain)
{
    snprintf(plain, sizeof(skf_card_text), "%s", unit);
    char *slash = strchr(plain, '/');
    for (char *letter = slash; letter && *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (slash && (strstr(slash, "pix") || strstr(slash, "px") || strstr(slash, "cell")))
        *slash = '\0';
}

/* The FITS standard's units, of which Jy/sr and the like go by the pixel's size. */
static skf_status describe_unit(const skf_cards *cards, const char *path, skf_model_header *header)
{
    skf_card_text unit, plain;
    spell_plainly(skf_cards_text(cards, "BUNIT", 0, unit), plain);
    const double per_beam = skf_unit_ratio(plain, "Jy/beam");
    const double area = fabs(header->layout.step[0] * header->layout.step[1]);
    const double meanings[] = {
        !plain[0] || strcasecmp(plain, "Jy") == 0 || strcasecmp(plain, "Jansky") == 0 ? 1 : NAN,
        skf_unit_ratio(plain, "Jy"),
        skf_unit_ratio(plain, "Jy/pixel"),
        skf_unit_ratio(plain, "Jy/sr") * area,
        skf_unit_ratio(plain, "Jy/rad**2") * area,
    };
    for (int i = 0; i < SKF_COUNT_OF(meanings); i++) {
        header->janskys = meanings[i];
        if (!isnan(header->janskys))
            return skf_ok();
    }
    const bool may_be_mega = isnan(per_beam) && strncasecmp(unit, "MJY", 3) == 0;
    if (may_be_mega || skf_is_temperature(unit))
        return skf_fail(SKF_ERROR_INPUT, "the model %s is in %s; convert it to Jy/pixel, mJy/pixel or Jy/sr",
                        path, unit);
    header->janskys = isnan(per_beam) ? 1 : per_beam;
    snprintf(header->doubt, sizeof header->doubt, "%.30s; it is taken as %.*s per pixel", unit,
             header->janskys == 1 ? 2 : (int)skf_min(strcspn(unit, "/ "), 8),
             header->janskys == 1 ? "Jy" : unit);
    return skf_ok();
}

static skf_status describe(fitsfile *file, skf_cards *cards, const char *path, skf_model_header *header)
{
    LONGLONG shape[MOST_AXES] = {0};
    int error = 0, axes = 0, bits;
    if (fits_get_img_paramll(file, MOST_AXES, &bits, &axes, shape, &error) ||
        skf_cards_read_values(cards, file, &error))
        return cannot_read(path, error);
    if (axes < 2 || axes > MOST_AXES || shape[0] < 1 || shape[1] < 1 || shape[0] > SKF_MAX_PIXELS ||
        shape[1] > SKF_MAX_PIXELS)
        return skf_fail(SKF_ERROR_INPUT, "the model %s holds no image of 1 to %d pixels a side", path,
                        SKF_MAX_PIXELS);

    *header = (skf_model_header){.layout.pixels = {shape[0], shape[1]},
                                 .pol_count = 1,
                                 .pols = {SKF_POL_I},
                                 .planes = 1,
                                 .comb = {NAN, NAN},
                                 .start = skf_start_time(cards)};
    skf_model_layout *layout = &header->layout;
    skf_image_axes sky = {.shape = {shape[0], shape[1]}, .count = 2};
    skf_read_coordinates(cards, &sky);
    for (int axis = 1; axis <= axes; axis++)
        SKF_TRY(axis <= 2 ? describe_sky_axis(cards, path, axis, &sky, layout)
                          : describe_other_axis(cards, path, axis, shape[axis - 1], header));
    const skf_sky_point centre = {sky.tangent[0], sky.tangent[1]};
    layout->has_centre = isfinite(centre.ra) && isfinite(centre.dec);
    layout->centre = layout->has_centre ? centre : (skf_sky_point){0, 0};
    skf_sky_frame(cards, layout->frame);
    skf_card_text text;
    header->is_cube =
        header->planes > 1 || (*skf_cards_text(cards, "CASAMBM", 0, text) && /* as ours are */
                               *skf_cards_text(cards, "SKFEPS", 0, text) && header->comb.step > 0);
    SKF_TRY(describe_unit(cards, path, header));

    /* A header may claim far more than the file holds. */
    double last;
    if (fits_read_img_dbl(file, 1, shape[0] * shape[1] * header->pol_count * header->planes, 1, 0, &last,
                          NULL, &error))
        return cannot_read(path, error);
    return skf_ok();
}

static skf_status open_model(const char *path, fitsfile **file, skf_model_header *header)
{
    if (access(path, R_OK) != 0)
        return skf_fail(SKF_ERROR_INPUT, "cannot read the model %s: %s", path, strerror(errno));
    int error = 0;
    if (skf_fits_open(file, path, &error))
        return cannot_read(path, error);
    skf_cards cards = {0};
    const skf_status status = describe(*file, &cards, path, header);
    skf_cards_free(&cards);
    if (status.code != SKF_OK)
        fits_close_file(*file, &error);
    return status;
}

skf_status skf_model_file_describe(const char *path, skf_model_header *header)
{
    fitsfile *file;
    int error = 0;
    SKF_TRY(open_model(path, &file, header));
    fits_close_file(file, &error);
    return skf_ok();
}

static bool is_same_layout(const skf_model_layout *a, const skf_model_layout *b)
{
    for (int axis = 0; axis < 2; axis++)
        if (a->pixels[axis] != b->pixels[axis] || a->reference[axis] != b->reference[axis] ||
            a->step[axis] != b->step[axis])
            return false;
    return a->centre.ra == b->centre.ra && a->centre.dec == b->centre.dec &&
           skf_is_same_frame(a->frame, b->frame);
}

static skf_status add_rows(fitsfile *file, const char *path, const skf_model_layout *layout, int64_t plane,
                           const int64_t rows[2], double factor, skf_precision precision, void *pixels,
                           double *values)
{
    const int64_t width = layout->pixels[0], height = layout->pixels[1];
    for (int64_t row = rows[0]; row < rows[1]; row++) {
        int error = 0;
        if (fits_read_img_dbl(file, 1, 1 + (plane * height + row) * width, width, 0, values, NULL, &error))
            return cannot_read(path, error);
        const double m = ((double)row - layout->reference[1]) * layout->step[1];
        for (int64_t i = 0; i < width; i++) {
            if (isfinite(values[i]))
                continue;
            const double l = ((double)i - layout->reference[0]) * layout->step[0];
            if (l * l + m * m < 1)
                return skf_fail(SKF_ERROR_INPUT, "the model %s has %g in column %" PRId64 " of row %" PRId64,
                                path, values[i], i, row);
            values[i] = 0; /* beyond the horizon a pixel may be blank */
        }
        if (precision == SKF_PRECISION_DOUBLE)
            for (int64_t i = 0; i < width; i++)
                ((double *)pixels)[(row - rows[0]) * width + i] += factor * values[i];
        else
            for (int64_t i = 0; i < width; i++)
                ((float *)pixels)[(row - rows[0]) * width + i] += (float)(factor * values[i]);
    }
    return skf_ok();
}

skf_status skf_model_file_add(const char *path, const skf_model_layout *layout, int64_t plane, int pol,
                              const int64_t rows[2], double factor, skf_precision precision, void *pixels)
{
    fitsfile *file;
    skf_model_header header;
    SKF_TRY(open_model(path, &file, &header));
    double *values = skf_alloc(layout->pixels[0], sizeof *values);
    skf_status status;
    if (!is_same_layout(&header.layout, layout) || pol >= header.pol_count || plane >= header.planes)
        status = skf_fail(SKF_ERROR_INPUT,
                          "%s differs from the model's first file in size, scale, centre or frame", path);
    else if (!values)
        status = skf_no_memory("reading the model");
    else
        status = add_rows(file, path, layout, plane * header.plane_stride + pol * header.pol_stride, rows,
                          factor * header.janskys, precision, pixels, values);
    skf_free(values);
    int error = 0;
    fits_close_file(file, &error);
    return status;
}
