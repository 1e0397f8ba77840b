#include "solar/frames/units.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/fits/wcs.h"
#include "runtime/numbers.h"

enum {
    MOST_AXES = 9
};

typedef struct image {
    int unit; /* 0 for none */
    bool is_interleaved;
    int64_t width, height, planes;
    int64_t third, fourth; /* the lengths of those axes */
    int64_t whole, end;    /* planes that the file has all of; bytes */
    char stem[FLEN_VALUE]; /* the letters of EXTNAME */
} image;

static int64_t integer_of(fitsfile *fits, const char *key)
{
    LONGLONG value = 0;
    fits_read_key_lnglng(fits, key, &value, NULL, &(int){0});
    return value;
}

static void read_stem(fitsfile *fits, char *stem)
{
    char name[FLEN_VALUE] = "";
    fits_read_key_str(fits, "EXTNAME", name, NULL, &(int){0});
    for (const char *letter = strcmp(name, "PRIMARY") == 0 ? "" : name; *letter; letter++)
        if (isalpha((unsigned char)*letter))
            *stem++ = *letter;
}

/* False unless the current unit is an image with pixels. Too many planes count as just beyond the limit. */
static bool measure_image(fitsfile *fits, int64_t length, image *found)
{
    LONGLONG shape[MOST_AXES + 1] = {0}, start, end;
    int error = 0, type, bits, axes;
    if (fits_get_hdu_type(fits, &type, &error) || type != IMAGE_HDU ||
        fits_get_img_paramll(fits, MOST_AXES, &bits, &axes, shape, &error) || axes < 2 || axes > MOST_AXES ||
        fits_get_hduaddrll(fits, NULL, &start, &end, &error))
        return false;
    const int first = axes > 2 && shape[0] == 3;
    double planes = 1;
    for (int axis = first + 2; axis < axes; axis++)
        planes *= (double)shape[axis];
    *found = (image){.is_interleaved = first,
                     .width = shape[first],
                     .height = shape[first + 1],
                     .planes = (int64_t)fmin(planes, 3.0 * (SKF_SOLAR_MAX_FRAMES + 1)),
                     .third = shape[2],
                     .fourth = shape[3],
                     .end = end};
    if (found->width < 1 || found->height < 1 || found->planes < 1)
        return false;

    const double bytes = (double)(length - start);
    if (fits_is_compressed_image(fits, &error)) {
        const double table = (double)integer_of(fits, "NAXIS1") * (double)integer_of(fits, "NAXIS2");
        found->whole = table + (double)integer_of(fits, "PCOUNT") <= bytes ? found->planes : 0;
    } else {
        const double plane = (first ? 3 : 1) * (double)found->width * (double)found->height * abs(bits) / 8;
        found->whole = (int64_t)fmin(bytes / plane, (double)found->planes);
    }
    read_stem(fits, found->stem);
    return true;
}

static image next_image(fitsfile *fits, int after, int64_t length)
{
    image found;
    for (int unit = after + 1, error = 0; !fits_movabs_hdu(fits, unit, NULL, &error); unit++)
        if (measure_image(fits, length, &found)) {
            found.unit = unit;
            return found;
        }
    return (image){0};
}

/* Beside frames there may be masks and errors of the same shape, which have other names. A nameless first
 * image goes with the next if the one after that has the same name too. Returns the last image that is taken.
 */
static image follow_sequence(fitsfile *fits, int64_t length, image first, skf_frame_file *file,
                             int64_t *whole)
{
    image next = next_image(fits, first.unit, length), last = first;
    if (!first.stem[0] && next.unit && strcmp(next.stem, next_image(fits, next.unit, length).stem) == 0)
        memcpy(first.stem, next.stem, sizeof first.stem);
    for (*whole = first.whole; next.unit; next = next_image(fits, next.unit, length)) {
        if (next.width != first.width || next.height != first.height || next.planes != first.planes ||
            next.is_interleaved != first.is_interleaved || strcmp(next.stem, first.stem) != 0 ||
            (file->unit_step && next.unit != last.unit + file->unit_step)) {
            file->has_more = true;
            continue;
        }
        if (file->second_unit)
            file->unit_step = next.unit - last.unit;
        else
            file->second_unit = next.unit;
        *whole += next.whole;
        last = next;
    }
    return last;
}

static int move_to_plane(fitsfile *fits, const skf_frame_file *file, int64_t plane, int *error)
{
    const int place = (int)(plane / file->planes_in_unit);
    const int unit = place == 0 ? file->unit : file->second_unit + (place - 1) * file->unit_step;
    fits_movabs_hdu(fits, unit, NULL, error);
    return unit;
}

