#include "imager/facets/tracks.h"

#include "grid/coverage.h"
#include "grid/kernels.h"

typedef struct sorting {
    skf_tracks *tracks;
    const skf_observation *observation;
    const skf_view *view;
    int64_t *band_of;     /* by block */
    skf_track_row *spare; /* as many as there are rows */
    int64_t *counts;      /* [thread][keys + 1] */
    int keys;
} sorting;

static skf_row_tag tag_of(const skf_view *view, int64_t block, int64_t row)
{
    const skf_chunk *chunk = view->chunks[block];
    return skf_chunk_tag(chunk, (view->blocks[block].uvw - chunk->uvw) / 3 + row);
}

/* Blocks come by input, and those of one band and output channel point to the same frequencies. */
static skf_track_band *find_band(const sorting *s, int64_t block)
{
    skf_tracks *tracks = s->tracks;
    const int input = s->observation->inputs->extents[s->view->chunks[block]->extent].input;
    const skf_block *own = &s->view->blocks[block];
    for (int64_t i = tracks->band_count - 1; i >= 0 && tracks->bands[i].input == input; i--)
        if (tracks->bands[i].block->frequencies == own->frequencies)
            return &tracks->bands[i];
    skf_track_band *band = &tracks->bands[tracks->band_count++];
    *band = (skf_track_band){input, own, .first_step = INT32_MAX};
    double lowest;
    skf_frequency_range(own, &lowest, &band->highest);
    return band;
}

/* A band's windows are of like length. */
static void find_bands(sorting *s)
{
    skf_tracks *tracks = s->tracks;
    for (int64_t block = 0; block < s->view->count; block++) {
        skf_track_band *band = find_band(s, block);
        s->band_of[block] = band - tracks->bands;
        tracks->row_count += s->view->blocks[block].rows;
        s->keys = (int)skf_max(s->keys, s->observation->inputs->inputs[band->input].antenna_count);
        for (int64_t row = 0; row < s->view->blocks[block].rows; row++) {
            const int32_t step = tag_of(s->view, block, row).step;
            band->first_step = (int32_t)skf_min(band->first_step, step);
            band->end_step = (int32_t)skf_max(band->end_step, step + 1);
        }
    }
    for (skf_track_band *band = tracks->bands; band < tracks->bands + tracks->band_count; band++) {
        const int64_t steps = band->end_step - band->first_step;
        band->window_steps = (int32_t)skf_divide_up(steps, skf_divide_up(steps, SKF_MOST_RESAMPLED));
        band->first_window = tracks->window_count;
        band->end_window = tracks->window_count += skf_divide_up(steps, band->window_steps);
    }
}

/* Moves on the end of each row's window, and if it `places` them, puts the row there first. */
static void deal_rows(const sorting *s, bool places)
{
    for (int64_t b = 0; b < s->view->count; b++) {
        const skf_track_band *band = &s->tracks->bands[s->band_of[b]];
        for (int64_t row = 0; row < s->view->blocks[b].rows; row++) {
            const skf_row_tag tag = tag_of(s->view, b, row);
            const int32_t step = tag.step - band->first_step;
            const int64_t at = s->tracks->windows[band->first_window + step / band->window_steps].end_row++;
            if (places)
                s->spare[at] = (skf_track_row){(uint32_t)b,
                                               (uint32_t)row,
                                               {(uint16_t)tag.antennas[0], (uint16_t)tag.antennas[1]},
                                               .step = (uint8_t)(step % band->window_steps)};
        }
    }
}

static void lay_out_windows(skf_tracks *tracks)
{
    int64_t next_row = 0;
    for (skf_track_band *band = tracks->bands; band < tracks->bands + tracks->band_count; band++) {
        band->first_task = tracks->task_count;
        for (int64_t i = band->first_window; i < band->end_window; i++) {
            const int64_t rows = tracks->windows[i].end_row;
            const int32_t step = band->first_step + (int32_t)(i - band->first_window) * band->window_steps;
            tracks->windows[i] =
                (skf_track_window){step, (int32_t)skf_min(band->window_steps, band->end_step - step),
                                   next_row, next_row, tracks->task_count};
            next_row += rows;
            tracks->task_count += skf_divide_up(rows, SKF_TASK_ROWS);
        }
        band->end_task = tracks->task_count;
    }
}

static int key_of(const skf_track_row *row, int digit)
{
    return digit < 2 ? row->antennas[digit] : row->step;
}

/* A counting sort by step, by second antenna and by first. */
static void sort_window(void *context, int64_t index, int thread)
{
    const sorting *s = context;
    const skf_track_window *window = &s->tracks->windows[index];
    const int64_t count = window->end_row - window->first_row;
    const skf_precision precision = s->observation->options.precision;
    skf_track_row *spare = s->spare + window->first_row, *rows = s->tracks->rows + window->first_row;
    int64_t *starts = s->counts + (int64_t)thread * (s->keys + 1);
    for (skf_track_row *row = spare; row < spare + count; row++) {
        skf_prefetch_weights(&s->view->blocks[row->block], precision, row->row);
        row->has_weight = skf_has_weights(&s->view->blocks[row->block], precision, row->row, 1);
    }
    for (int digit = 2; digit >= 0 && count > 0; digit--) {
        const skf_track_row *from = digit == 1 ? rows : spare;
        skf_track_row *to = digit == 1 ? spare : rows;
        memset(starts, 0, (size_t)(s->keys + 1) * sizeof *starts);
        for (int64_t i = 0; i < count; i++)
            starts[key_of(&from[i], digit) + 1]++;
        for (int key = 0; key < s->keys; key++)
            starts[key + 1] += starts[key];
        for (int64_t i = 0; i < count; i++)
            to[starts[key_of(&from[i], digit)]++] = from[i];
    }
    for (skf_track_row *row = rows, *start = rows; row < rows + count; row++) {
        if (memcmp(row->antennas, start->antennas, sizeof row->antennas) != 0 ||
            row->step != start->step + start->length)
            start = row;
        start->length++;
    }
}

skf_status skf_find_tracks(skf_tracks *tracks, skf_arena *arena, const skf_observation *observation,
                           const skf_view *view)
{
    skf_pool *pool = observation->context->pool;
    *tracks = (skf_tracks){.bands = SKF_TAKE(arena, view->count, skf_track_band)};
    sorting s = {tracks, observation, view, SKF_TAKE(arena, view->count, int64_t),
                 .keys = SKF_MOST_RESAMPLED};
    SKF_TRY(skf_arena_status(arena, "the baselines' tracks"));
    find_bands(&s);
    tracks->windows = SKF_TAKE(arena, tracks->window_count, skf_track_window);
    tracks->rows = SKF_TAKE(arena, tracks->row_count, skf_track_row);
    s.counts = SKF_TAKE(arena, (int64_t)skf_pool_threads(pool) * (s.keys + 1), int64_t);
    s.spare = skf_alloc(tracks->row_count, sizeof *s.spare);
    arena->failed |= !s.spare;
    if (!arena->failed) {
        deal_rows(&s, false);
        lay_out_windows(tracks);
        deal_rows(&s, true);
        skf_pool_for(pool, tracks->window_count, sort_window, &s);
    }
    skf_free(s.spare);
    return skf_arena_status(arena, "the baselines' tracks");
}
