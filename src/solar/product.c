/* The images as files, under the input's header less what is no longer true. A series is written as it comes.
 */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "io/fits/write.h"
#include "runtime/numbers.h"
#include "solar/reconstruction.h"

enum {
    OWN_CARDS = 16 + SKF_SOLAR_MAX_MODE
};

/* clang-format off */
static const char *const outdated_keys[] = {
    /* How the input was stored */
    "SIMPLE", "XTENSION", "BITPIX", "NAXIS", "NAXIS[0-9]*", "EXTEND", "PCOUNT", "GCOUNT", "GROUPS", "NEXTEND",
    "INHERIT", "EXTNAME", "EXTVER", "EXTLEVEL", "BZERO", "BSCALE", "BLANK", "CHECKSUM", "DATASUM",
    /* and compressed */
    "TFIELDS", "TTYPE[0-9]*", "TFORM[0-9]*", "TUNIT[0-9]*", "THEAP", "ZIMAGE", "ZSIMPLE", "ZTENSION",
    "ZEXTEND", "ZBLOCKED", "ZBITPIX", "ZNAXIS*", "Z[PG]COUNT", "ZTILE[0-9]*", "ZCMPTYPE", "ZNAME[0-9]*",
    "ZVAL[0-9]*", "ZMASKCMP", "ZQUANTIZ", "ZDITHER0", "ZBLANK", "ZSCALE", "ZZERO", "ZHECKSUM", "ZDATASUM",
    /* Its values */
    "DATAMIN", "DATAMAX", "DATAMEAN", "DATAMEDN", "DATARMS", "DATAP[0-9][0-9]",
    /* Its axes beyond the second */
    "WCSAXES*", "CTYPE[3-9]*", "CUNIT[3-9]*", "CRPIX[3-9]*", "CRVAL[3-9]*", "CDELT[3-9]*", "CROTA[3-9]",
    "CNAME[3-9]*", "CRDER[3-9]*", "CSYER[3-9]*", "P[CVS][3-9]_[0-9]*", "PC[12]_[3-9]*", "CD[3-9]_[0-9]*",
    "CD[12]_[3-9]*",
    /* An earlier reconstruction */
    "SOLMETH", "SOLTILE", "NCOMBINE", "FRIED_R0", "ZERN[0-9]*", "SOLBURST", "AO_MODES", "AO_EFFIC",
    /* Its colours */
    "BAYERPAT", "COLORTYP", "[XY]BAYROFF", "BAYOFF[XY]", "COLORSPC", "CSPACE",
};
/* clang-format on */

static bool is_outdated(const char *key, const void *has_times)
{
    for (int i = 0; i < SKF_COUNT_OF(outdated_keys); i++)
        if (fnmatch(outdated_keys[i], key, 0) == 0)
            return true;
    return *(const bool *)has_times && (strncmp(key, "MJDREF", 6) == 0 || strcmp(key, "DATEREF") == 0);
}

static bool is_row_order(const char *key, const void *context)
{
    (void)context;
    return strcmp(key, "ROWORDER") == 0;
}

/* The image lies at the frames' mean position, so where each file has its own pointing, that is averaged. */
static void average_pointing(skf_recording *recording, const skf_burst *burst, int channel)
{
    skf_camera_channel *own = &recording->channels[channel];
    skf_card_text unit;
    skf_cards_text(&own->header, "CUNIT", 1, unit);
    for (int key = 0; key < SKF_POINTING_KEYS; key++) {
        const double first = own->files[0].pointing[key];
        const bool wraps = !strcmp(skf_pointing_keys[key], "CRVAL1") && !strncmp(unit, "deg", 3);
        double drift = 0;
        for (int64_t frame = 0; frame < burst->used; frame++) {
            const double step =
                own->files[skf_recording_file(recording, channel, burst->frames[frame].number)]
                    .pointing[key] -
                first;
            drift += (wraps ? remainder(step, 360) : step) / (double)burst->used;
        }
        if (isfinite(drift) && drift != 0)
            skf_cards_set_number(&own->header, skf_pointing_keys[key], first + drift);
    }
}

/* The MJD from whose midnight times are counted; NaN if they have no date. */
static double reference_day(const skf_reconstruction *self)
{
    return self->record[0].time > SKF_UNIX_EPOCH / 2 ? floor(self->record[0].time / 86400) : NAN;
}

