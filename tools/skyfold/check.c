/* skyfold check: does everything that can run here give the plain C path's results? */
#include <math.h>

#include <skyfold/check.h>
#include <skyfold/plan.h>

#include "imaging.h"

enum {
    ROWS = 1000,
    CHANNELS = 4,
    SAMPLES = ROWS * CHANNELS,
    WIDTH = 61,
    HEIGHT = 48,
    PIXELS = WIDTH * HEIGHT,
};

static const double scale = 4e-3, epsilon = 1e-4, light_speed = 299792458.0;

/* What each reduce mode needs to have anything to do. With less a plan accepts it, but runs none of it. */
static const struct mode {
    skf_reduce_mode reduce;
    skf_backend only_on;           /* SKF_BACKEND_AUTO for any */
    int least_ranks, least_groups; /* a group is a node on CPUs, and a rank on GPUs */
} modes[] = {
    {SKF_REDUCE_AUTO, SKF_BACKEND_AUTO, 1, 1},  {SKF_REDUCE_MPI, SKF_BACKEND_AUTO, 2, 1},
    {SKF_REDUCE_RING, SKF_BACKEND_AUTO, 2, 1},  {SKF_REDUCE_NCCL, SKF_BACKEND_CUDA, 2, 2},
    {SKF_REDUCE_FUSED, SKF_BACKEND_AUTO, 2, 2}, {SKF_REDUCE_ROUTE, SKF_BACKEND_CPU, 2, 2},
    {SKF_REDUCE_LOCAL, SKF_BACKEND_AUTO, 2, 2}, {SKF_REDUCE_STRIPS, SKF_BACKEND_CPU, 2, 2},
};

/* Each rank's own samples, and the direct sums over all ranks. */
typedef struct trial {
    double uvw[ROWS][3], frequencies[CHANNELS];
    float values[SAMPLES][2], model[PIXELS];
    double true_image[PIXELS], true_values[SAMPLES][2];
    float image[PIXELS], predicted[SAMPLES][2];
} trial;

static void draw_samples(trial *t, int rank)
{
    unsigned short seed[3] = {1, 2, 3};
    for (int pixel = 0; pixel < PIXELS; pixel++)
        t->model[pixel] = (float)(erand48(seed) - 0.5);
    seed[2] += (unsigned short)rank;
    for (int channel = 0; channel < CHANNELS; channel++)
        t->frequencies[channel] = light_speed * (1 - 0.05 * channel);
    for (int i = 0; i < 3 * ROWS; i++)
        t->uvw[i / 3][i % 3] = (erand48(seed) - 0.5) / scale;
    for (int i = 0; i < 2 * SAMPLES; i++)
        t->values[i / 2][i % 2] = (float)(erand48(seed) - 0.5);
}

static skf_status sum_directly(skf_team *team, trial *t)
{
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        const int i = pixel % WIDTH - WIDTH / 2, j = pixel / WIDTH - HEIGHT / 2;
        const double x = i * scale, y = j * scale, depth = 1 - sqrt(1 - x * x - y * y);
        for (int k = 0; k < SAMPLES; k++) {
            const double *uvw = t->uvw[k / CHANNELS], per_metre = t->frequencies[k % CHANNELS] / light_speed;
            const double phase = 2 * M_PI * per_metre * (uvw[0] * x + uvw[1] * y + uvw[2] * depth);
            const double cosine = cos(phase), sine = sin(phase);
            t->true_image[pixel] += t->values[k][0] * cosine - t->values[k][1] * sine;
            t->true_values[k][0] += t->model[pixel] * cosine;
            t->true_values[k][1] -= t->model[pixel] * sine;
        }
    }
    return skf_allreduce(team, t->true_image, t->true_image, PIXELS, SKF_DOUBLE, SKF_SUM);
}

static double relative_error(const float *found, const double *expected, int count)
{
    double errors = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        errors += (found[i] - expected[i]) * (found[i] - expected[i]);
        squares += expected[i] * expected[i];
    }
    return sqrt(errors / squares);
}

/* Sets the worst rank's errors in the image and in the prediction. A mode that the plan replaced with
 * another counts as unavailable. */
