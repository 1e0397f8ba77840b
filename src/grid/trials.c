#include "grid/trials.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/arrays.h"
#include "runtime/random.h"

enum {
    ROWS = 61,
    CHANNELS = 19,
    SAMPLES = ROWS * CHANNELS,
    PIXELS = 301,
    GUARD = 64, /* numbers before a patch, for its reach */
    MOST_LAYERS = 4,
};

/* Arrays declared as double hold numbers of the precision under test. */
typedef struct skf_trial_problem {
    skf_geometry geometry;
    alignas(64) double input[SKF_TRIAL_NUMBERS];
    alignas(64) char scratch[SKF_KERNEL_SCRATCH];
    double uvw[3 * ROWS], frequencies[CHANNELS + SKF_RUN_GROUP], weights[SAMPLES], values[2 * SAMPLES];
    uint8_t mask[SAMPLES];
    skf_run runs[2 * ROWS];
    skf_block block;
    skf_precision precision;
    int variant;
    skf_random random;

    /* Only the trials of towers fill these. */
    alignas(64) char slab[MOST_LAYERS * SKF_LAYER_BYTES];
    double screens[2 * 8 * SKF_SUBGRID * SKF_SUBGRID], images[2 * SKF_MAX_PRODUCTS * SKF_SUBGRID_CELLS];
} problem;

problem *skf_trial_problem_create(void)
{
    return aligned_alloc(alignof(problem), sizeof(problem));
}

const void *skf_trial_input(const problem *p)
{
    return p->input;
}

static double uniform(problem *p)
{
    return (double)(skf_random_bits(&p->random) >> 11) * 0x1p-52 - 1;
}

static void *at(const problem *p, void *array, int64_t index)
{
    return (char *)array + index * skf_real_bytes(p->precision);
}

static void put(const problem *p, void *array, int64_t index, double value)
{
    skf_set_real(array, index, value, p->precision);
}

static double get(const problem *p, const void *array, int64_t index)
{
    return skf_real_at(array, index, p->precision);
}

/* The most oversampled design of this support that fits the test's grid. */
static const skf_design *design_with(int support)
{
    const skf_design *best = skf_designs;
    for (const skf_design *design = skf_designs; design < skf_designs + skf_design_count; design++)
        if (design->support == support && design->oversampling <= 1.7)
            best = design;
    return best;
}

/* The corners lie beyond the horizon. */
void skf_pose_trial(problem *p, skf_precision precision, int variant)
{
    memset(p, 0, offsetof(problem, slab));
    p->precision = precision;
    p->random = (skf_random){(uint64_t)(p->variant = variant)};
    const skf_fov fov = {.pixels = {PIXELS, PIXELS},
                         .scale = {6e-3, 6e-3},
                         .centre = {0.01, -0.02},
                         .column = {0, 1, 2},
                         .sign = {1, -1, 1},
                         .divide_by_n = variant & 1,
                         .precision = precision,
                         .slope = {0.01, -0.02}};
    skf_geometry_init(
        &p->geometry, &fov, &(skf_coverage){.most_w = 5},
        &(skf_gridding_method){*design_with(variant), *design_with(4 + variant % 4), .cells = {512, 512}});

    for (int channel = 0; channel < CHANNELS; channel++)
        p->frequencies[channel] = SKF_LIGHT_SPEED * (1 + 1e-3 * uniform(p));
    for (int row = 0; row < ROWS; row++) {
        for (int axis = 0; axis < 3; axis++)
            p->uvw[3 * row + axis] = uniform(p) * (axis < 2 ? 200 : 4);
        const uint32_t cut = 1 + row % (CHANNELS - 1);
        p->runs[row] = (skf_run){.row = row, .count = cut};
        p->runs[ROWS + row] = (skf_run){.row = row, .channel = cut, .count = CHANNELS - cut};
    }
    p->block = (skf_block){ROWS,
                           CHANNELS,
                           p->uvw,
                           p->frequencies,
                           variant & 2 ? p->weights : NULL,
                           variant & 4 ? p->mask : NULL};
    for (int i = 0; i < SAMPLES; i++) {
        p->mask[i] = i % 7 != 0;
        put(p, p->weights, i, i % 5 ? 1.5 + uniform(p) : 0);
        for (int part = 0; part < 2; part++)
            put(p, p->values, 2 * i + part, skf_weight_of(&p->block, precision, i) != 0 ? uniform(p) : NAN);
    }
    for (int i = 0; i < SKF_TRIAL_NUMBERS; i++)
        put(p, p->input, i, uniform(p));
}

