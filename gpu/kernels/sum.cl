/* Adds part of one array to part of another. */
#include "gpu/kernels/dialect.h"
#include "gpu/kernels/sum.h"

KERNEL(add_array, 256, skf_sum_scalars)(const skf_sum_scalars part, GLOBAL real *sum, GLOBAL const real *term)
{
    const int64_t i = global_index();
    if (i < part.count)
        sum[part.sum_start + i] += term[part.term_start + i];
}
