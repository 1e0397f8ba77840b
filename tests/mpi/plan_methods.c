/* Seeded observations that are large enough for resampling and w-towers, against the direct sum. Rows come in
 * any order, with gaps in the band, uneven weights and up to most samples flagged. A source in a corner must
 * be predicted within epsilon in every sample, and the image must be the adjoint of that.
 * Arguments: the number of problems, the first seed, and optionally "cuda" or "opencl". */
#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <skyfold/plan.h>

#include "finalize.h"
#include "runtime/arrays.h"
#include "runtime/numbers.h"
#include "runtime/random.h"

enum {
    ANTENNAS = 40,
    STEPS = 6,
    ROWS = ANTENNAS * (ANTENNAS - 1) / 2 * STEPS,
    MOST_CHANNELS = 80,
    MOST_SAMPLES = ROWS * MOST_CHANNELS,
    MOST_SIDE = 640,
    PROBES = 5,
    SKIPPED = 77, /* the exit status on a machine without the back end */
};

/* Arrays of doubles that are not positions hold numbers of the problem's precision. */
typedef struct problem {
    skf_plan_options options;
    skf_random random;
    int seed;
    skf_backend backend;
    int64_t channels, pixels;
    double uvw[3 * ROWS], frequencies[MOST_CHANNELS], weights[MOST_SAMPLES];
    uint8_t mask[MOST_SAMPLES];
    bool has_weights, has_mask;
    double values[2 * MOST_SAMPLES], predicted[2 * MOST_SAMPLES];
    double model[MOST_SIDE * MOST_SIDE], image[MOST_SIDE * MOST_SIDE], psf[MOST_SIDE * MOST_SIDE];

    skf_team *team;
    skf_plan *plan;
    int looks_left;             /* until the one that interrupts */
    int64_t first, middle, end; /* this rank's rows, in two blocks */
} problem;

static double uniform(problem *p, double low, double high)
{
    return low + (high - low) * skf_random_uniform(&p->random);
}

static int pick(problem *p, int count)
{
    return (int)uniform(p, 0, count);
}

static double get(const problem *p, const double *array, int64_t index)
{
    return skf_real_at(array, index, p->options.precision);
}

static double complex value_at(const problem *p, const double *array, int64_t sample)
{
    return get(p, array, 2 * sample) + I * get(p, array, 2 * sample + 1);
}

static double weight_of(const problem *p, int64_t sample)
{
    return p->has_mask && !p->mask[sample] ? 0 : p->has_weights ? get(p, p->weights, sample) : 1;
}

static void pose_options(problem *p)
{
    skf_plan_options *o = &p->options;
    skf_plan_options_init(o);
    o->precision = pick(p, 2);
    o->epsilon = pow(10, -uniform(p, 2, o->precision == SKF_PRECISION_SINGLE ? 5.3 : 9));
    const int side =
        p->backend == SKF_BACKEND_CPU ? MOST_SIDE : MOST_SIDE / 5; /* a GPU takes towers sooner */
    o->pixels_x = side - pick(p, side / 3);
    o->pixels_y = side - pick(p, side / 3);
    const double field = pow(10, uniform(p, -1.7, -0.1));
    o->scale_x = field / (double)o->pixels_x;
    o->scale_y = field / (double)o->pixels_y * uniform(p, 0.6, 1);
    o->centre_x = pick(p, 2) ? 0 : uniform(p, -1, 1) * fmin(0.45 - field / 2, 3 * field);
    o->centre_y = pick(p, 2) ? 0 : uniform(p, -1, 1) * fmin(0.45 - field / 2, 3 * field);
    o->order = pick(p, 2);
    o->flip_u = pick(p, 2);
    o->flip_v = pick(p, 2);
    o->flip_w = pick(p, 2);
    o->divide_by_n = pick(p, 2);
    o->psf = pick(p, 2);
    o->backend = p->backend;
    o->threads = 1 + pick(p, 2);
    o->reduce = (skf_reduce_mode[]){SKF_REDUCE_AUTO,  SKF_REDUCE_RING,  SKF_REDUCE_ROUTE,
                                    SKF_REDUCE_LOCAL, SKF_REDUCE_FUSED, SKF_REDUCE_STRIPS}[p->seed % 6];
    if (p->backend != SKF_BACKEND_CPU && (o->reduce == SKF_REDUCE_ROUTE || o->reduce == SKF_REDUCE_STRIPS))
        o->reduce = SKF_REDUCE_FUSED;
    p->pixels = o->pixels_x * o->pixels_y;
}

