/* Plans on teams of 1 to 4 ranks against the stand-ins: every transport and way of sharing GPUs against the
 * direct sum, and then a failure in each function that the plan calls. Runs on 4 ranks. */
#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <skyfold/plan.h>

#include "standin/standin.h"

enum {
    SIDE = 12,
    PIXELS = SIDE * SIDE,
    ROWS = 6,
    CHANNELS = 200, /* enough, on short baselines, to take several groups in one tile */
    SAMPLES = ROWS * CHANNELS,
    NAME_BYTES = 48,
};

static const double scale = 0.02, epsilon = 1e-3;

/* Each rank has rows of its own. The truth of the image is for the team at hand. */
static struct {
    double uvw[3 * ROWS], frequencies[CHANNELS];
    float complex values[SAMPLES];
    float model[PIXELS];
    double own_image[PIXELS], image[PIXELS];
    double complex predicted[SAMPLES];
} truth;

static bool mpi_is_aware;
static int device_reduces;

/* A stand-in for CUDA-aware MPI. */
int MPIX_Query_cuda_support(void);
int MPIX_Query_cuda_support(void)
{
    return mpi_is_aware;
}

static void *on_host(const void *pointer, size_t bytes)
{
    if (!mpi_is_aware || !standin_is_device_address((CUdeviceptr)pointer))
        return (void *)pointer;
    device_reduces++;
    return standin_memory((CUdeviceptr)pointer, bytes);
}

int MPI_Reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root,
               MPI_Comm comm)
{
    int size;
    MPI_Type_size(datatype, &size);
    return PMPI_Reduce(on_host(sendbuf, (size_t)count * size), on_host(recvbuf, (size_t)count * size), count,
                       datatype, op, root, comm);
}

static void make_truth(int rank)
{
    srand48(0);
    for (int i = 0; i < PIXELS; i++)
        truth.model[i] = (float)(drand48() - 0.5);
    srand48(1 + rank);
    for (int i = 0; i < 3 * ROWS; i++)
        truth.uvw[i] = rank == 1 ? 1 + drand48() : (drand48() - 0.5) * (i % 3 == 2 ? 150 : 40);
    for (int k = 0; k < SAMPLES; k++) {
        const double *uvw = truth.uvw + k / CHANNELS * 3, per_metre = 0.8 + 0.2 * (k % CHANNELS) / CHANNELS;
        truth.frequencies[k % CHANNELS] = 299792458 * per_metre;
        truth.values[k] = (float)(drand48() - 0.5) + I * (float)(drand48() - 0.5);
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            const int i = pixel % SIDE - SIDE / 2, j = pixel / SIDE - SIDE / 2;
            const double x = i * scale, y = j * scale, depth = 1 - sqrt(1 - x * x - y * y);
            const double complex fringe =
                cexp(2 * M_PI * I * per_metre * (uvw[0] * x + uvw[1] * y + uvw[2] * depth));
            truth.own_image[pixel] += creal(truth.values[k] * fringe);
            truth.predicted[k] += truth.model[pixel] * conj(fringe);
        }
    }
}

typedef struct setting {
    int gpus;
    skf_reduce_mode reduce;
    bool aware;
} setting;

static void set_number(const char *variable, int64_t number)
{
    char text[32];
    snprintf(text, sizeof text, "%lld", (long long)number);
    setenv(variable, text, 1);
}

static skf_status create(skf_team *team, setting how, skf_plan **plan)
{
    set_number("STANDIN_GPUS", how.gpus);
    mpi_is_aware = how.aware;
    skf_plan_options options;
    skf_plan_options_init(&options);
    options.pixels_x = options.pixels_y = SIDE;
    options.scale_x = options.scale_y = scale;
    options.epsilon = epsilon;
    options.backend = SKF_BACKEND_CUDA;
    options.reduce = how.reduce;
    options.threads = 1;
    const skf_block block = {ROWS, CHANNELS, truth.uvw, truth.frequencies, NULL, NULL};
    return skf_plan_create(team, &options, &block, 1, plan);
}

