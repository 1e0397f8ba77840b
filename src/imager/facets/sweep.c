#include "imager/facets/sweep.h"

typedef enum action {
    COUNT,
    PLACE,
    CORRECT,
    CORRUPT,
} action;

/* One thread's. */
typedef struct skf_sweeper {
    alignas(64) double samples[2][SKF_MOST_RESAMPLED * SKF_TRACK_ROW]; /* by term, in the working precision */
    skf_track_path path;
    void *values[2][SKF_MOST_RESAMPLED];
    const void *weights[SKF_MOST_RESAMPLED];
    int64_t next_kept[SKF_FACET_BATCH];
    skf_gain_sums sums[SKF_FACET_BATCH];
    skf_status status;
} sweeper;

/* Over one window, in a group of channels. */
typedef struct pass {
    const skf_sweep *sweep;
    action action;
    double factor;
    int terms;
    int64_t band;
    const skf_track_window *window;
    int64_t first_channel;
    int channels;
    double frequencies[SKF_MOST_RESAMPLED];
} pass;

/* One thread on one track. */
typedef struct visit {
    const pass *pass;
    sweeper *own;
    skf_track_cutter *cutter;
    int64_t task;
    const skf_track_row *rows;
} visit;

static int64_t real_bytes(const skf_sweep *sweep)
{
    return skf_real_bytes(sweep->observation->options.precision);
}

static void find_path(const visit *v)
{
    const skf_sweep *sweep = v->pass->sweep;
    skf_track_path *path = &v->own->path;
    path->rows = v->rows->length;
    path->live = 0;
    path->highest = sweep->tracks.bands[v->pass->band].highest;
    for (int i = 0; i < path->rows; i++) {
        const skf_track_row *row = &v->rows[i];
        for (int axis = 0; axis < 3; axis++)
            path->uvw[axis][i] = sweep->view->blocks[row->block].uvw[3 * (int64_t)row->row + axis];
        path->live |= (uint64_t)row->has_weight << i;
    }
    skf_measure_path(path);
}

/* The job of the whole track. Its rows lie far apart, so all are asked for before the first is needed. */
static skf_track_job point_at_rows(const visit *v, int term)
{
    const pass *p = v->pass;
    const skf_sweep *sweep = p->sweep;
    const int64_t bytes = real_bytes(sweep), length = p->channels * bytes;
    sweeper *own = v->own;
    for (int i = 0; i < own->path.rows; i++) {
        const skf_block *block = &sweep->view->blocks[v->rows[i].block];
        const int64_t at = (v->rows[i].row * block->channels + p->first_channel) * bytes;
        if (p->action == CORRECT)
            own->weights[i] = (const char *)block->weights + at;
        if (sweep->values[term])
            own->values[term][i] = (char *)sweep->values[term][v->rows[i].block] + 2 * at;
        for (int64_t line = 0; line < length && p->action == CORRECT; line += 64)
            __builtin_prefetch((const char *)own->weights[i] + line);
        for (int64_t line = 0; line < 2 * length && sweep->values[term]; line += 64)
            __builtin_prefetch((const char *)own->values[term][i] + line);
    }
    return (skf_track_job){own->path.rows, p->channels,
                           .values = sweep->values[term] ? own->values[term] : NULL, own->weights,
                           own->samples[term]};
}