/* An array with a core turns under the sky. A metre is a wavelength at the top of the band. */
static void pose_rows(problem *p)
{
    const double field = p->options.scale_x * (double)p->options.pixels_x;
    const double reach = uniform(p, 0.05, 0.3) / p->options.scale_x,
                 w_reach = uniform(p, 10, 80) / (field * field);
    double antennas[ANTENNAS][3];
    for (int i = 0; i < ANTENNAS; i++) {
        const double out = pow(uniform(p, 0, 1), 3);
        for (int axis = 0; axis < 3; axis++)
            antennas[i][axis] = out * uniform(p, -1, 1);
    }
    for (int row = 0, a = 0, b = 1; row < ROWS; row++) {
        const double angle = 0.1 * (row % STEPS), x = antennas[a][0] - antennas[b][0],
                     y = antennas[a][1] - antennas[b][1];
        const int other = pick(p, row + 1); /* Fisher and Yates's shuffle */
        double *uvw = p->uvw + 3 * other;
        memmove(p->uvw + 3 * row, uvw, 3 * sizeof *uvw);
        uvw[0] = reach * (x * cos(angle) + y * sin(angle));
        uvw[1] = reach * (y * cos(angle) - x * sin(angle));
        uvw[2] = w_reach * (x * sin(angle) + 0.7 * y + 0.2 * (antennas[a][2] - antennas[b][2]));
        if (row % STEPS == STEPS - 1 && ++b == ANTENNAS)
            b = ++a + 1;
    }
}

static void pose_samples(problem *p)
{
    const skf_precision precision = p->options.precision;
    p->channels = pick(p, 4) ? 16 + pick(p, 24) : 1 + pick(p, MOST_CHANNELS);
    const double band = pow(10, uniform(p, -2.5, -0.7)), gap = pick(p, 2) * uniform(p, 0, 0.5);
    const bool falls = pick(p, 2);
    for (int64_t j = 0; j < p->channels; j++)
        p->frequencies[falls ? j : p->channels - 1 - j] =
            SKF_LIGHT_SPEED * (1 - band * ((double)j / (double)p->channels + (3 * j > p->channels) * gap));
    p->has_weights = pick(p, 4);
    p->has_mask = pick(p, 2);
    const double flagged = (double[]){0, 0.1, 0.5, 0.9}[pick(p, 4)];
    for (int64_t k = 0; k < ROWS * p->channels; k++) {
        const bool is_hit = k / p->channels % 4 > 0;       /* the other rows keep all their channels */
        const bool is_tapered = k / p->channels % 16 == 1; /* down to the least normal number */
        const double taper = !is_tapered ? 1 : 100 * (precision == SKF_PRECISION_SINGLE ? FLT_MIN : DBL_MIN);
        p->mask[k] = !is_hit || uniform(p, 0, 1) >= flagged;
        skf_set_real(p->weights, k, is_hit && !pick(p, 8) ? 0 : taper * pow(10, uniform(p, -2, 1)),
                     precision);
        for (int part = 0; part < 2; part++)
            skf_set_real(p->values, 2 * k + part, weight_of(p, k) != 0 ? uniform(p, -1, 1) : NAN, precision);
    }
}

static int64_t pixel_at(const problem *p, int64_t i, int64_t j)
{
    return p->options.order == SKF_X_FASTEST ? j * p->options.pixels_x + i : i * p->options.pixels_y + j;
}