static bool is_in(const char *key, const void *cards)
{
    skf_card_text value, comment;
    return skf_cards_find(cards, key, value, comment);
}

/* The cards of an extension replace those of the primary header that have the same key. */
static void read_header(fitsfile *fits, int unit, skf_cards *cards, int *error)
{
    skf_cards own = {0};
    fits_movabs_hdu(fits, unit, NULL, error);
    if (unit > 1) {
        skf_cards_read(&own, fits, error);
        fits_movabs_hdu(fits, 1, NULL, error);
        skf_cards_read(cards, fits, error);
        skf_cards_drop(cards, is_in, &own);
        skf_cards_free(&own);
        fits_movabs_hdu(fits, unit, NULL, error);
    }
    skf_cards_read(cards, fits, error);
}

static bool names_mosaic(const skf_cards *cards, const char *key)
{
    skf_card_text text;
    skf_cards_text(cards, key, 0, text);
    return strspn(text, "RGBCMYrgbcmy") == 4 || strcasestr(text, "BAYER");
}

/* Frames that follow each other are as bright as each other, and a camera's colours seldom are. */
static bool planes_differ(fitsfile *fits, const skf_frame_file *file, int64_t step, int *error)
{
    float *row = file->width <= SKF_SCATTER_MAX_SIDE ? calloc(file->width, sizeof *row) : NULL;
    double least = INFINITY, most = 0;
    for (int plane = 0; row && plane < 3; plane++) {
        double sum = 0;
        for (int64_t y = 0; y < file->height && !*error; y += skf_divide_up(file->height, 32)) {
            skf_units_read(fits, file, plane * step, y, 1, row, error);
            for (int64_t x = 0; x < file->width; x++)
                sum += isfinite(row[x]) ? fabsf(row[x]) : 0;
        }
        least = fmin(least, sum);
        most = fmax(most, sum);
    }
    free(row);
    return most > 1.05 * least;
}

/* Colours lie along the third axis or, after the frames, along the fourth. */
static void find_colour(fitsfile *fits, const image *first, const skf_cards *cards, skf_frame_file *file,
                        int *error)
{
    skf_card_text type, space;
    const bool is_rgb = strcasestr(skf_cards_text(cards, "COLORSPC", 0, space), "RGB") ||
                        strcasestr(skf_cards_text(cards, "CSPACE", 0, space), "RGB");
    file->colour = first->is_interleaved ? SKF_INTERLEAVED : SKF_GREY;
    for (int axis = 3; axis <= 4 && file->colour == SKF_GREY; axis++) {
        const int64_t length = axis == 3 ? first->third : first->fourth, step = axis == 3 ? 1 : first->third;
        skf_cards_text(cards, "CTYPE", axis, type);
        if (length != 3 || first->whole <= 2 * step || strcasestr(type, "TIME"))
            continue;
        const bool is_stated = is_rgb || strcasestr(type, "RGB") || strcasestr(type, "COLO");
        file->doubted_axis = is_stated ? 0 : axis;
        if (is_stated || planes_differ(fits, file, step, error)) {
            file->colour = SKF_PLANES;
            file->colour_step = step;
        }
    }
    if (file->colour == SKF_GREY && (names_mosaic(cards, "BAYERPAT") || names_mosaic(cards, "COLORTYP")))
        file->colour = SKF_MOSAIC;
}

int64_t skf_units_describe(fitsfile *fits, int64_t length, skf_frame_file *file, skf_cards *cards, int *error)
{
    const image first = next_image(fits, 0, length);
    if (!first.unit)
        return 0;
    int64_t planes;
    const image last = follow_sequence(fits, length, first, file, &planes);
    file->unit = first.unit;
    file->width = first.width;
    file->height = first.height;
    file->planes_in_unit = first.planes;
    read_header(fits, first.unit, cards, error);
    find_colour(fits, &first, cards, file, error);
    const int64_t step = file->colour_step;
    file->frames = step ? planes / (3 * step) * step + skf_max(planes % (3 * step) - 2 * step, 0) : planes;
    if (last.whole < last.planes)
        file->promised = (planes + last.planes - last.whole) / skf_planes_in_frame(file);
    else if (length != INT64_MAX && length > last.end && length % SKF_FITS_BLOCK != 0 && file->second_unit &&
             !file->has_more)
        file->promised = file->frames + 1; /* it ends within the next header */
    if (file->frames == 0 && !*error)
        *error = END_OF_FILE;

    /* Only this tells whether a gzipped file is whole. */
    float pixel, blank = NAN;
    const double pixels = (double)last.whole * (double)last.height * (double)skf_values_in_row(file);
    if (pixels > 0 && !fits_movabs_hdu(fits, last.unit, NULL, error))
        fits_read_img(fits, TFLOAT, (LONGLONG)fmin(pixels, 0x1p52), 1, &blank, &pixel, &(int){0}, error);
    return last.end;
}

