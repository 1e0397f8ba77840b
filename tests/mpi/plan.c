/* Seeded problems through the public plan, on any number of ranks: against a direct sum, against the adjoint,
 * and against one rank alone. Arguments: the number of problems, the first seed, and optionally "cuda" or
 * "opencl" and then "tight", which leaves each plan the least device memory that it takes. */
#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <skyfold/plan.h>

#include "finalize.h"

enum {
    SKIPPED = 77, /* the exit status on a machine without the back end */
    BLOCKS = 3,
    MOST_ROWS = 40,
    MOST_CHANNELS = 12,
    MOST_SAMPLES = MOST_ROWS * MOST_CHANNELS,
    MOST_SIDE = 70,
    MOST_PIXELS = MOST_SIDE * MOST_SIDE,
    PROBES = 150, /* pixels or samples that stand for all in the direct sum */
};

/* Arrays named `stored` hold numbers of the problem's precision. */
typedef struct problem {
    skf_plan_options options;
    skf_block blocks[BLOCKS];
    double uvw[BLOCKS][3 * MOST_ROWS], frequencies[BLOCKS][MOST_CHANNELS];
    double stored_weights[BLOCKS][MOST_SAMPLES], stored_values[BLOCKS][2 * MOST_SAMPLES],
        stored_model[MOST_PIXELS];
    uint8_t mask[BLOCKS][MOST_SAMPLES];
    int64_t pixels;
    uint64_t seed, random;
} problem;

typedef struct results {
    double image[MOST_PIXELS], psf[MOST_PIXELS], values[BLOCKS][2 * MOST_SAMPLES];
    skf_plan_info info;
} results;

static skf_backend backend = SKF_BACKEND_CPU;
static bool tight;

static double uniform(problem *p, double low, double high)
{
    p->random = p->random * 6364136223846793005U + 1442695040888963407U;
    return low + (high - low) * (double)(p->random >> 11) * 0x1p-53;
}

static int pick(problem *p, int count)
{
    return (int)uniform(p, 0, count);
}

static size_t real_size(const problem *p)
{
    return p->options.precision == SKF_PRECISION_SINGLE ? sizeof(float) : sizeof(double);
}

static void put(const problem *p, void *array, int64_t index, double value)
{
    const float single = (float)value;
    memcpy((char *)array + index * real_size(p),
           real_size(p) == sizeof single ? (const void *)&single : &value, real_size(p));
}

static double get(const problem *p, const void *array, int64_t index)
{
    float single = 0;
    double value = 0;
    memcpy(real_size(p) == sizeof single ? (void *)&single : &value,
           (const char *)array + index * real_size(p), real_size(p));
    return single + value;
}

static double weight_of(const problem *p, int b, int64_t sample)
{
    const skf_block *block = &p->blocks[b];
    return block->mask && !block->mask[sample] ? 0 : block->weights ? get(p, block->weights, sample) : 1;
}

static void pose_options(problem *p)
{
    skf_plan_options *o = &p->options;
    skf_plan_options_init(o);
    o->precision = pick(p, 2);
    o->epsilon = pow(10, -uniform(p, 1.5, o->precision == SKF_PRECISION_SINGLE ? 5.5 : 11));
    o->pixels_x = 8 + pick(p, MOST_SIDE - 7);
    o->pixels_y = 8 + pick(p, MOST_SIDE - 7);
    const double field = pick(p, 6) ? pow(10, uniform(p, -3, -0.3)) : 1.7; /* the last reaches the horizon */
    o->scale_x = field / (double)o->pixels_x;
    o->scale_y = field / (double)o->pixels_y * uniform(p, 0.7, 1);
    o->centre_x = pick(p, 3) ? 0 : uniform(p, -0.2, 0.2) * fmin(1, 4 * field);
    o->centre_y = pick(p, 3) ? 0 : uniform(p, -0.2, 0.2) * fmin(1, 4 * field);
    o->order = pick(p, 2);
    o->flip_u = pick(p, 2);
    o->flip_v = pick(p, 2);
    o->flip_w = pick(p, 2);
    o->ignore_w = !pick(p, 8);
    o->divide_by_n = field < 1 && pick(p, 2);
    o->psf = pick(p, 2);
    o->backend = backend;
    o->threads = 1 + pick(p, 3);
    p->pixels = o->pixels_x * o->pixels_y;
}