/* What the formula in plan.h multiplies a sample by at a pixel. */
static double complex fringe(const problem *p, int64_t sample, int64_t i, int64_t j)
{
    const skf_plan_options *o = &p->options;
    const int64_t right = i - o->pixels_x / 2, up = j - o->pixels_y / 2;
    const double x = o->centre_x + (double)right * o->scale_x, y = o->centre_y + (double)up * o->scale_y;
    const double *uvw = p->uvw + 3 * (sample / p->channels), r2 = x * x + y * y, n = sqrt(1 - r2);
    const double metres = (o->flip_u ? -x : x) * uvw[0] + (o->flip_v ? -y : y) * uvw[1] +
                          (o->flip_w ? -r2 : r2) / (1 + n) * uvw[2];
    return cexp(2 * M_PI * I * metres * p->frequencies[sample % p->channels] / SKF_LIGHT_SPEED) /
           (o->divide_by_n ? n : 1);
}

static skf_status expect(const problem *p, const char *what, double error, double bound)
{
    const skf_plan_info *info = skf_plan_get_info(p->plan);
    if (getenv("SKYFOLD_TEST_VERBOSE"))
        printf("seed %d precision %d epsilon %.1e slabs %d samples %.2f %s share %.3f\n", p->seed,
               p->options.precision, p->options.epsilon, info->tower_slabs,
               (double)info->samples / (double)(ROWS * p->channels), what, error / bound);
    return skf_team_agree(p->team, error <= bound
                                       ? skf_ok()
                                       : skf_fail(SKF_ERROR_SYSTEM, "seed %d: %s is off by %.2e, over %.2e",
                                                  p->seed, what, error, bound));
}

static void point_at(const problem *p, double *array, void *blocks[2])
{
    const int64_t row_bytes = 2 * p->channels * skf_real_bytes(p->options.precision);
    blocks[0] = (char *)array + p->first * row_bytes;
    blocks[1] = (char *)array + p->middle * row_bytes;
}

static skf_status predict(problem *p, unsigned flags)
{
    void *blocks[2];
    point_at(p, p->predicted, blocks);
    return skf_plan_predict(p->plan, p->model, blocks, flags);
}

static skf_status image(problem *p, double *values, double *psf)
{
    void *blocks[2];
    point_at(p, values, blocks);
    return skf_plan_image(p->plan, (const void *const *)blocks, p->image, psf, SKF_EVERY_RANK);
}

static skf_status predict_source(problem *p, int64_t i, int64_t j, unsigned flags)
{
    memset(p->model, 0, sizeof p->model);
    skf_set_real(p->model, pixel_at(p, i, j), 1, p->options.precision);
    return predict(p, flags);
}

static skf_status check_corner(problem *p)
{
    const int64_t i = pick(p, 2) * (p->options.pixels_x - 1), j = pick(p, 2) * (p->options.pixels_y - 1);
    SKF_TRY(predict_source(p, i, j, SKF_UNWEIGHTED));
    double worst = 0;
    for (int64_t k = p->first * p->channels; k < p->end * p->channels; k++) {
        const double complex wanted = conj(fringe(p, k, i, j));
        const double error =
            cabs(value_at(p, p->predicted, k) - (weight_of(p, k) != 0) * wanted) / cabs(wanted);
        worst = error <= worst ? worst : error;
    }
    return expect(p, "the worst sample of a source in the corner", worst, p->options.epsilon);
}

static double rms_of(const problem *p, const double *pixels)
{
    double squares = 0;
    for (int64_t i = 0; i < p->pixels; i++)
        squares += pow(get(p, pixels, i), 2);
    return sqrt(squares / (double)p->pixels);
}

static skf_status check_image(problem *p)
{
    SKF_TRY(image(p, p->values, NULL));
    double errors = 0;
    for (int probe = 0; probe < PROBES; probe++) {
        const int64_t i = probe ? pick(p, (int)p->options.pixels_x) : 0,
                      j = probe ? pick(p, (int)p->options.pixels_y) : 0;
        double sum = 0;
        for (int64_t k = p->first * p->channels; k < p->end * p->channels; k++)
            if (weight_of(p, k) != 0)
                sum += weight_of(p, k) * creal(value_at(p, p->values, k) * fringe(p, k, i, j));
        SKF_TRY(skf_allreduce(p->team, &sum, &sum, 1, SKF_DOUBLE, SKF_SUM));
        errors += pow(get(p, p->image, pixel_at(p, i, j)) - sum, 2);
    }
    return expect(p, "the image", sqrt(errors / PROBES) / rms_of(p, p->image), p->options.epsilon);
}

