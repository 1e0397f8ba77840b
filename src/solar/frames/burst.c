#include "solar/frames/burst.h"

#include <math.h>

#include "runtime/numbers.h"
#include "solar/frames/calibration.h"

void skf_burst_init(skf_burst *burst, skf_recording *recording, int64_t length)
{
    const int64_t count = length * recording->channel_count;
    *burst = (skf_burst){
        .recording = recording,
        .length = length,
        .frames = SKF_TAKE(&recording->arena, count, skf_burst_frame),
        .bands = SKF_TAKE(&recording->arena, count * 2 * (recording->height + recording->width), float),
    };
}

static void take_off_bands(const skf_recording *recording, const float *bands, int64_t first_row,
                           int64_t rows, float *pixels)
{
    const int64_t width = recording->width, height = recording->height;
    for (int64_t y = first_row; y < first_row + rows; y++, pixels += width) {
        const float *columns = bands + 2 * height + (y < height / 2 ? 0 : width);
        for (int64_t x = 0; x < width; x++)
            pixels[x] -= bands[x < width / 2 ? y : height + y] + columns[x];
    }
}

/* The border is no wider than the image. */
static int64_t reflect(int64_t place, int64_t length)
{
    if (place < 0)
        return -1 - place;
    return place < length ? place : 2 * length - 1 - place;
}

/* `row` is NULL where the frame has none. */
static void lay_out_row(int64_t width, const skf_burst_frame *frame, const float *row, int64_t border,
                        float *line)
{
    const int64_t shift = frame->shift_x;
    const int64_t first = row ? skf_min(skf_max(-shift, 0), width) : width,
                  end = skf_max(skf_min(width - shift, width), first);
    const float gain = frame->gain;
    line += border;
    for (int64_t x = 0; x < first; x++)
        line[x] = NAN;
    for (int64_t x = first; row && x < end; x++)
        line[x] = gain * row[x + shift];
    for (int64_t x = end; x < width; x++)
        line[x] = NAN;
    for (int64_t x = 0; x < border; x++) {
        line[-1 - x] = line[x];
        line[width + x] = line[width - 1 - x];
    }
}

skf_status skf_burst_read(const skf_burst *burst, int64_t frame, int64_t border, int64_t first_row,
                          int64_t rows, float *pixels, int reader)
{
    const skf_burst_frame *which = &burst->frames[frame];
    skf_recording *recording = burst->recording;
    float *raw = recording->readers[reader].rows;
    for (int64_t done = 0; done < rows; done += SKF_ROWS_AT_ONCE) {
        const int64_t count = skf_min(SKF_ROWS_AT_ONCE, rows - done);
        int64_t sources[SKF_ROWS_AT_ONCE], first = recording->height, end = 0;
        for (int64_t i = 0; i < count; i++) {
            sources[i] = reflect(first_row + done + i - border, recording->height) + which->shift_y;
            first = skf_min(first, skf_max(sources[i], 0));
            end = skf_max(end, skf_min(sources[i] + 1, recording->height));
        }
        if (first < end) {
            SKF_TRY(skf_recording_read(recording, which->channel, which->number, first, end - first, reader));
            skf_calibrate(recording, which->channel, first, end - first, raw);
            if (which->bands)
                take_off_bands(recording, which->bands, first, end - first, raw);
        }
        for (int64_t i = 0; i < count; i++) {
            const float *row = sources[i] >= first && sources[i] < end
                                   ? raw + (sources[i] - first) * recording->width
                                   : NULL;
            lay_out_row(recording->width, which, row, border,
                        pixels + (done + i) * (recording->width + 2 * border));
        }
    }
    return skf_ok();
}