static void pose(problem *p, uint64_t seed)
{
    memset(p, 0, sizeof *p);
    p->seed = seed;
    p->random = seed * 0x9E3779B97F4A7C15U;
    pose_options(p);
    const double reach =
        (pick(p, 4) ? uniform(p, 0.05, 0.5) : 2) / p->options.scale_x; /* beyond 0.5 they wrap */
    const double w_reach =
        pick(p, 6) ? fmin(reach, 8 / pow(p->options.scale_x * (double)p->options.pixels_x, 2)) : 0;
    for (int b = 0; b < BLOCKS; b++) {
        skf_block *block = &p->blocks[b];
        *block = (skf_block){.uvw = p->uvw[b], .frequencies = p->frequencies[b]};
        block->rows = b ? pick(p, MOST_ROWS + 1) : MOST_ROWS;
        block->channels = 1 + pick(p, MOST_CHANNELS);
        block->weights = pick(p, 3) ? p->stored_weights[b] : NULL;
        block->mask = pick(p, 3) ? NULL : p->mask[b];
        for (int channel = 0; channel < block->channels; channel++)
            p->frequencies[b][channel] = 299792458 * uniform(p, 0.8, 1);
        for (int i = 0; i < 3 * block->rows; i++)
            p->uvw[b][i] = uniform(p, -1, 1) * (i % 3 == 2 ? w_reach : reach);
        for (int i = 0; i < block->rows * block->channels; i++) {
            p->mask[b][i] = pick(p, 5) > 0;
            put(p, p->stored_weights[b], i, pick(p, 8) ? uniform(p, 0.1, 3) : 0);
            for (int part = 0; part < 2; part++)
                put(p, p->stored_values[b], 2 * i + part, weight_of(p, b, i) != 0 ? uniform(p, -1, 1) : NAN);
        }
    }
    for (int i = 0; i < p->pixels; i++)
        put(p, p->stored_model, i, uniform(p, -1, 1));
}

/* What the formula in plan.h multiplies a sample by at a pixel. */
static double complex fringe(const problem *p, int b, int64_t sample, int64_t pixel)
{
    const skf_plan_options *o = &p->options;
    const int64_t i =
        (o->order == SKF_X_FASTEST ? pixel % o->pixels_x : pixel / o->pixels_y) - o->pixels_x / 2;
    const int64_t j =
        (o->order == SKF_X_FASTEST ? pixel / o->pixels_x : pixel % o->pixels_y) - o->pixels_y / 2;
    const double x = o->centre_x + (double)i * o->scale_x, y = o->centre_y + (double)j * o->scale_y;
    const double r2 = o->ignore_w ? 0 : x * x + y * y;
    if (r2 >= 1)
        return 0;
    const double *uvw = p->uvw[b] + 3 * (sample / p->blocks[b].channels), n = sqrt(1 - r2);
    const double metres = (o->flip_u ? -x : x) * uvw[0] + (o->flip_v ? -y : y) * uvw[1] +
                          (o->flip_w ? -r2 : r2) / (1 + n) * uvw[2];
    return cexp(2 * M_PI * I * metres * p->frequencies[b][sample % p->blocks[b].channels] / 299792458) /
           (o->divide_by_n ? n : 1);
}

static double complex value_of(const problem *p, const double *values, int64_t sample)
{
    return get(p, values, 2 * sample) + I * get(p, values, 2 * sample + 1);
}

static double image_error(problem *p, const double *image, bool psf)
{
    const skf_plan_options *o = &p->options;
    const int64_t centre = o->order == SKF_X_FASTEST ? o->pixels_y / 2 * o->pixels_x + o->pixels_x / 2
                                                     : o->pixels_x / 2 * o->pixels_y + o->pixels_y / 2;
    double errors = 0, squares = 0;
    for (int probe = 0; probe < PROBES; probe++) {
        const int pixel = pick(p, (int)p->pixels);
        double sum = 0;
        for (int b = 0; b < BLOCKS; b++)
            for (int k = 0; k < p->blocks[b].rows * p->blocks[b].channels; k++) {
                const double complex source = psf ? conj(fringe(p, b, k, centre)) : 1;
                const double complex value =
                    psf ? source / cabs(source) : value_of(p, p->stored_values[b], k);
                sum +=
                    weight_of(p, b, k) != 0 ? weight_of(p, b, k) * creal(value * fringe(p, b, k, pixel)) : 0;
            }
        errors += pow(get(p, image, pixel) - sum, 2) / PROBES;
    }
    for (int pixel = 0; pixel < p->pixels; pixel++)
        squares += pow(get(p, image, pixel), 2) / (double)p->pixels;
    return sqrt(errors / squares);
}