/* Gives the plan's status, and where that is a success, the larger of the two errors. */
static skf_status run(skf_team *team, setting how, double *error)
{
    float image[PIXELS];
    float complex predicted[SAMPLES];
    skf_plan *plan;
    skf_status status = create(team, how, &plan);
    if (status.code == SKF_OK)
        status = skf_plan_image(plan, (const void *[]){truth.values}, image, NULL, SKF_EVERY_RANK);
    if (status.code == SKF_OK)
        status = skf_plan_predict(plan, truth.model, (void *[]){predicted}, 0);
    skf_plan_destroy(plan);
    SKF_TRY(status);

    double errors[2] = {0}, squares[2] = {0};
    for (int i = 0; i < PIXELS; i++) {
        errors[0] += pow(image[i] - truth.image[i], 2);
        squares[0] += pow(truth.image[i], 2);
    }
    for (int k = 0; k < SAMPLES; k++) {
        errors[1] += pow(cabs(predicted[k] - truth.predicted[k]), 2);
        squares[1] += pow(cabs(truth.predicted[k]), 2);
    }
    *error = sqrt(errors[0] / squares[0] + errors[1] / squares[1]);
    return skf_ok();
}

#define EXPECT(team, condition, ...)                                                                         \
    SKF_TRY(skf_team_agree(team, (condition) ? skf_ok() : skf_fail(SKF_ERROR_SYSTEM, __VA_ARGS__)))

static skf_status check_success(skf_team *team, setting how)
{
    const int ranks = skf_team_get_layout(team)->ranks;
    double error = INFINITY;
    device_reduces = 0;
    SKF_TRY(run(team, how, &error));
    EXPECT(team,
           error < epsilon && standin_live_objects() == 0 && (device_reduces > 0) == (how.aware && ranks > 1),
           "%d ranks, %d GPUs, mode %d: error %g, %d objects left, %d device pointers to MPI", ranks,
           how.gpus, how.reduce, error, standin_live_objects(), device_reduces);
    return skf_ok();
}

/* A failure to give something back does no harm, and one to allocate may be met with smaller loads. */
static bool may_pass_unnoticed(const char *function)
{
    static const char *const words[] = {"Destroy",    "Free",        "Unload",        "Pop",
                                        "cuMemAlloc", "cufftCreate", "cuEventCreate", "cuStreamSynchronize"};
    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++)
        if (strstr(function, words[i]))
            return true;
    return false;
}

static skf_status check_failure(skf_team *team, setting how, int victim, const char *function, int call)
{
    double error = INFINITY;
    standin_fail(skf_team_get_layout(team)->rank == victim ? function : NULL, call);
    const skf_status status = run(team, how, &error);
    bool happened = standin_has_failed();
    standin_fail(NULL, 0);

    skf_status victims = status;
    SKF_TRY(skf_team_broadcast(team, &victims, sizeof victims, victim));
    SKF_TRY(skf_team_broadcast(team, &happened, sizeof happened, victim));
    const bool alike = status.code == victims.code && strcmp(status.message, victims.message) == 0;
    const bool right =
        status.code != SKF_OK ? happened : error < epsilon && (!happened || may_pass_unnoticed(function));
    EXPECT(team, alike && right && standin_live_objects() == 0,
           "call %d of %s failed on rank %d: error %g, %d objects left, and '%.150s' beside '%.150s'", call,
           function, victim, error, standin_live_objects(), status.message, victims.message);
    return skf_ok();
}

