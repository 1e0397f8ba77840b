/* Times a plan on a GPU and on the CPU, in turn, on the baselines of a simulator's preset. Prints JSON.
 *
 *     gpu-plans cuda|opencl PRESET single|double ROUNDS
 *
 * Values and the model are random, and 3% of the weights are 0. With 0 rounds the GPU runs once each way and
 * the CPU not at all, which suits a profiler. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <skyfold/plan.h>

#include "io/vis/simulate/scene.h"
#include "runtime/memory.h"

enum {
    GPU,
    CPU,
};

typedef struct workload {
    skf_plan_options options;
    skf_block block;
    double *uvw, *frequencies;
    void *weights, *values, *model;
    int64_t samples, pixels, weighted;
} workload;

typedef struct side {
    skf_plan *plan;
    void *image, *predicted;
    double entered, grid, fft; /* seconds */
} side;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void *allocate(const workload *w, int64_t count)
{
    void *memory = skf_alloc(count, w && w->options.precision == SKF_PRECISION_SINGLE ? 4 : 8);
    if (!memory) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

static double get(const workload *w, const void *array, int64_t i)
{
    return w->options.precision == SKF_PRECISION_SINGLE ? ((const float *)array)[i]
                                                        : ((const double *)array)[i];
}

/* Numbers from `low` to 1, of which a share are 0 instead. */
static void *random_array(const workload *w, int64_t count, double low, double zeros)
{
    void *array = allocate(w, count);
    for (int64_t i = 0; i < count; i++) {
        const double number = zeros > 0 && drand48() < zeros ? 0 : low + (1 - low) * drand48();
        if (w->options.precision == SKF_PRECISION_SINGLE)
            ((float *)array)[i] = (float)number;
        else
            ((double *)array)[i] = number;
    }
    return array;
}

static void trace_baselines(const skf_scene *scene, double *uvw)
{
    const skf_simulation *job = scene->options;
    const double sd = sin(job->declination), cd = cos(job->declination);
    for (int64_t step = 0; step < job->steps; step++) {
        const double angle = (((double)step + 0.5) / (double)job->steps - 0.5) * job->duration * M_PI / 43200;
        const double sh = sin(angle), ch = cos(angle);
        for (int a = 0; a < scene->antennas; a++)
            for (int b = a + 1; b < scene->antennas; b++) {
                const double *from = scene->positions[a], *to = scene->positions[b];
                const double x = to[0] - from[0], y = to[1] - from[1], z = to[2] - from[2];
                *uvw++ = sh * x + ch * y;
                *uvw++ = sd * (sh * y - ch * x) + cd * z;
                *uvw++ = cd * (ch * x - sh * y) + sd * z;
            }
    }
}

static skf_status make_workload(workload *w, const char *preset, skf_precision precision)
{
    static skf_scene scene;
    static skf_simulation job;
    SKF_TRY(skf_simulation_init(&job, preset));
    SKF_TRY(skf_scene_init(&job, preset, &scene));
    skf_plan_options_init(&w->options);
    w->options.pixels_x = w->options.pixels_y = job.pixels;
    w->options.scale_x = w->options.scale_y = job.scale;
    w->options.precision = precision;
    w->options.epsilon = precision == SKF_PRECISION_SINGLE ? 1e-4 : 1e-9;

    const int64_t rows = job.steps * scene.antennas * (scene.antennas - 1) / 2;
    w->samples = rows * job.channels;
    w->pixels = job.pixels * job.pixels;
    w->uvw = allocate(NULL, 3 * rows);
    w->frequencies = allocate(NULL, job.channels);
    trace_baselines(&scene, w->uvw);
    for (int64_t channel = 0; channel < job.channels; channel++)
        w->frequencies[channel] = job.low_frequency + (double)channel * scene.channel_width;
    w->weights = random_array(w, w->samples, 0.5, job.flagged);
    w->values = random_array(w, 2 * w->samples, -1, 0);
    w->model = random_array(w, w->pixels, -1, 0);
    w->block = (skf_block){rows, job.channels, w->uvw, w->frequencies, w->weights, NULL};
    for (int64_t i = 0; i < w->samples; i++)
        w->weighted += get(w, w->weights, i) != 0;
    return skf_ok();
}

static void enter(void *context, const char *stage)
{
    (void)stage;
    ((side *)context)->entered = now();
}

static void leave(void *context, const char *stage)
{
    side *s = context;
    s->grid += strcmp(stage, "grid") == 0 ? now() - s->entered : 0;
    s->fft += strcmp(stage, "fft") == 0 ? now() - s->entered : 0;
}

static skf_status open_side(const workload *w, skf_backend backend, side *s, const char *name)
{
    skf_plan_options options = w->options;
    options.backend = backend;
    options.observer = (skf_observer){.context = s, .enter = enter, .leave = leave};
    s->image = allocate(w, w->pixels);
    s->predicted = allocate(w, 2 * w->samples);
    const double start = now();
    SKF_TRY(skf_plan_create(NULL, &options, &w->block, 1, &s->plan));
    const skf_plan_info *info = skf_plan_get_info(s->plan);
    printf("{\"side\": \"%s\", \"call\": \"plan\", \"total\": %.6f, \"samples\": %lld, \"grid\": %lld, "
           "\"planes\": %d, \"support_uv\": %d, \"support_w\": %d, \"threads\": %d, \"gridded\": %lld}\n",
           name, now() - start, (long long)w->weighted, (long long)info->grid_x, info->planes,
           info->support_uv, info->support_w, info->threads, (long long)info->samples);
    return skf_ok();
}

static skf_status time_call(const workload *w, side *s, const char *name, bool predicts)
{
    s->grid = s->fft = 0;
    const double start = now();
    SKF_TRY(predicts ? skf_plan_predict(s->plan, w->model, &s->predicted, 0)
                     : skf_plan_image(s->plan, (const void *[]){w->values}, s->image, NULL, 0));
    printf("{\"side\": \"%s\", \"call\": \"%s\", \"total\": %.6f, \"grid\": %.6f, \"fft\": %.6f}\n", name,
           predicts ? "predict" : "image", now() - start, s->grid, s->fft);
    return skf_ok();
}

static double distance(const workload *w, const void *a, const void *b, int64_t count)
{
    double errors = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        errors += pow(get(w, a, i) - get(w, b, i), 2);
        squares += pow(get(w, b, i), 2);
    }
    return sqrt(errors / squares);
}

