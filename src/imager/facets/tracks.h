/* A view's rows, sorted into tracks: the rows of one baseline at consecutive time steps. A band's steps are
 * cut into windows, and no track leaves its window. Nothing here is collective. */
#ifndef SKF_IMAGER_FACETS_TRACKS_H
#define SKF_IMAGER_FACETS_TRACKS_H

#include "imager/cache.h"
#include "runtime/arena.h"

enum {
    SKF_TASK_ROWS = 512 /* A thread takes the tracks that start within so many rows of a window. */
};

typedef struct skf_track_row {
    uint32_t block, row;
    uint16_t antennas[2];
    uint8_t step;   /* in the window */
    uint8_t length; /* of the track that starts here; else 0 */
    bool has_weight;
} skf_track_row;

typedef struct skf_track_window {
    int32_t first_step, steps;
    int64_t first_row, end_row, first_task;
} skf_track_window;

/* The blocks that share their channels. */
typedef struct skf_track_band {
    int input;
    const skf_block *block; /* the first */
    double highest;         /* Hz */
    int32_t first_step, end_step, window_steps;
    int64_t first_window, end_window, first_task, end_task;
} skf_track_band;

typedef struct skf_tracks {
    skf_track_row *rows;
    skf_track_window *windows;
    skf_track_band *bands;
    int64_t row_count, window_count, band_count, task_count;
} skf_tracks;

/* The arrays are the arena's. */
skf_status skf_find_tracks(skf_tracks *tracks, skf_arena *arena, const skf_observation *observation,
                           const skf_view *view);

#endif