/* `kept_row` counts within the band. */
static void move_piece(const visit *v, int index, const skf_track_piece *piece, const double *delays,
                       int64_t kept_row)
{
    static const double no_delays[SKF_MOST_RESAMPLED];
    static const uint8_t one_epoch[SKF_MOST_RESAMPLED];
    const pass *p = v->pass;
    const skf_sweep *sweep = p->sweep;
    const skf_subimage *subimage = &sweep->subimages[sweep->first + index];
    const int64_t pitch = subimage->blocks[p->band].channels, bytes = real_bytes(sweep);
    double kept_delays[SKF_MOST_RESAMPLED];
    for (int k = 0; k < piece->kept; k++)
        kept_delays[k] = delays[piece->first + piece->places[k]];
    for (int term = 0; term < p->terms; term++) {
        skf_track_job job = {
            piece->rows,
            p->channels,
            piece->kept,
            .samples = (char *)v->own->samples[term] + piece->first * bytes * SKF_TRACK_ROW,
            p->frequencies,
            sweep->values[0] ? delays + piece->first : no_delays, /* a PSF's source is at the centre */
            kept_delays,
            piece->places,
            {piece->matrices[0], piece->matrices[1]},
            .shares = {1},
            .epochs = one_epoch,
            (char *)subimage->values[p->band] + 2 * (kept_row * pitch + p->first_channel) * bytes,
            pitch,
            .adds = term > 0};
        if (sweep->solutions)
            skf_give_gains(sweep->solutions, index, v->rows->antennas, v->rows->step + piece->first, term,
                           &job);
        if (p->action == CORRUPT) {
            job.shares[0] *= p->factor;
            job.shares[1] *= p->factor;
            v->cutter->kernels->corrupt(&job);
            continue;
        }
        const skf_gain_sums sums = v->cutter->kernels->correct(&job);
        v->own->sums[index].power += sums.power;
        v->own->sums[index].weight += term == 0 ? sums.weight : 0;
    }
}

static void visit_subimage(const visit *v, int index)
{
    const pass *p = v->pass;
    const skf_subimage *subimage = &p->sweep->subimages[p->sweep->first + index];
    const skf_track_path *path = &v->own->path;
    bool *has_failed = &subimage->has_failed[v->task];
    skf_track_piece pieces[SKF_MOST_PIECES];
    const int count = skf_cut_path(v->cutter, path, &subimage->delays,
                                   p->action == COUNT || *has_failed ? has_failed : NULL, pieces);
    double delays[SKF_MOST_RESAMPLED];
    if (p->action >= CORRECT)
        skf_follow_path(path, subimage->delays.centre, delays);
    for (const skf_track_piece *piece = pieces; piece < pieces + count && !v->cutter->has_no_memory;
         piece++) {
        const int64_t row = v->own->next_kept[index];
        v->own->next_kept[index] += piece->kept;
        if ((p->action == PLACE || p->action == CORRECT) && p->first_channel == 0) {
            double *uvw = (double *)subimage->blocks[p->band].uvw + 3 * row;
            for (int k = 0; k < piece->kept; k++)
                for (int axis = 0; axis < 3; axis++)
                    *uvw++ = path->uvw[axis][piece->first + piece->places[k]];
        }
        if (p->action >= CORRECT)
            move_piece(v, index, piece, delays, row);
    }
}

/* The track's samples cross the memory bus once for the whole batch. */
static void visit_track(const visit *v)
{
    const pass *p = v->pass;
    const skf_sweep *sweep = p->sweep;
    const skf_kernels *kernels = v->cutter->kernels;
    skf_track_job whole[2];
    find_path(v);
    if (!v->own->path.live)
        return;
    for (int i = 0; i < 2 && p->action == COUNT && sweep->solutions && v->own->status.code == SKF_OK; i++)
        v->own->status =
            skf_check_antenna(sweep->solutions, sweep->tracks.bands[p->band].input, v->rows->antennas[i]);
    for (int term = 0; term < p->terms; term++) {
        whole[term] = point_at_rows(v, term);
        if (p->action == CORRECT)
            kernels->take_track(&whole[term]);
        else
            memset(whole[term].samples, 0, (size_t)(whole[term].rows * real_bytes(sweep) * SKF_TRACK_ROW));
    }
    for (int index = 0; index < sweep->end - sweep->first; index++)
        visit_subimage(v, index);
    for (int term = 0; term < p->terms && p->action == CORRUPT; term++)
        kernels->give_track(&whole[term]);
}