static skf_status try_plan(session *run, trial *t, skf_backend backend, skf_reduce_mode reduce,
                           double *errors, skf_plan_info *ran)
{
    skf_plan_options options;
    skf_plan_options_init(&options);
    options.pixels_x = WIDTH;
    options.pixels_y = HEIGHT;
    options.scale_x = options.scale_y = scale;
    options.epsilon = epsilon;
    options.backend = backend;
    options.reduce = reduce;
    options.threads = run->shared.threads;
    const skf_block block = {ROWS, CHANNELS, t->uvw[0], t->frequencies, NULL, NULL};
    skf_plan *plan;
    SKF_TRY(skf_plan_create(run->team, &options, &block, 1, &plan));
    skf_status status = skf_plan_image(plan, (const void *[]){t->values}, t->image, NULL, SKF_EVERY_RANK);
    if (status.code == SKF_OK)
        status = skf_plan_predict(plan, t->model, (void *[]){t->predicted}, 0);
    *ran = *skf_plan_get_info(plan);
    skf_plan_destroy(plan);
    SKF_TRY(status);
    if (reduce != SKF_REDUCE_AUTO && ran->reduce != reduce)
        return skf_fail(SKF_ERROR_UNAVAILABLE, "the plan used %s instead", reduce_names[ran->reduce]);
    errors[0] = relative_error(t->image, t->true_image, PIXELS);
    errors[1] = relative_error((const float *)t->predicted, (const double *)t->true_values, 2 * SAMPLES);
    return skf_allreduce(run->team, errors, errors, 2, SKF_DOUBLE, SKF_MAX);
}

/* Prints a line for each mode of a back end. Fails only if the user named one that is not here. */
static skf_status check_backend(session *run, trial *t, skf_backend backend, int *failures)
{
    for (const struct mode *mode = modes; mode < modes + sizeof modes / sizeof *modes; mode++) {
        if (mode->only_on != SKF_BACKEND_AUTO && mode->only_on != backend)
            continue;
        char name[32];
        snprintf(name, sizeof name, "  %-7s %-6s", backend_names[backend], reduce_names[mode->reduce]);
        const bool lacks_nodes = backend == SKF_BACKEND_CPU && run->layout->nodes < mode->least_groups;
        if (lacks_nodes || run->layout->ranks < mode->least_ranks) {
            say(run, "%s not run: it needs several %s", name, lacks_nodes ? "nodes" : "ranks");
            continue;
        }
        double errors[2] = {NAN, NAN};
        skf_plan_info ran = {0};
        const skf_status status = try_plan(run, t, backend, mode->reduce, errors, &ran);
        const bool absent = status.code == SKF_ERROR_UNAVAILABLE;
        const bool right = status.code == SKF_OK && errors[0] <= epsilon && errors[1] <= epsilon;
        if (status.code == SKF_OK)
            say(run, "%s image by %-6s %.1e  predict by %-6s %.1e  %s", name, reduce_names[ran.reduce],
                errors[0], reduce_names[ran.predict_reduce], errors[1], right ? "ok" : "FAILED");
        else
            say(run, "%s %s: %s", name, absent ? "not here" : "FAILED", status.message);
        *failures += !right && !absent;
        if (absent && mode->reduce == SKF_REDUCE_AUTO)
            return backend == run->shared.backend ? status : skf_ok();
    }
    return skf_ok();
}

static void print_kernel(void *context, const skf_kernel_check *check)
{
    char speed[40] = "";
    if (!isnan(check->speedup))
        snprintf(speed, sizeof speed, ", %.0f times as fast", check->speedup);
    say(context, "  %-7s %-10s %-7s error %.1e  %s%s", check->simd, check->kernel, check->precision,
        check->error, check->error <= check->tolerance ? "ok" : "FAILED", speed);
}

static skf_status run_check(session *run, void *zeroed_trial)
{
    char topology[512];
    skf_team_describe(run->team, topology, sizeof topology);
    say(run, "%s\n\nKernels, against plain C", topology);
    SKF_TRY(skf_team_agree(run->team, skf_check_kernels(print_kernel, run)));

    int failures = 0;
    draw_samples(zeroed_trial, run->layout->rank);
    SKF_TRY(sum_directly(run->team, zeroed_trial));
    say(run, "\nBack ends and reduces, against the direct sum (at most %.0e)", epsilon);
    for (skf_backend backend = SKF_BACKEND_CPU; backend <= SKF_BACKEND_OPENCL; backend++)
        if (run->shared.backend == SKF_BACKEND_AUTO || backend == run->shared.backend)
            SKF_TRY(check_backend(run, zeroed_trial, backend, &failures));
    if (failures)
        return skf_fail(SKF_ERROR_SYSTEM, "%d of the back ends and reduces failed", failures);
    return skf_ok();
}

const command check_command = {
    .name = "check",
    .summary = "test this machine's kernels, back ends and reduces",
    .description =
        "Prints the topology. Tests every vector kernel that this CPU runs against plain C, and every back "
        "end and reduce against a direct sum. Under a launcher it tests the job's ranks and nodes. A reduce "
        "mode that would have nothing to carry on so few is listed as not run.",
    .examples = (const example[]){{"This machine", "skyfold check"},
                                  {"A job's nodes", "mpirun -n 8 skyfold check"},
                                  {0}},
    .shared = TAKES_BACKEND | TAKES_THREADS | TAKES_INTER_NODE | TAKES_QUIET,
    .settings_size = sizeof(trial),
    .run = run_check,
};
