/* Prints one core's peak in single-precision flops a second: independent multiply-adds on the widest vectors.
 */
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
typedef float vec __attribute__((vector_size(64)));
#elif defined(__AVX__)
typedef float vec __attribute__((vector_size(32)));
#else
typedef float vec __attribute__((vector_size(16)));
#endif

enum {
    CHAINS = 12, /* more than latency times ports */
    STEPS = 10000000,
    TRIES = 10,
};

int main(void)
{
    volatile float given = 0.5F, sink = 0;
    double best = 0;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        const vec factor = (vec){0} + given;
        vec sums[CHAINS];
        for (int i = 0; i < CHAINS; i++)
            sums[i] = factor * (float)i;
        const clock_t start = clock();
        for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 12
            for (int i = 0; i < CHAINS; i++)
                sums[i] = sums[i] * factor + factor;
        }
        const double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
        for (int i = 1; i < CHAINS; i++)
            sums[0] += sums[i];
        for (size_t lane = 0; lane < sizeof(vec) / sizeof(float); lane++)
            sink += sums[0][lane];
        const double flops = 2.0 * CHAINS * STEPS * sizeof(vec) / sizeof(float) / seconds;
        best = flops > best ? flops : best;
    }
    printf("%.4g\n", best);
    return !(sink > 0);
}