/* <image(v), m> against <v, predict(m)>, for a random m. The image is check_image()'s. Each product is a sum
 * of terms with random signs, so it is compared with the root of their number times their rms. */
static skf_status check_adjoint(problem *p)
{
    double of_image = 0, of_values = 0;
    for (int64_t i = 0; i < p->pixels; i++) {
        skf_set_real(p->model, i, uniform(p, -1, 1), p->options.precision);
        of_image += get(p, p->model, i) * get(p, p->image, i);
    }
    SKF_TRY(predict(p, 0));
    for (int64_t k = p->first * p->channels; k < p->end * p->channels; k++)
        if (weight_of(p, k) != 0)
            of_values += creal(value_at(p, p->values, k) * conj(value_at(p, p->predicted, k)));
    SKF_TRY(skf_allreduce(p->team, &of_values, &of_values, 1, SKF_DOUBLE, SKF_SUM));
    const double scale = sqrt((double)p->pixels) * rms_of(p, p->image) * rms_of(p, p->model);
    const double rounding = p->options.precision == SKF_PRECISION_SINGLE ? 1e-3 : 1e-10;
    return expect(p, "the adjoint", fabs(of_image - of_values) / scale, fmin(p->options.epsilon, rounding));
}

static double relative_difference(problem *p, double *pixels)
{
    for (int64_t pixel = 0; pixel < p->pixels; pixel++)
        skf_set_real(pixels, pixel, get(p, pixels, pixel) - get(p, p->image, pixel), p->options.precision);
    return rms_of(p, pixels) / rms_of(p, p->image);
}

/* A major cycle must give what its halves give, but for rounding. The model is check_adjoint()'s. */
static skf_status check_cycle(problem *p)
{
    const double bound =
        fmin(p->options.epsilon, p->options.precision == SKF_PRECISION_SINGLE ? 1e-3 : 1e-10);
    SKF_TRY(predict(p, SKF_UNWEIGHTED));
    SKF_TRY(image(p, p->predicted, NULL));
    SKF_TRY(skf_plan_hessian(p->plan, p->model, p->psf, SKF_EVERY_RANK));
    SKF_TRY(expect(p, "the Hessian", relative_difference(p, p->psf), bound));

    for (int64_t i = 0; i < p->pixels; i++) /* so that it is as bright as the values */
        skf_set_real(p->model, i, get(p, p->model, i) / sqrt((double)p->pixels), p->options.precision);
    void *blocks[2];
    point_at(p, p->values, blocks);
    SKF_TRY(skf_plan_residual(p->plan, (const void *const *)blocks, p->model, p->psf, SKF_EVERY_RANK));
    memcpy(p->predicted, p->values, sizeof p->values);
    SKF_TRY(predict(p, SKF_SUBTRACT | SKF_UNWEIGHTED));
    SKF_TRY(image(p, p->predicted, NULL));
    return expect(p, "the residual", relative_difference(p, p->psf), bound);
}

static bool is_interrupted(void *context)
{
    problem *p = context;
    return --p->looks_left == 0;
}

/* One yes, on one rank, stops the call. The checks that follow show that the plan works on. */
static skf_status check_interruption(problem *p)
{
    const int looks = 1 + pick(p, 40);
    p->looks_left = p->end == ROWS ? looks : 0;
    const skf_status status = skf_plan_hessian(p->plan, p->model, p->psf, SKF_EVERY_RANK);
    const bool is_right =
        p->end < ROWS || status.code == (p->looks_left > 0 ? SKF_OK : SKF_ERROR_INTERRUPTED);
    p->looks_left = 0;
    return skf_team_agree(p->team,
                          is_right ? skf_ok()
                                   : skf_fail(SKF_ERROR_SYSTEM, "seed %d: an interruption gave the code %d",
                                              p->seed, status.code));
}