static double prediction_error(problem *p, const results *r)
{
    double errors = 0, squares = 0;
    for (int probe = 0; probe < PROBES / 3; probe++) {
        const int k = pick(p, (int)(p->blocks[0].rows * p->blocks[0].channels));
        double complex sum = 0;
        for (int pixel = 0; pixel < p->pixels; pixel++)
            sum += weight_of(p, 0, k) * get(p, p->stored_model, pixel) * conj(fringe(p, 0, k, pixel));
        errors += pow(cabs(value_of(p, r->values[0], k) - sum), 2);
        squares += pow(cabs(sum), 2);
    }
    return sqrt(errors / squares);
}

/* |<image(v), m> - <v, predict(m)>| over the product of the norms. */
static double adjoint_error(const problem *p, const results *r)
{
    double difference = 0, image_squares = 0, model_squares = 0;
    for (int i = 0; i < p->pixels; i++) {
        difference += get(p, r->image, i) * get(p, p->stored_model, i);
        image_squares += pow(get(p, r->image, i), 2);
        model_squares += pow(get(p, p->stored_model, i), 2);
    }
    for (int b = 0; b < BLOCKS; b++)
        for (int k = 0; k < p->blocks[b].rows * p->blocks[b].channels; k++)
            if (weight_of(p, b, k) != 0)
                difference -= creal(value_of(p, p->stored_values[b], k) * conj(value_of(p, r->values[b], k)));
    return fabs(difference) / sqrt(image_squares * model_squares);
}

static double distance(const problem *p, const void *a, const void *b, int64_t count)
{
    double errors = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        errors += pow(get(p, a, i) - get(p, b, i), 2);
        squares += pow(get(p, b, i), 2);
    }
    return sqrt(errors / squares);
}

/* A plan that lacks device memory says how much it needs, once it has enough to find that out. */
static skf_status create_plan(skf_team *team, const problem *p, const skf_block *blocks, skf_plan **plan)
{
    for (long kibibytes = 4;;) {
        char cap[32];
        snprintf(cap, sizeof cap, "%ldK", kibibytes);
        if (tight)
            setenv("SKYFOLD_GPU_MEMORY", cap, 1);
        const skf_status status = skf_plan_create(team, &p->options, blocks, BLOCKS, plan);
        if (!tight || status.code != SKF_ERROR_MEMORY || kibibytes > 1 << 20)
            return status;
        const char *need = strstr(status.message, "needs ");
        kibibytes = need ? atol(need + strlen("needs ")) : 2 * kibibytes;
    }
}

/* Runs both ways on this rank's share of the rows; in teams of three or more, rank 1 has none. The prediction
 * comes between two images, and is subtracted and added again, so that a plan is seen to be reusable. */
static skf_status run(const problem *p, skf_team *team, results *r)
{
    const int ranks = team ? skf_team_get_layout(team)->ranks : 1,
              rank = team ? skf_team_get_layout(team)->rank : 0;
    const int idle = ranks > 2, part = rank - (idle && rank > 1), next = part + !(idle && rank == 1);
    skf_block blocks[BLOCKS];
    const void *in[BLOCKS];
    void *out[BLOCKS];
    for (int b = 0; b < BLOCKS; b++) {
        const skf_block *whole = &p->blocks[b];
        const int64_t row = whole->rows * part / (ranks - idle), first = row * whole->channels;
        blocks[b] = (skf_block){whole->rows * next / (ranks - idle) - row,
                                whole->channels,
                                whole->uvw + 3 * row,
                                whole->frequencies,
                                whole->weights ? (const char *)whole->weights + first * real_size(p) : NULL,
                                whole->mask ? whole->mask + first : NULL};
        in[b] = (const char *)p->stored_values[b] + 2 * first * real_size(p);
        out[b] = (char *)r->values[b] + 2 * first * real_size(p);
    }
    memset(r, 0, sizeof *r);
    skf_plan *plan;
    SKF_TRY(create_plan(team, p, blocks, &plan));
    skf_status status = skf_plan_image(plan, in, r->image, NULL, 0);
    for (unsigned i = 0; i < 3 && status.code == SKF_OK; i++)
        status = skf_plan_predict(plan, p->stored_model, out, (unsigned[]){0, SKF_SUBTRACT, SKF_ADD}[i]);
    if (status.code == SKF_OK)
        status = skf_plan_image(plan, in, r->image, p->options.psf ? r->psf : NULL, SKF_EVERY_RANK);
    r->info = *skf_plan_get_info(plan);
    skf_plan_destroy(plan);
    if (team && status.code == SKF_OK)
        status = skf_allreduce(team, r->values, r->values, sizeof r->values / real_size(p),
                               real_size(p) == sizeof(float) ? SKF_FLOAT : SKF_DOUBLE, SKF_SUM);
    return status;
}

