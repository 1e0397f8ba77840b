/* A run of a recording's frames as tiles see them: sifted, calibrated, and roughly aligned. */
#ifndef SKF_SOLAR_BURST_H
#define SKF_SOLAR_BURST_H

#include "solar/frames/recording.h"

typedef struct skf_burst_frame {
    int channel;
    int64_t number;           /* in the recording */
    int64_t shift_x, shift_y; /* where the image's first pixel lies in this frame */
    float gain;
    const float *bands; /* the camera's offsets of its half rows, then its half columns; NULL for none */
} skf_burst_frame;

typedef struct skf_burst {
    skf_recording *recording;
    int64_t first, length; /* in the recording */

    /* What the survey finds. */
    int64_t used, count;     /* frames in each channel, and in all */
    skf_burst_frame *frames; /* channel by channel */
    float *bands;            /* [channels][length][2 height + 2 width] */
    float unit;              /* the frames' gains divide by this, to keep squares within range */
    double largest_shift;
    bool has_gaps; /* some frame has a pixel without a value */
} skf_burst;

/* Takes its arrays from the recording's arena, which the caller checks. */
void skf_burst_init(skf_burst *burst, skf_recording *recording, int64_t length);

/* Rows of a frame, with a mirrored `border` all round. NaN stands where it has no value. */
skf_status skf_burst_read(const skf_burst *burst, int64_t frame, int64_t border, int64_t first_row,
                          int64_t rows, float *pixels, int reader);

#endif