/* Fails the first, a middle and the last call of each function whose name starts with `prefix`. */
static skf_status check_failures(skf_team *team, setting how, int victim, const char *prefix)
{
    struct {
        char function[NAME_BYTES];
        int calls;
    } seen[64] = {0};
    standin_fail(NULL, 0);
    SKF_TRY(check_success(team, how));
    int count = 0;
    for (const standin_tally *tally = standin_tallies(); tally->function; tally++)
        if (strncmp(tally->function, prefix, strlen(prefix)) == 0 && !strstr(tally->function, "Push")) {
            snprintf(seen[count].function, NAME_BYTES, "%s", tally->function);
            seen[count++].calls = tally->calls;
        }
    SKF_TRY(skf_team_broadcast(team, seen, sizeof seen, victim));
    EXPECT(team, seen[0].calls > 0, "no function that starts with %s was called", prefix);

    for (int f = 0; seen[f].calls > 0; f++)
        for (int call = 1, step = seen[f].calls > 2 ? (seen[f].calls - 1) / 2 : 1; call <= seen[f].calls;
             call += step)
            SKF_TRY(check_failure(team, how, victim, seen[f].function, call));
    return skf_ok();
}

/* Another program takes device memory after the plan has looked. Loads shrink until nothing fits. */
static skf_status check_shortage(skf_team *team)
{
    int successes = 0, most_uploads = 0, least_uploads = INT32_MAX;
    skf_status status = skf_ok();
    for (int64_t bytes = 256 << 10; status.code == SKF_OK; bytes = bytes * 7 / 8) {
        if (skf_team_get_layout(team)->rank == 0)
            set_number("STANDIN_BYTES", bytes);
        standin_fail(NULL, 0);
        status = check_success(team, (setting){2, SKF_REDUCE_FUSED, false});
        for (const standin_tally *t = standin_tallies(); status.code == SKF_OK && t->function; t++)
            if (strstr(t->function, "HtoD")) {
                most_uploads = t->calls > most_uploads ? t->calls : most_uploads;
                least_uploads = t->calls < least_uploads ? t->calls : least_uploads;
            }
        successes += status.code == SKF_OK;
    }
    unsetenv("STANDIN_BYTES");
    EXPECT(team, status.code == SKF_ERROR_MEMORY && strstr(status.message, "out of device memory for"),
           "a shortage ended in '%.400s'", status.message);
    EXPECT(team, successes > 1 && (skf_team_get_layout(team)->rank > 0 || most_uploads > least_uploads),
           "no shortage led to more loads");
    return skf_ok();
}

/* The values are twice what the model predicts, so its residual added to the negative of its Hessian is 0. */
static skf_status cancel_on_device(skf_plan *plan, CUdeviceptr memory, double *left)
{
    const int64_t image_bytes = PIXELS * sizeof(float);
    const skf_device_array model = {SKF_BACKEND_CUDA,
                                    .memory = (void *)memory}; /* NOLINT(performance-no-int-to-ptr) */
    const skf_device_array image = {model.backend, model.memory, image_bytes},
                           values = {model.backend, model.memory, 2 * image_bytes};
    float *behind = standin_memory(memory, 2 * image_bytes), hessian[PIXELS];
    memcpy(behind, truth.model, image_bytes);
    SKF_TRY(skf_plan_device_predict(plan, model, values, 0));
    SKF_TRY(skf_plan_device_predict(plan, model, values, SKF_ADD));
    SKF_TRY(skf_plan_device_hessian(plan, model, image, SKF_EVERY_RANK));
    SKF_TRY(skf_device_array_read(image, hessian, image_bytes));
    for (int i = 0; i < PIXELS; i++)
        behind[PIXELS + i] = -hessian[i];
    SKF_TRY(skf_plan_device_residual(plan, values, model, image, SKF_ADD | SKF_EVERY_RANK));
    double errors = 0, squares = 0;
    for (int i = 0; i < PIXELS; i++) {
        errors += pow(behind[PIXELS + i], 2);
        squares += pow(hessian[i], 2);
    }
    *left = sqrt(errors / squares);
    return skf_ok();
}

static skf_status check_device_arrays(skf_team *team)
{
    skf_plan *plan;
    CUcontext context;
    CUdeviceptr memory;
    double left = INFINITY;
    SKF_TRY(create(team, (setting){1, SKF_REDUCE_AUTO, false}, &plan));
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxPushCurrent(context);
    cuMemAlloc(&memory, 2 * sizeof truth.model + sizeof truth.values);
    const skf_status status = cancel_on_device(plan, memory, &left);
    skf_plan_destroy(plan);
    cuMemFree(memory);
    cuCtxPopCurrent(&context);
    EXPECT(team, left < 1e-5, "arrays on the device leave %g: '%.400s'", left, status.message);
    return skf_ok();
}

