/* The scalars of the kernel in sum.cl. */
#ifndef SKF_GPU_KERNELS_SUM_H
#define SKF_GPU_KERNELS_SUM_H

/* In elements. */
typedef struct skf_sum_scalars {
    int64_t count, sum_start, term_start;
} skf_sum_scalars;

#endif
