#include "grid/kernels.h"

#include <stdlib.h>
#include <string.h>

extern const skf_kernels skf_none_single, skf_none_double, skf_avx2_single, skf_avx2_double,
    skf_avx512_single, skf_avx512_double, skf_neon_single, skf_neon_double;

typedef struct instruction_set {
    const skf_kernels *tables[2];
    bool runs;
} instruction_set;

const skf_kernels *skf_kernels_at(int index, skf_precision precision)
{
    const instruction_set sets[] = {
        {{&skf_none_single, &skf_none_double}, true},
#if defined(SKF_EMULATE_AVX512)
        {{&skf_avx512_single, &skf_avx512_double}, true},
#elif defined(__x86_64__)
        {{&skf_avx2_single, &skf_avx2_double},
         __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
        {{&skf_avx512_single, &skf_avx512_double},
         __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
             __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")},
#elif defined(__aarch64__)
        {{&skf_neon_single, &skf_neon_double}, true},
#endif
    };
    return index < SKF_COUNT_OF(sets) && sets[index].runs ? sets[index].tables[precision] : NULL;
}

/* Position in the order of vector widths, or -1. */
static int width_rank(const char *simd)
{
    static const char *const names[] = {"none", "neon", "avx2", "avx512"};
    int rank = SKF_COUNT_OF(names) - 1;
    while (rank >= 0 && strcmp(simd, names[rank]) != 0)
        rank--;
    return rank;
}

skf_status skf_pick_kernels(skf_precision precision, const skf_kernels **kernels)
{
    const char *cap = getenv("SKYFOLD_SIMD");
    const int widest = width_rank(cap && *cap ? cap : "avx512");
    if (widest < 0)
        return skf_fail(SKF_ERROR_ARGUMENT, "SKYFOLD_SIMD is '%s'; it may be none, avx2, avx512 or neon",
                        cap);
    const skf_kernels *table;
    for (int i = 0; (table = skf_kernels_at(i, precision)) && width_rank(table->simd) <= widest; i++)
        *kernels = table;
    return skf_ok();
}