/* With its context gone, a rank can neither wait nor free. This leaves the stand-ins unfit for more. */
static skf_status check_lost_device(skf_team *team)
{
    float image[PIXELS];
    skf_plan *plan;
    SKF_TRY(create(team, (setting){4, SKF_REDUCE_NCCL, false}, &plan));
    if (skf_team_get_layout(team)->rank == 2)
        setenv("STANDIN_FAIL", "cuCtxPushCurrent", 1);
    const skf_status status = skf_plan_image(plan, (const void *[]){truth.values}, image, NULL, 0);
    skf_plan_destroy(plan);
    EXPECT(team, strstr(status.message, "stand-in GPU 2: cuCtxPushCurrent failed"),
           "a lost device gave '%.400s'", status.message);
    return skf_ok();
}

static skf_status check_team(skf_team *team)
{
    const int ranks = skf_team_get_layout(team)->ranks;
    SKF_TRY(skf_allreduce(team, truth.own_image, truth.image, PIXELS, SKF_DOUBLE, SKF_SUM));
    const setting settings[] = {{2, SKF_REDUCE_FUSED, false},
                                {2, SKF_REDUCE_LOCAL, false},
                                {2, SKF_REDUCE_RING, false},
                                {2, SKF_REDUCE_MPI, false},
                                {2, SKF_REDUCE_MPI, true}};
    for (size_t i = 0; i < sizeof settings / sizeof settings[0]; i++)
        SKF_TRY(check_success(team, settings[i]));
    for (int gpus = 1; gpus <= ranks; gpus++)
        SKF_TRY(check_success(team, (setting){gpus, SKF_REDUCE_NCCL, false}));
    SKF_TRY(check_device_arrays(team));

    if (ranks == 2) {
        SKF_TRY(check_failures(team, (setting){2, SKF_REDUCE_NCCL, false}, 1, ""));
        SKF_TRY(check_failures(team, (setting){2, SKF_REDUCE_MPI, true}, 0, "cuStream"));
        SKF_TRY(check_failures(team, (setting){1, SKF_REDUCE_RING, false}, 0, "cuMem"));
        SKF_TRY(check_failures(team, (setting){2, SKF_REDUCE_FUSED, false}, 1, "cuMemcpy"));
        SKF_TRY(check_shortage(team));
    }
    if (ranks == 3) { /* ranks 0 and 2 share a GPU, which rank 0 leads */
        SKF_TRY(check_failures(team, (setting){2, SKF_REDUCE_NCCL, false}, 0, "nccl"));
        SKF_TRY(check_failures(team, (setting){2, SKF_REDUCE_NCCL, false}, 2, "cuMemcpyDtoH"));
    }
    return ranks == 4 ? check_lost_device(team) : skf_ok();
}

static skf_status check_first_ranks(skf_team *world, int ranks)
{
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, skf_team_get_layout(world)->rank < ranks ? 0 : MPI_UNDEFINED, 0, &comm);
    if (comm == MPI_COMM_NULL)
        return skf_ok();
    skf_team *team = NULL;
    skf_status status = skf_team_create(comm, NULL, &team);
    if (status.code == SKF_OK)
        status = check_team(team);
    skf_team_destroy(team);
    MPI_Comm_free(&comm);
    return status;
}

int main(int argc, char **argv)
{
    int provided, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    make_truth(rank);
    skf_team *world = NULL;
    skf_status status = skf_team_create(MPI_COMM_WORLD, NULL, &world);
    for (int ranks = 1; status.code == SKF_OK && ranks <= skf_team_get_layout(world)->ranks; ranks++)
        status = skf_team_agree(world, check_first_ranks(world, ranks));
    if (status.code != SKF_OK && rank == 0)
        fprintf(stderr, "%s\n", status.message);
    skf_team_destroy(world);
    MPI_Finalize();
    return status.code != SKF_OK;
}