static skf_job job_of(problem *p, void *const *values, void *patch)
{
    return (skf_job){&p->geometry,
                     &p->block,
                     values,
                     p->runs,
                     .run_count = 2 * ROWS,
                     .runs_readable = 2 * ROWS,
                     .first_tap = p->variant % 4,
                     .planes = 4,
                     .products = 1 + p->variant % 2,
                     .factor = p->variant & 1 ? -1 : 1,
                     .weighted = p->variant & 8,
                     .patch = patch,
                     .scratch = p->scratch};
}

static int try_grid(problem *p, const skf_kernels *kernels, void *out)
{
    void *values = p->values;
    const skf_job job = job_of(p, &values, at(p, out, GUARD));
    const skf_reach reach = kernels->grid(&job);
    put(p, out, 0, reach.first_row);
    put(p, out, 1, reach.end_row);
    put(p, out, 2, reach.end_column);
    return GUARD + 2 * job.products * job.planes * skf_patch_rows(p->variant) * skf_patch_pitch(p->variant);
}

static int try_degrid(problem *p, const skf_kernels *kernels, void *out)
{
    const skf_job job = job_of(p, &out, p->input);
    kernels->degrid(&job);
    return 2 * SAMPLES;
}

static int try_keys(problem *p, const skf_kernels *kernels, void *out)
{
    skf_key_batch *batch = (skf_key_batch *)p->scratch;
    for (int i = 0; i < PIXELS; i++) {
        batch->u[i] = 200 * get(p, p->input, 3 * i);
        batch->v[i] = 200 * get(p, p->input, 3 * i + 1);
        batch->w[i] = 5 * fabs(get(p, p->input, 3 * i + 2));
    }
    kernels->find_keys(&p->geometry, batch, PIXELS);
    for (int i = 0; i < PIXELS; i++) {
        put(p, out, 2 * i, batch->strip[i]);
        put(p, out, 2 * i + 1, batch->key[i]);
    }
    return 2 * PIXELS;
}

static int try_flush(problem *p, const skf_kernels *kernels, void *out)
{
    kernels->flush(out, at(p, out, 2 * SKF_TILE_CELLS), 24, p->variant, 8 + 8 * (p->variant % 2));
    kernels->fetch(p->input, at(p, out, 2048), 32, p->variant, 8 + 8 * (p->variant % 2));
    return 2048 + 2 * 32 * SKF_TILE;
}

static int try_transposes(problem *p, const skf_kernels *kernels, void *out)
{
    kernels->to_panel(out, p->input, 17 + p->variant);
    kernels->fence();
    kernels->from_panel(at(p, out, 2 * SKF_TILE_CELLS), p->input, 17 + p->variant);
    return 2 * (SKF_TILE_CELLS + 37 * SKF_TILE);
}

static int try_copies(problem *p, const skf_kernels *kernels, void *out)
{
    kernels->stream_rows(out, 512, p->input, p->variant);
    kernels->fence();
    kernels->copy_rows(at(p, out, 3001), 264, at(p, p->input, 7), 328, p->variant);
    return 5000;
}

static int try_screens(problem *p, const skf_kernels *kernels, void *out)
{
    const skf_screen screen = {out, at(p, out, PIXELS), at(p, out, 2 * PIXELS), at(p, out, 3 * PIXELS)};
    kernels->make_screen(&p->geometry, p->input, 17 * p->variant, 3, &screen, p->variant, PIXELS);
    kernels->mirror_screen(&screen, 200, 50 + p->variant);
    kernels->step_screen(&screen, PIXELS);
    kernels->project(at(p, out, 4 * PIXELS), p->input, &screen, 3, PIXELS - 3);
    kernels->lift(at(p, out, 5 * PIXELS), p->input, &screen, 5, PIXELS - 5);
    return 7 * PIXELS;
}

