#include "solar/frames/calibration.h"

#include <math.h>
#include <string.h>

#include "runtime/numbers.h"

/* `sums` is scratch for twice SKF_ROWS_AT_ONCE rows. */
static skf_status average_file(skf_recording *recording, const skf_camera_channel *channel, const char *path,
                               double *sums, float *mean)
{
    skf_frame_file file;
    skf_cards cards = {0};
    skf_status status = skf_recording_describe(recording, path, &file, &cards);
    skf_cards_free(&cards);
    SKF_TRY(status);
    if (file.colour == SKF_GREY &&
        channel->files[0].facts.colour == SKF_MOSAIC) /* masters often lose the card */
        file.colour = SKF_MOSAIC;
    skf_frame_cursor cursor = {0};
    float *raw = recording->readers[0].rows;
    for (int64_t row = 0; row < recording->height && status.code == SKF_OK; row += SKF_ROWS_AT_ONCE) {
        const int64_t rows = skf_min(SKF_ROWS_AT_ONCE, recording->height - row),
                      pixels = rows * recording->width;
        double *counts = sums + pixels;
        memset(sums, 0, 2 * pixels * sizeof *sums);
        for (int64_t frame = 0; frame < file.frames && status.code == SKF_OK; frame++) {
            status = skf_frame_file_read(&cursor, path, &file, frame, row, rows, raw);
            for (int64_t i = 0; i < pixels; i++)
                if (isfinite(raw[i])) {
                    sums[i] += raw[i];
                    counts[i]++;
                }
        }
        for (int64_t i = 0; i < pixels; i++)
            mean[row * recording->width + i] = counts[i] > 0 ? (float)(sums[i] / counts[i]) : NAN;
    }
    skf_frame_cursor_close(&cursor);
    return status;
}

static double finite_mean(const float *pixels, int64_t count)
{
    double sum = 0, known = 0;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(pixels[i])) {
            sum += pixels[i];
            known++;
        }
    return known > 0 ? sum / known : NAN;
}

static skf_status read_masters(skf_recording *recording, const skf_camera_channel *channel,
                               const char *dark_path, const char *flat_path, double *sums)
{
    const int64_t pixels = recording->width * recording->height;
    float *dark = channel->dark, *flat = channel->flat_gain;
    if (dark) {
        SKF_TRY(average_file(recording, channel, dark_path, sums, dark));
        if (isnan(finite_mean(dark, pixels)))
            return skf_fail(SKF_ERROR_INPUT, "no pixel of the dark %s has a value", dark_path);
    }
    if (!flat)
        return skf_ok();
    SKF_TRY(average_file(recording, channel, flat_path, sums, flat));
    const bool holds_dark = dark && finite_mean(flat, pixels) > finite_mean(dark, pixels);
    if (dark && !holds_dark)
        skf_recording_warn(
            recording, "%s is fainter than the dark, so it is taken to have had that subtracted", flat_path);
    for (int64_t i = 0; holds_dark && i < pixels; i++)
        flat[i] -= dark[i];
    const double mean = finite_mean(flat, pixels);
    const double dead = 0.05; /* a pixel with less of the mean response has no value */
    if (!(mean > 0))
        return skf_fail(SKF_ERROR_INPUT, "the flat %s holds no light", flat_path);
    for (int64_t i = 0; i < pixels; i++)
        flat[i] = flat[i] > dead * mean ? (float)(mean / flat[i]) : NAN;
    return skf_ok();
}

static skf_status load_channel(skf_recording *recording, skf_camera_channel *channel, const char *dark,
                               const char *flat)
{
    skf_context *context = recording->context;
    const int64_t pixels = recording->width * recording->height;
    channel->dark = dark ? SKF_TAKE(&recording->arena, pixels, float) : NULL;
    channel->flat_gain = flat ? SKF_TAKE(&recording->arena, pixels, float) : NULL;
    double *sums = skf_alloc(recording->width * SKF_ROWS_AT_ONCE * 2, sizeof *sums);
    skf_status status = sums && !recording->arena.failed ? skf_ok() : skf_no_memory("the dark and the flat");
    if (status.code == SKF_OK && context->layout->rank == 0)
        status = read_masters(recording, channel, dark, flat, sums);
    skf_free(sums);
    SKF_TRY(skf_agree(context, status));
    SKF_TRY(skf_team_broadcast(context->team, channel->dark, dark ? pixels * sizeof(float) : 0, 0));
    return skf_team_broadcast(context->team, channel->flat_gain, flat ? pixels * sizeof(float) : 0, 0);
}

/* Defocused frames share the camera, and a narrow band has its own. */
skf_status skf_load_calibration(skf_recording *recording)
{
    const skf_solar_options *options = recording->options;
    skf_camera_channel *first = &recording->channels[0], *twins = &recording->channels[1];
    SKF_TRY(load_channel(recording, first, options->dark, options->flat));
    if (!recording->has_narrow_band) {
        twins->dark = first->dark;
        twins->flat_gain = first->flat_gain;
        return skf_ok();
    }
    if ((options->dark && !options->narrow_dark) || (options->flat && !options->narrow_flat))
        skf_recording_warn(recording, "--dark and --flat are not applied to the narrow band, which has "
                                      "--narrow-dark and --narrow-flat");
    return load_channel(recording, twins, options->narrow_dark, options->narrow_flat);
}

void skf_calibrate(const skf_recording *recording, int channel, int64_t first_row, int64_t rows,
                   float *pixels)
{
    const skf_camera_channel *own = &recording->channels[channel];
    const int64_t first = first_row * recording->width, count = rows * recording->width;
    if (own->dark)
        for (int64_t i = 0; i < count; i++)
            pixels[i] -= own->dark[first + i];
    if (own->flat_gain)
        for (int64_t i = 0; i < count; i++)
            pixels[i] *= own->flat_gain[first + i];
}