static void run_task(void *context, int64_t index, int thread)
{
    const pass *p = context;
    const skf_sweep *sweep = p->sweep;
    const int64_t first = p->window->first_row + index * SKF_TASK_ROWS;
    const int64_t band_task = sweep->tracks.bands[p->band].first_task;
    visit v = {p, &sweep->sweepers[thread], &sweep->cutters[thread], .task = p->window->first_task + index};
    const skf_subimage *batch = sweep->subimages + sweep->first;
    for (int i = 0; i < sweep->end - sweep->first; i++)
        v.own->next_kept[i] =
            p->action == COUNT ? 0 : batch[i].first_kept[v.task] - batch[i].first_kept[band_task];
    for (int64_t row = first; row < skf_min(first + SKF_TASK_ROWS, p->window->end_row); row++) {
        v.rows = &sweep->tracks.rows[row];
        if (v.rows->length > 0)
            visit_track(&v);
    }
    for (int i = 0; i < sweep->end - sweep->first && p->action == COUNT; i++)
        batch[i].first_kept[v.task + 1] = v.own->next_kept[i];
}

static skf_status pass_window(pass *p)
{
    const skf_sweep *sweep = p->sweep;
    const skf_track_band *band = &sweep->tracks.bands[p->band];
    const int64_t rows = p->window->end_row - p->window->first_row,
                  channels = p->terms ? band->block->channels : 1;
    int facets[SKF_FACET_BATCH];
    for (int i = sweep->first; i < sweep->end; i++)
        facets[i - sweep->first] = sweep->subimages[i].facet;
    for (p->first_channel = 0; p->first_channel < channels && rows > 0; p->first_channel += p->channels) {
        p->channels = (int)skf_min(channels - p->first_channel, SKF_MOST_RESAMPLED);
        memcpy(p->frequencies, band->block->frequencies + p->first_channel, p->channels * sizeof(double));
        const skf_gain_window window = {sweep->observation->inputs->inputs[band->input].times +
                                            p->window->first_step,
                                        p->frequencies, p->window->steps, p->channels};
        if (sweep->solutions && p->terms)
            SKF_TRY(skf_tabulate_gains(sweep->solutions, band->input, &window, sweep->pol, facets,
                                       sweep->end - sweep->first));
        skf_pool_for(sweep->observation->context->pool, skf_divide_up(rows, SKF_TASK_ROWS), run_task, p);
    }
    return skf_ok();
}

static skf_status run(skf_sweep *sweep, action what, double factor)
{
    const skf_tracks *tracks = &sweep->tracks;
    pass p = {sweep, what, factor, .terms = what >= CORRECT ? 1 + (sweep->values[1] != NULL) : 0};
    for (; p.band < tracks->band_count; p.band++)
        for (p.window = tracks->windows + tracks->bands[p.band].first_window;
             p.window < tracks->windows + tracks->bands[p.band].end_window; p.window++)
            SKF_TRY(pass_window(&p));
    for (int thread = 0; thread < skf_pool_threads(sweep->observation->context->pool); thread++) {
        sweeper *own = &sweep->sweepers[thread];
        SKF_TRY(sweep->cutters[thread].has_no_memory ? skf_no_memory("resampling") : own->status);
        for (int i = sweep->first; i < sweep->end; i++) {
            sweep->subimages[i].sums.power += own->sums[i - sweep->first].power;
            sweep->subimages[i].sums.weight += own->sums[i - sweep->first].weight;
        }
        memset(own->sums, 0, sizeof own->sums);
    }
    return skf_ok();
}

