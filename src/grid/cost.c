#include "grid/cost.h"

/* FFTW's time per n log2 n, by the odd part of n, relative to a power of two. Other lengths are slower than
 * the next of these. */
static const struct {
    int odd;
    double cost;
} lengths[] = {{1, 1.0}, {3, 1.15}, {5, 1.05}, {7, 1.5}, {9, 1.4}, {15, 1.25}, {25, 1.35}, {45, 1.55}};

static double fft_cost(int length)
{
    const int odd = length >> __builtin_ctz((unsigned)length);
    int i = 0;
    while (i < SKF_COUNT_OF(lengths) - 1 && lengths[i].odd != odd)
        i++;
    return 0.13 * lengths[i].cost * length * log2(length);
}

int skf_cheapest_length(double least)
{
    int best = 0;
    double best_cost = INFINITY;
    for (int i = 0; i < SKF_COUNT_OF(lengths); i++) {
        int length = lengths[i].odd * SKF_TILE;
        while (length < least || length < 2 * SKF_TILE)
            length *= 2;
        const double cost = !best || length < 2 * best ? fft_cost(length) : INFINITY;
        if (cost < best_cost) {
            best = length;
            best_cost = cost;
        }
    }
    return best;
}

static double transform_on_cpu(const skf_fov *fov, const int cells[2], double rows)
{
    const double lines = (double)fov->pixels[SKF_U], pixels = lines * (double)fov->pixels[SKF_V];
    const double ffts = rows * fft_cost(cells[SKF_U]) + lines * fft_cost(cells[SKF_V]);
    const double transpose = 2.0 * rows * lines, screen = 0.7 * pixels;
    return skf_words(fov) * (ffts + transpose + screen);
}

static double bucket_on_cpu(const skf_fov *fov, const skf_gridding_method *method, double samples)
{
    const int support = method->uv.support;
    if (method->height) /* for each layer, a cache line to each cell of the kernel, and the slab's FFT */
        return method->w.support * skf_words(fov) / 8 * (0.37 * support * support * samples + 9e4);
    const double vectors = ceil(support * skf_words(fov) / 4); /* of 256 bits, in one row of the kernel */
    return 0.25 * vectors * (support + 1) * samples;
}

const skf_costs skf_cpu_costs = {transform_on_cpu, bucket_on_cpu, .touching = 2,   .tower = 3e4,
                                 .screens = 5e6,   .patch = 1000, .short_runs = 1, .trivial = 1e7};

/* A whole plane goes through memory about eight times, in a few launches. */
static double transform_on_gpu(const skf_fov *fov, const int cells[2], double rows)
{
    (void)rows;
    return 0.025 * skf_words(fov) * cells[SKF_U] * cells[SKF_V] + 3e4;
}

/* A kernel is cut into windows of 8 x 8 cells, of which one may be lost to alignment. */
static double bucket_on_gpu(const skf_fov *fov, const skf_gridding_method *method, double samples)
{
    const int across = method->uv.support / 8 + 1, planes = method->w.support;
    const double of_sample = across * across * (0.03 * ceil(planes / 8.0) + 0.012 * planes) * samples;
    return skf_words(fov) * (method->height ? of_sample + 330 * (planes + 1) : of_sample / planes);
}

const skf_costs skf_gpu_costs = {transform_on_gpu, bucket_on_gpu, .screens = 2e5, .trivial = 1e5};