static double time_of(const skf_reconstruction *self, int64_t burst)
{
    return self->record[burst].time - 86400 * fmax(reference_day(self), 0);
}

static double mean_step(const skf_reconstruction *self)
{
    const int64_t last = self->burst_count - 1;
    return last > 0 ? (time_of(self, last) - time_of(self, 0)) / (double)last : 1;
}

/* To a tenth of a step. Only then is the third axis one of time. */
static bool has_even_pace(const skf_reconstruction *self)
{
    const double start = time_of(self, 0), step = mean_step(self);
    bool is_even = step > 0;
    for (int64_t burst = 0; burst < self->burst_count; burst++)
        is_even &= fabs(time_of(self, burst) - start - step * (double)burst) < 0.1 * step;
    return is_even;
}

static int describe_series(const skf_reconstruction *self, const skf_cards *inherited, skf_card *cards)
{
    const bool has_matrix =
        !isnan(skf_cards_number(inherited, "CD1_", 1, skf_cards_number(inherited, "CD1_", 2, NAN)));
    cards[0] = SKF_INTEGER_CARD("SOLBURST", self->options.burst, "frames in a burst; see the table BURSTS");
    cards[1] = SKF_REAL_CARD("MJDREF", reference_day(self), "[d] from which times count");
    cards[2] = SKF_TEXT_CARD("CTYPE3", "TIME", "of each burst's middle");
    cards[3] = SKF_TEXT_CARD("CUNIT3", "s", NULL);
    cards[4] = SKF_REAL_CARD("CRPIX3", 1, NULL);
    cards[5] = SKF_REAL_CARD("CRVAL3", time_of(self, 0), NULL);
    cards[6] = SKF_REAL_CARD(has_matrix ? "CD3_3" : "CDELT3", mean_step(self), NULL);
    return has_even_pace(self) ? 7 : 2;
}

/* A header that describes its third axis must describe them all. These count pixels, as the standard's
 * defaults do. */
static void complete_axes(skf_cards *header)
{
    static const char *const cards[] = {"CTYPE1  = ''", "CRPIX1  = 1.0", "CRVAL1  = 1.0",
                                        "CTYPE2  = ''", "CRPIX2  = 1.0", "CRVAL2  = 1.0"};
    for (int i = 0; i < SKF_COUNT_OF(cards); i++) {
        skf_card_text key, value, comment;
        snprintf(key, sizeof key, "%.6s", cards[i]);
        if (!skf_cards_find(header, key, value, comment))
            skf_cards_add(header, cards[i]);
    }
}

static int describe_image(const skf_reconstruction *self, skf_card *cards, char keys[][16])
{
    const skf_solar_summary *summary = self->summary;
    cards[0] = SKF_INTEGER_CARD("NCOMBINE", summary->frames_kept, "frames in each tile");
    cards[1] = SKF_REAL_CARD("FRIED_R0", summary->median_r0, "[m] median over tiles");
    cards[2] =
        SKF_REAL_CARD("AO_EFFIC", summary->ao_efficiency, "share of the modes' amplitude that is removed");
    for (int i = 0; i < summary->modes; i++) {
        snprintf(keys[i], sizeof keys[i], "ZERN%d", SKF_SOLAR_FIRST_MODE + i);
        cards[3 + i] =
            SKF_REAL_CARD(keys[i], summary->median_wavefront[i], "[rad] Noll's mode, median over tiles");
    }
    return 3 + summary->modes;
}

static skf_raster raster_of(const skf_reconstruction *self, const float *pixels, bool is_cube)
{
    return (skf_raster){.pixels = pixels,
                        .axes = is_cube ? 3 : 2,
                        .shape = {self->recording.width, self->recording.height, self->burst_count}};
}