static void repeat_input(problem *p, void *array, int count)
{
    const int period = 9973; /* a prime, which no pitch divides */
    for (int first = 0; first < count; first += period)
        memcpy(at(p, array, first), p->input, skf_min(period, count - first) * skf_real_bytes(p->precision));
}

/* The same samples on a slab. The screens may be any numbers. */
static skf_job job_on_slab(problem *p, void *const *values, skf_tower_screens *screens)
{
    skf_gridding_method method = p->geometry.method;
    method.w = skf_slab_design(p->variant % 2 ? 8 : skf_planes_in_cell(&p->geometry), 1e-5);
    method.height = 3;
    method.margin = 9;
    const skf_fov fov = p->geometry.fov;
    skf_geometry_init(&p->geometry, &fov, &(skf_coverage){.most_w = 5}, &method);
    repeat_input(p, p->screens, SKF_COUNT_OF(p->screens));
    repeat_input(p, p->images, SKF_COUNT_OF(p->images));
    *screens = (skf_tower_screens){{p->variant & 2 ? SKF_SUBGRID : SKF_SUBGRID / 2 + 1,
                                    p->variant & 4 ? SKF_SUBGRID : SKF_SUBGRID / 2 + 1},
                                   p->screens,
                                   p->screens};
    skf_job job = job_of(p, values, memset(p->slab, 0, sizeof p->slab));
    job.first_tap = 0;
    job.screens = screens;
    job.slab = p->variant % 3;
    job.image = p->images;
    return job;
}

/* Every fifth number of the coarse images stands for them. */
static int sample_images(const problem *p, void *out)
{
    for (int i = 0; i < SKF_COUNT_OF(p->images) / 5; i++)
        put(p, out, i, get(p, p->images, 5 * i));
    return SKF_COUNT_OF(p->images) / 5;
}

/* The second slab shows that the first was left zeroed. */
static int try_grid_slab(problem *p, const skf_kernels *kernels, void *out)
{
    void *values = p->values;
    skf_tower_screens screens;
    const skf_job job = job_on_slab(p, &values, &screens);
    for (int i = 0; i < 1 + (p->variant == 2); i++)
        kernels->grid_slab(&job);
    return sample_images(p, out);
}

/* The second coarse image is the model. */
static int try_cycle(problem *p, const skf_kernels *kernels, void *out)
{
    void *values = p->variant & 4 ? NULL : p->values;
    skf_tower_screens screens;
    skf_job job = job_on_slab(p, &values, &screens);
    job.products = 1;
    job.modelled_runs = ROWS + p->variant;
    job.model = at(p, p->images, 2 * SKF_SUBGRID_CELLS);
    job.model_slab = p->slab + MOST_LAYERS / 2 * SKF_LAYER_BYTES;
    kernels->grid_slab(&job);
    return sample_images(p, out);
}

static int try_degrid_slab(problem *p, const skf_kernels *kernels, void *out)
{
    skf_tower_screens screens;
    const skf_job job = job_on_slab(p, &out, &screens);
    kernels->degrid_slab(&job);
    return 2 * SAMPLES;
}

static int try_subgrid(problem *p, const skf_kernels *kernels, void *out)
{
    job_on_slab(p, NULL, &(skf_tower_screens){0});
    kernels->transform_subgrid(p->images, at(p, p->screens, 2 * p->variant), p->variant % 2 ? 1 : -1);
    return sample_images(p, out);
}

/* Sets matrices[], in the arrays for towers, to a matrix [all][kept] and its transpose. */
static void make_matrices(problem *p, int all, int kept, const void *matrices[2])
{
    for (int i = 0; i < 2 * all * kept; i++) {
        const int j = i / 2 / kept, k = i / 2 % kept;
        const double element = 1.5 + get(p, p->input, i / 2);
        put(p, p->screens, j * skf_matrix_pitch(kept) + 2 * k + i % 2, element);
        put(p, p->images, k * skf_matrix_pitch(all) + 2 * j + i % 2, element);
    }
    matrices[SKF_TO_IMAGE] = p->screens;
    matrices[SKF_FROM_IMAGE] = p->images;
}