void skf_units_read(fitsfile *fits, const skf_frame_file *file, int64_t plane, int64_t first_row,
                    int64_t rows, float *values, int *error)
{
    float blank = NAN;
    const int64_t row = plane % file->planes_in_unit * file->height + first_row,
                  count = skf_values_in_row(file);
    move_to_plane(fits, file, plane, error);
    fits_read_img(fits, TFLOAT, row * count + 1, rows * count, &blank, values, &(int){0}, error);
}

/* A date alone is no time. `inherited` may lend one to a TIME-OBS. */
static double stated_time(const skf_cards *cards, const skf_cards *inherited)
{
    skf_card_text text;
    int hours, minutes;
    double seconds,
        start = strchr(skf_cards_text(cards, "DATE-OBS", 0, text), 'T') ? skf_start_time(cards) : NAN;
    if (isnan(start) && strchr(skf_cards_text(cards, "TIME-OBS", 0, text), ':') &&
        !fits_str2time(text, NULL, NULL, NULL, &hours, &minutes, &seconds, &(int){0}))
        start = 86400 * floor(skf_start_time(inherited) / 86400) + 3600.0 * hours + 60.0 * minutes + seconds;
    return isnan(start) ? 86400 * skf_cards_number(cards, "MJD-OBS", 0, NAN) : start;
}

/* From which a time axis counts, in any of the FITS standard's forms; NaN for none. */
static double reference_time(const skf_cards *cards)
{
    const double day =
        fmax(skf_cards_number(cards, "MJDREF", 0, NAN),
             skf_cards_number(cards, "MJDREFI", 0, NAN) + skf_cards_number(cards, "MJDREFF", 0, 0));
    const double time = 86400 * (isnan(day) ? skf_cards_number(cards, "JDREF", 0, NAN) - 2400000.5 : day);
    if (time > 0) /* astropy writes an MJDREF of 0 where it knows none */
        return time;
    skf_card_text text;
    skf_cards dated = {0};
    skf_cards_add_string(&dated, "DATE-OBS", skf_cards_text(cards, "DATEREF", 0, text));
    const double date = skf_start_time(&dated);
    skf_cards_free(&dated);
    return date > 0 ? date : NAN;
}

/* Of a frame of one unit, whose header states its `start` or leaves that NaN. */
static double time_in_unit(const skf_cards *cards, const skf_frame_file *file, double start, int64_t frame)
{
    skf_card_text type;
    const int axis = file->colour == SKF_INTERLEAVED || file->colour_step == 1 ? 4 : 3;
    skf_cards_text(cards, "CTYPE", axis, type);
    double step = skf_cards_number(cards, "CADENCE", 0, NAN),
           first = file->second_unit || file->frames == 1 || isnan(step) ? NAN : 0;
    if (strcasestr(type, "TIME") || strcasestr(type, "UTC") || strcmp(type, "TAI") == 0 ||
        strcmp(type, "TT") == 0) {
        const double unit = skf_axis_unit(cards, axis, "s"),
                     value = skf_cards_number(cards, "CRVAL", axis, NAN);
        step = skf_axis_step(cards, axis, axis) * unit;
        const double stated = value * unit + (1 - skf_cards_number(cards, "CRPIX", axis, 1)) * step;
        if (!isnan(stated + reference_time(cards)))
            start = stated + reference_time(cards);
        first = isnan(stated) && !file->second_unit ? 0 : stated;
    }
    return (isnan(start) ? first : start) + (frame > 0 ? (double)frame * step : 0);
}

/* A unit's own cards come first. A time that it only inherits is that of the first unit. */
double skf_units_time(fitsfile *fits, const skf_frame_file *file, int64_t frame)
{
    const int64_t in_unit = file->planes_in_unit / skf_planes_in_frame(file);
    skf_cards own = {0}, all = {0};
    int error = 0;
    const int unit = move_to_plane(fits, file, skf_plane_of(file, frame, 0), &error);
    skf_cards_read(&own, fits, &error);
    read_header(fits, unit, &all, &error);
    double start = stated_time(&own, &all);
    if (isnan(start) && unit == file->unit)
        start = stated_time(&all, &all);
    const double time = time_in_unit(&all, file, start, frame % in_unit);
    skf_cards_free(&own);
    skf_cards_free(&all);
    return time;
}
