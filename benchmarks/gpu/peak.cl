/* As many multiply-adds as a GPU can do. */
#include "gpu/kernels/dialect.h"

#define CHAINS 16

/* Each thread does CHAINS times `rounds` of them. */
KERNEL(multiply_add, 256, int32_t)(const int32_t rounds, GLOBAL real *result)
{
    const real factor = (real)1 / (2 + thread_index());
    real chains[CHAINS], sum = 0;
    UNROLL
    for (int c = 0; c < CHAINS; c++)
        chains[c] = c;
    for (int round = 0; round < rounds; round += 16) {
        UNROLL
        for (int c = 0; c < 16 * CHAINS; c++)
            chains[c % CHAINS] = chains[c % CHAINS] * factor + factor;
    }
    UNROLL
    for (int c = 0; c < CHAINS; c++)
        sum += chains[c];
    result[global_index()] = sum;
}
