/* Measures what a GPU can do at best, and prints it as JSON.
 *
 *     gpu-ceilings cuda|opencl */
#include <math.h>
#include <string.h>
#include <time.h>

#include "gpu/device.h"

enum {
    BYTES = 256 << 20,
    THREADS = 1 << 21,
    CHAINS = 16, /* as in peak.cl */
    ROUNDS = 1024,
    REPEATS = 5,
};

extern const skf_gpu_program skf_gpu_program_peak;

typedef struct bench {
    skf_gpu *gpu;
    void *host;
    skf_gpu_array *first, *second;
    const skf_gpu_kernel *kernel;
} bench;

static void upload(const bench *b)
{
    skf_gpu_upload(b->gpu, SKF_GPU_COMPUTE, b->first, 0, b->host, BYTES);
}

static void copy(const bench *b)
{
    skf_gpu_copy(b->gpu, SKF_GPU_COMPUTE, b->second, 0, b->first, 0, BYTES);
}

static void multiply_add(const bench *b)
{
    const int32_t rounds = ROUNDS;
    skf_gpu_launch_each(b->gpu, SKF_GPU_COMPUTE, b->kernel, THREADS, SKF_GPU_ARGUMENTS(rounds, b->first));
}

static double least_seconds(const bench *b, void (*queue)(const bench *b))
{
    double least = INFINITY;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int i = 0; i < REPEATS; i++)
            queue(b);
        skf_gpu_wait(b->gpu, SKF_GPU_COMPUTE);
        clock_gettime(CLOCK_MONOTONIC, &end);
        least =
            fmin(least, (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec));
    }
    return least / REPEATS;
}

static skf_status measure(bench *b)
{
    b->host = skf_gpu_alloc_pinned(b->gpu, BYTES, "the benchmark");
    b->first = skf_gpu_alloc(b->gpu, BYTES, "the benchmark");
    b->second = skf_gpu_alloc(b->gpu, BYTES, "the benchmark");
    SKF_TRY(skf_gpu_status(b->gpu));
    memset(b->host, 0x3c, BYTES);

    const double uploads = BYTES / least_seconds(b, upload), copies = 2.0 * BYTES / least_seconds(b, copy);
    double flops[2];
    for (skf_precision precision = SKF_PRECISION_SINGLE; precision <= SKF_PRECISION_DOUBLE; precision++) {
        b->kernel = skf_gpu_kernel_find(b->gpu, &skf_gpu_program_peak, precision, "multiply_add");
        flops[precision] = 2.0 * THREADS * CHAINS * ROUNDS / least_seconds(b, multiply_add);
    }
    SKF_TRY(skf_gpu_status(b->gpu));
    printf("{\"device\": \"%s\", \"upload\": %.4g, \"memory\": %.4g, \"single\": %.4g, \"double\": %.4g}\n",
           skf_gpu_get_info(b->gpu)->name, uploads, copies, flops[0], flops[1]);
    return skf_ok();
}

int main(int argc, char **argv)
{
    bench b = {0};
    const bool opencl = argc > 1 && strcmp(argv[1], "opencl") == 0;
    skf_status status = skf_gpu_open(NULL, opencl ? SKF_BACKEND_OPENCL : SKF_BACKEND_CUDA, &b.gpu);
    if (status.code == SKF_OK)
        status = measure(&b);
    skf_gpu_close(b.gpu);
    if (status.code != SKF_OK)
        fprintf(stderr, "%s\n", status.message);
    return status.code != SKF_OK;
}