/* The PSF is the image of a source at the centre pixel. */
static skf_status check_psf(problem *p)
{
    const int64_t i = p->options.pixels_x / 2, j = p->options.pixels_y / 2;
    for (int64_t k = p->first * p->channels; k < p->end * p->channels; k++) {
        const double complex source = conj(fringe(p, k, i, j));
        skf_set_real(p->predicted, 2 * k, creal(source) / cabs(source), p->options.precision);
        skf_set_real(p->predicted, 2 * k + 1, cimag(source) / cabs(source), p->options.precision);
    }
    SKF_TRY(image(p, p->predicted, p->psf));
    return expect(p, "the PSF", relative_difference(p, p->psf), p->options.epsilon);
}

static skf_block block_of(const problem *p, int64_t first, int64_t end)
{
    const char *weights =
        (const char *)p->weights + first * p->channels * skf_real_bytes(p->options.precision);
    return (skf_block){end - first,
                       p->channels,
                       p->uvw + 3 * first,
                       p->frequencies,
                       p->has_weights ? weights : NULL,
                       p->has_mask ? p->mask + first * p->channels : NULL};
}

/* Counts the problems that used towers, and those that resampling took a third off. */
static skf_status check_seed(problem *p, int used[2])
{
    const skf_team_layout *layout = skf_team_get_layout(p->team);
    p->random = (skf_random){(uint64_t)p->seed};
    pose_options(p);
    pose_rows(p);
    pose_samples(p);
    p->first = skf_part_start(ROWS, layout->ranks, layout->rank);
    p->end = skf_part_start(ROWS, layout->ranks, layout->rank + 1);
    p->middle = p->first + (p->end - p->first) / 3;
    const skf_block blocks[] = {block_of(p, p->first, p->middle), block_of(p, p->middle, p->end)};
    skf_context *context;
    const skf_context_options options = {sizeof options, p->options.threads, .observer = {.context = p},
                                         is_interrupted};
    p->options.threads = 0;
    SKF_TRY(skf_context_create(p->team, &options, &context));
    SKF_TRY(skf_plan_create_in(context, &p->options, blocks, 2, &p->plan));
    used[0] += skf_plan_get_info(p->plan)->tower_slabs > 0;
    used[1] += 3 * skf_plan_get_info(p->plan)->samples < 2 * ROWS * p->channels;

    skf_status (*const checks[])(problem *) = {check_corner,       check_image, check_adjoint,
                                               check_interruption, check_cycle, check_psf};
    skf_status status = skf_ok();
    for (int i = 0; i < SKF_COUNT_OF(checks) - !p->options.psf && status.code == SKF_OK; i++)
        status = checks[i](p);
    skf_plan_destroy(p->plan);
    skf_context_destroy(context);
    return status;
}

int main(int argc, char **argv)
{
    static problem p;
    int provided, used[2] = {0};
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    const int count = argc > 1 ? atoi(argv[1]) : 10, first = argc > 2 ? atoi(argv[2]) : 0;
    p.backend = SKF_BACKEND_CPU;
    if (argc > 3)
        p.backend = strcmp(argv[3], "cuda") == 0 ? SKF_BACKEND_CUDA : SKF_BACKEND_OPENCL;
    skf_status status = skf_team_create(MPI_COMM_WORLD, NULL, &p.team);
    for (p.seed = first; p.seed < first + count && status.code == SKF_OK; p.seed++)
        status = check_seed(&p, used);
    if (status.code == SKF_OK && 4 * skf_min(used[0], used[1]) < count)
        status = skf_fail(SKF_ERROR_SYSTEM, "of %d problems, only %d used towers and %d resampling", count,
                          used[0], used[1]);
    if (status.code != SKF_OK)
        fprintf(stderr, "%s\n", status.message);
    skf_team_destroy(p.team);
    finalize_quietly();
    return status.code == SKF_ERROR_UNAVAILABLE ? SKIPPED : status.code != SKF_OK;
}