/* Gives the bytes of a subimage's kept samples, and puts its blocks in `memory`, if that is not NULL. */
static int64_t lay_out(const skf_sweep *sweep, skf_subimage *subimage, char *memory)
{
    int64_t used = 0;
    for (int64_t b = 0; b < sweep->tracks.band_count; b++) {
        const skf_track_band *band = &sweep->tracks.bands[b];
        const int64_t rows = subimage->first_kept[band->end_task] - subimage->first_kept[band->first_task];
        const int64_t positions = skf_round_up(3 * rows * (int64_t)sizeof(double), 64);
        if (memory) {
            subimage->blocks[b] = (skf_block){rows, band->block->channels, (double *)(memory + used),
                                              .frequencies = band->block->frequencies};
            subimage->values[b] = memory + used + positions;
        }
        used += positions + skf_round_up(2 * rows * band->block->channels * real_bytes(sweep), 64);
    }
    return used;
}

/* Gives the bytes of the batch: as many subimages as fit in the room, and at least one. */
static int64_t next_batch(skf_sweep *sweep)
{
    int64_t used = 0;
    for (sweep->first = sweep->end; sweep->end < skf_min(sweep->count, sweep->first + SKF_FACET_BATCH);
         sweep->end++) {
        skf_subimage *subimage = &sweep->subimages[sweep->end];
        if (sweep->end > sweep->first && used + lay_out(sweep, subimage, NULL) > sweep->room)
            break;
        used += lay_out(sweep, subimage, sweep->kept ? sweep->kept + used : NULL);
    }
    return used;
}

static skf_status count_kept(skf_sweep *sweep)
{
    const skf_tracks *tracks = &sweep->tracks;
    for (skf_subimage *subimage = sweep->subimages; subimage < sweep->subimages + sweep->count; subimage++) {
        subimage->delays = skf_delays_of(&subimage->geometry);
        subimage->first_kept = SKF_TAKE(&sweep->arena, tracks->task_count + 1, int64_t);
        subimage->has_failed = SKF_TAKE(&sweep->arena, tracks->task_count, bool);
        subimage->blocks = SKF_TAKE(&sweep->arena, tracks->band_count, skf_block);
        subimage->values = SKF_TAKE(&sweep->arena, tracks->band_count, void *);
    }
    SKF_TRY(skf_arena_status(&sweep->arena, "the facets' samples"));
    while (sweep->end < sweep->count) {
        sweep->first = sweep->end;
        sweep->end = (int)skf_min(sweep->count, sweep->first + SKF_FACET_BATCH);
        SKF_TRY(run(sweep, COUNT, 0));
    }
    for (skf_subimage *subimage = sweep->subimages; subimage < sweep->subimages + sweep->count; subimage++)
        for (int64_t task = 0; task < tracks->task_count; task++)
            subimage->first_kept[task + 1] += subimage->first_kept[task];
    return skf_ok();
}

/* A batch may take as much as the view's own values and positions, which is all that one subimage can need.
 */
skf_status skf_sweep_open(skf_sweep *sweep)
{
    sweep->sweepers = SKF_TAKE(&sweep->arena, skf_pool_threads(sweep->observation->context->pool), sweeper);
    SKF_TRY(skf_find_tracks(&sweep->tracks, &sweep->arena, sweep->observation, sweep->view));
    SKF_TRY(count_kept(sweep));
    for (const skf_block *block = sweep->view->blocks; block < sweep->view->blocks + sweep->view->count;
         block++)
        sweep->room += block->rows * (3 * (int64_t)sizeof(double) + 2 * block->channels * real_bytes(sweep));
    int64_t most = 0;
    for (sweep->end = 0; sweep->end < sweep->count;)
        most = skf_max(most, next_batch(sweep));
    sweep->end = 0;
    sweep->kept = SKF_TAKE(&sweep->arena, most, char);
    return skf_arena_status(&sweep->arena, "the facets' samples");
}

skf_status skf_sweep_correct(skf_sweep *sweep)
{
    next_batch(sweep);
    return run(sweep, CORRECT, 0);
}

skf_status skf_sweep_place(skf_sweep *sweep)
{
    next_batch(sweep);
    return run(sweep, PLACE, 0);
}

skf_status skf_sweep_corrupt(skf_sweep *sweep, double factor)
{
    return run(sweep, CORRUPT, factor);
}