/* Weights, values and back again, for all but the first and last channel of most rows. */
static int try_resampling(problem *p, const skf_kernels *kernels, void *out)
{
    const int channels = CHANNELS - 2, kept = p->variant, pitch = kept + 1;
    uint32_t rows[ROWS];
    for (int i = 0; i < ROWS; i++)
        rows[i] = 7 * i % ROWS;
    skf_resampling_job job = {&p->geometry.fov,
                              &p->block,
                              rows,
                              ROWS - p->variant,
                              1,
                              channels,
                              kept,
                              .weighted = p->variant & 8,
                              .kept_frequencies = p->frequencies,
                              .pitch = pitch};
    make_matrices(p, channels, kept, job.matrices);
    if (p->variant & 1) {
        job.kept_weights = at(p, out, 4 * SAMPLES);
        kernels->resample(&job);
    }
    job.kept_values = at(p, out, 2 * SAMPLES);
    job.values = p->values;
    kernels->resample(&job);
    job.adds_kept = true;
    job.values = p->variant & 4 ? NULL : p->values;
    if (p->variant > 8)
        kernels->resample(&job);
    job.values = out;
    kernels->interpolate(&job);
    return 5 * SAMPLES;
}

/* From values to kept rows and back again. Two channels are flagged by their gains. */
static int try_track(problem *p, const skf_kernels *kernels, void *out)
{
    const int rows = ROWS - p->variant;
    void *values[ROWS];
    const void *weights[ROWS];
    uint8_t places[ROWS], epochs[ROWS];
    double hz[SKF_MOST_RESAMPLED] = {0}, turns[SKF_CORNERS][SKF_MOST_RESAMPLED];
    for (int row = 0; row < rows; row++) {
        values[row] = at(p, out, 2 * CHANNELS * (7 * row % ROWS));
        weights[row] = at(p, p->weights, CHANNELS * row);
        places[row] = (uint8_t)(2 * row + 1);
        epochs[row] = (uint8_t)(row / p->variant);
        for (int corner = 0; corner < SKF_CORNERS; corner++)
            turns[corner][row] = 9 * uniform(p);
    }
    for (int i = 0; i < SKF_TRIAL_NUMBERS; i++) {
        hz[i % CHANNELS] = 1 + 1e-3 * (i % CHANNELS);
        if (i % SKF_MOST_RESAMPLED >= CHANNELS - 2)
            put(p, p->input, i, 0);
    }
    skf_track_job job = {rows,
                         CHANNELS,
                         p->variant,
                         values,
                         weights,
                         p->scratch,
                         hz,
                         turns[0],
                         turns[1],
                         places,
                         .hands = p->variant % 3,
                         .shares = {0.5, -0.25},
                         .gains = {p->input, at(p, p->input, 3 * SKF_GAIN_ROW)},
                         .epoch_pitch = 2 * SKF_GAIN_ROW,
                         .epochs = epochs,
                         .kept_values = at(p, out, 2 * SAMPLES),
                         .pitch = CHANNELS + 1,
                         .adds = p->variant & 4};
    if (p->variant % 5)
        make_matrices(p, rows, job.kept, job.matrices);
    kernels->take_track(&job);
    const skf_gain_sums sums = kernels->correct(&job);
    kernels->corrupt(&job);
    kernels->give_track(&job);
    put(p, out, 4 * SAMPLES, job.hands ? sums.power / 8 : 0);
    put(p, out, 4 * SAMPLES + 1, job.hands ? sums.weight / 8 : 0);
    if (job.matrices[0])
        put(p, out, 4 * SAMPLES + 2, kernels->count_misfits(&job, (const void *)turns, sqrt(2.5 * job.kept)));
    return 4 * SAMPLES + 3;
}

/* Gridding and degridding go by the names that the public interface gives them. */
const skf_trial skf_trials[] = {
    {"keys", try_keys, 1},        {"stack", try_grid, 1},           {"unstack", try_degrid, 1},
    {"flush", try_flush, 1},      {"transpose", try_transposes, 1}, {"copy", try_copies, 1},
    {"screens", try_screens, 1},  {"to slab", try_grid_slab, 5},    {"from slab", try_degrid_slab, 5},
    {"subgrid", try_subgrid, 13}, {"resample", try_resampling, 3},  {"cycle", try_cycle, 7},
    {"track", try_track, 2}};
const int skf_trial_count = SKF_COUNT_OF(skf_trials);