static skf_status compare(const workload *w, skf_backend backend, int rounds, side sides[2])
{
    static const char *const names[] = {"gpu", "cpu"};
    const int count = rounds > 0 ? 2 : 1;
    for (int i = 0; i < count; i++)
        SKF_TRY(open_side(w, i == GPU ? backend : SKF_BACKEND_CPU, &sides[i], names[i]));
    for (int round = 0; round < rounds || round == 0; round++)
        for (int call = 0; call < 2 * count; call++)
            SKF_TRY(time_call(w, &sides[call % count], names[call % count], call >= count));
    if (rounds == 0)
        return skf_ok();

    const double difference = fmax(distance(w, sides[GPU].image, sides[CPU].image, w->pixels),
                                   distance(w, sides[GPU].predicted, sides[CPU].predicted, 2 * w->samples));
    printf("{\"side\": \"both\", \"call\": \"compare\", \"difference\": %.3g}\n", difference);
    return difference <= w->options.epsilon
               ? skf_ok()
               : skf_fail(SKF_ERROR_SYSTEM, "the GPU's result is %g from the CPU's", difference);
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: gpu-plans cuda|opencl PRESET single|double ROUNDS\n", stderr);
        return 2;
    }
    static workload w;
    static side sides[2];
    const skf_backend backend = strcmp(argv[1], "opencl") == 0 ? SKF_BACKEND_OPENCL : SKF_BACKEND_CUDA;
    skf_status status = make_workload(
        &w, argv[2], strcmp(argv[3], "double") == 0 ? SKF_PRECISION_DOUBLE : SKF_PRECISION_SINGLE);
    if (status.code == SKF_OK)
        status = compare(&w, backend, atoi(argv[4]), sides);
    skf_plan_destroy(sides[GPU].plan);
    skf_plan_destroy(sides[CPU].plan);
    if (status.code != SKF_OK)
        fprintf(stderr, "%s\n", status.message);
    return status.code != SKF_OK;
}