static skf_status expect(const problem *p, const char *what, double error, double bound)
{
    if (getenv("SKYFOLD_TEST_VERBOSE"))
        printf("seed %d precision %d epsilon %.1e %s %.1e share %.3f\n", (int)p->seed, p->options.precision,
               p->options.epsilon, what, error, error / bound);
    if (error <= bound)
        return skf_ok();
    return skf_fail(SKF_ERROR_SYSTEM, "seed %d, reduce mode %d: %s is off by %.2e, over %.2e", (int)p->seed,
                    p->options.reduce, what, error, bound);
}

/* Rounding is amplified by the grid correction, which the plan keeps within half of epsilon. */
static double rounding(const problem *p)
{
    return fmin(p->options.epsilon, real_size(p) == sizeof(float) ? 1e-4 : 1e-9);
}

static skf_status check_accuracy(problem *p, const results *r)
{
    SKF_TRY(expect(p, "the image", image_error(p, r->image, false), p->options.epsilon));
    if (p->options.psf)
        SKF_TRY(expect(p, "the PSF", image_error(p, r->psf, true), p->options.epsilon));
    SKF_TRY(expect(p, "the prediction", prediction_error(p, r), p->options.epsilon));
    return expect(p, "the adjoint", adjoint_error(p, r), rounding(p) / 10);
}

static skf_status check_alike(const problem *p, const results *r, const results *alone)
{
    SKF_TRY(expect(p, "the team's image", distance(p, r->image, alone->image, p->pixels), rounding(p)));
    if (p->options.psf)
        SKF_TRY(expect(p, "the team's PSF", distance(p, r->psf, alone->psf, p->pixels), rounding(p)));
    return expect(p, "the team's prediction",
                  distance(p, r->values, alone->values, sizeof r->values / real_size(p)), rounding(p));
}

static skf_status check_seed(skf_team *team, uint64_t seed)
{
    static problem p;
    static results alone, together;
    const skf_team_layout *layout = skf_team_get_layout(team);
    const skf_reduce_mode special[] = {[SKF_BACKEND_CPU] = SKF_REDUCE_ROUTE,
                                       [SKF_BACKEND_CUDA] = SKF_REDUCE_NCCL,
                                       [SKF_BACKEND_OPENCL] = SKF_REDUCE_RING};
    const skf_reduce_mode modes[] = {SKF_REDUCE_MPI,  SKF_REDUCE_RING,  SKF_REDUCE_FUSED, special[backend],
                                     SKF_REDUCE_AUTO, SKF_REDUCE_LOCAL, SKF_REDUCE_STRIPS};
    const int mode_count = backend == SKF_BACKEND_CPU ? 7 : 6;
    pose(&p, seed);
    SKF_TRY(skf_team_agree(team, run(&p, NULL, &alone)));
    SKF_TRY(skf_team_agree(team, (int)seed % layout->ranks == layout->rank ? check_accuracy(&p, &alone)
                                                                           : skf_ok()));
    p.options.reduce = modes[seed % mode_count];
    p.options.threads = 1 + (int)(seed / mode_count % 2);
    SKF_TRY(run(&p, team, &together));
    const bool has_turn = (int)(seed + 1) % layout->ranks == layout->rank;
    SKF_TRY(skf_team_agree(team, has_turn ? check_accuracy(&p, &together) : skf_ok()));
    return skf_team_agree(team, check_alike(&p, &together, &alone));
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    const int count = argc > 1 ? atoi(argv[1]) : 10, first = argc > 2 ? atoi(argv[2]) : 0;
    if (argc > 3)
        backend = strcmp(argv[3], "cuda") == 0 ? SKF_BACKEND_CUDA : SKF_BACKEND_OPENCL;
    tight = argc > 4;
    skf_team *team = NULL;
    skf_status status = skf_team_create(MPI_COMM_WORLD, NULL, &team);
    for (int seed = first; seed < first + count && status.code == SKF_OK; seed++)
        status = check_seed(team, seed);
    if (status.code != SKF_OK)
        fprintf(stderr, "%s\n", status.message);
    skf_team_destroy(team);
    finalize_quietly();
    return status.code == SKF_ERROR_UNAVAILABLE ? SKIPPED : status.code != SKF_OK;
}