static skf_status open_output(skf_reconstruction *self, int channel, const char *path)
{
    const bool is_series = self->options.burst > 0, has_date = is_series && !isnan(reference_day(self));
    skf_card cards[OWN_CARDS] = {
        SKF_TEXT_CARD("SOLMETH", self->method->name, "method of reconstruction"),
        SKF_INTEGER_CARD("SOLTILE", self->tile, "[pixel] side of a tile"),
        SKF_INTEGER_CARD(self->options.ao_modes ? "AO_MODES" : NULL, self->options.ao_modes,
                         "corrected by adaptive optics"),
    };
    char keys[SKF_SOLAR_MAX_MODE][16], *text;
    skf_camera_channel *own = &self->recording.channels[channel];
    const int count = 3 + (is_series ? describe_series(self, &own->header, cards + 3)
                                     : describe_image(self, cards + 3, keys));
    average_pointing(&self->recording, &self->bursts[0], channel);
    skf_cards_drop(&own->header, is_outdated, &has_date);
    if (is_series && has_even_pace(self))
        complete_axes(&own->header);
    if (own->files[0].facts.is_flipped) {
        skf_cards_drop(&own->header, is_row_order, NULL);
        skf_cards_add_string(&own->header, "ROWORDER",
                             own->files[0].facts.row_order == SKF_ROWS_TOP_DOWN ? "BOTTOM-UP" : "TOP-DOWN");
    }

    const skf_raster whole = raster_of(self, NULL, is_series);
    SKF_TRY(skf_fits_format_header(
        &whole, &(skf_header){cards, count, self->options.history, own->header.text}, &text));
    skf_output *output = &self->outputs[self->open_outputs];
    skf_status status = skf_output_open(path, output);
    if (status.code == SKF_OK) {
        self->open_outputs++;
        status = skf_output_append(output, text, strlen(text));
    }
    free(text);
    return status;
}

skf_status skf_product_add(skf_reconstruction *self, float *const *images)
{
    const skf_solar_options *options = &self->options;
    const char *paths[] = {options->output, options->narrow_output};
    for (int channel = 0, output = 0; channel < 2; channel++) {
        const skf_raster plane = raster_of(self, images[channel], false);
        if (paths[channel] && self->at == 0)
            SKF_TRY(open_output(self, channel, paths[channel]));
        if (paths[channel])
            SKF_TRY(skf_fits_append_pixels(&self->outputs[output++], &plane));
    }
    if (self->open_outputs > 0)
        SKF_TRY(skf_output_heed_signals(&self->outputs[0]));
    if (!options->receive)
        return skf_ok();
    return options->receive(options->receive_context, images[0], images[1], self->recording.width,
                            self->recording.height, self->at, self->burst_count);
}

static void fill_row(const void *context, int64_t row, double *cells)
{
    const skf_reconstruction *self = context;
    const skf_solar_burst *burst = &self->record[row];
    const double values[] = {
        time_of(self, row), (double)burst->first, (double)burst->used, burst->x, burst->y, burst->r0};
    memcpy(cells, values, sizeof values);
}

static skf_status end_output(const skf_reconstruction *self, skf_output *output)
{
    const skf_raster whole = raster_of(self, NULL, self->options.burst > 0);
    SKF_TRY(skf_fits_end_pixels(output, &whole));
    if (!self->options.burst)
        return skf_ok();
    char *names[] = {"TIME", "FIRST", "FRAMES", "SHIFT_X", "SHIFT_Y", "FRIED_R0"};
    char *forms[] = {"1D", "1J", "1J", "1E", "1E", "1E"}, *units[] = {"s", "", "", "pixel", "pixel", "m"};
    const double day = reference_day(self);
    const skf_card cards[] = {
        SKF_INTEGER_CARD(isnan(day) ? NULL : "MJDREF", day, "[d] from which times count"), {0}};
    return skf_fits_write_table(output, &(skf_fits_table){"BURSTS", cards, SKF_COUNT_OF(names), names, forms,
                                                          units, self->burst_count, fill_row, self});
}

/* Of a series, the last image that has frames. */
static skf_status write_preview(skf_reconstruction *self)
{
    float *image = self->options.burst ? self->series.previous : skf_scatter_image(self->scatter);
    if (self->recording.channels[0].files[0].facts.row_order == SKF_ROWS_TOP_DOWN)
        skf_flip_rows(image, self->recording.height, self->recording.width);
    const skf_raster raster = raster_of(self, image, false);
    return skf_preview_write(self->options.preview, &raster, NULL);
}

skf_status skf_product_close(skf_reconstruction *self, skf_status status)
{
    for (int i = 0; i < self->open_outputs && status.code == SKF_OK; i++)
        status = end_output(self, &self->outputs[i]);
    while (self->open_outputs > 0)
        status = skf_output_close(&self->outputs[--self->open_outputs], status);
    if (status.code == SKF_OK && self->options.preview && self->context->layout->rank == 0)
        status = write_preview(self);
    return status;
}
