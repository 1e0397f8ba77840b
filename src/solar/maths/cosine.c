#include "solar/maths/cosine.h"

#include <fftw3.h>
#include <math.h>

#include "solar/maths/fourier.h"

typedef struct skf_cosine_plans {
    fftwf_plan forward, inverse;
} skf_cosine_plans;

static void destroy_plans(void *array)
{
    const skf_cosine_plans *plans = array;
    if (plans->forward)
        fftwf_destroy_plan(plans->forward);
    if (plans->inverse)
        fftwf_destroy_plan(plans->inverse);
}

skf_status skf_cosine_init(skf_cosine *cosine, skf_arena *arena, int width, int height)
{
    skf_fourier_guard_planner();
    skf_cosine_plans *plans = skf_arena_take(arena, 1, sizeof *plans, destroy_plans);
    *cosine = (skf_cosine){width, height, plans};
    float *values = fftwf_alloc_real((size_t)width * height);
    if (plans && values) {
        const int axes = height > 1 ? 2 : 1, shape[] = {height, width};
        const fftwf_r2r_kind forward[] = {FFTW_REDFT10, FFTW_REDFT10},
                             inverse[] = {FFTW_REDFT01, FFTW_REDFT01};
        plans->forward = fftwf_plan_r2r(axes, shape + 2 - axes, values, values, forward, FFTW_ESTIMATE);
        plans->inverse = fftwf_plan_r2r(axes, shape + 2 - axes, values, values, inverse, FFTW_ESTIMATE);
    }
    fftwf_free(values);
    if (!plans || !plans->forward || !plans->inverse)
        return skf_fail(SKF_ERROR_MEMORY, "cannot plan a cosine transform of %d x %d pixels", width, height);
    return skf_ok();
}

void skf_cosine_forward(const skf_cosine *cosine, float *values)
{
    fftwf_execute_r2r(cosine->plans->forward, values, values);
}

void skf_cosine_inverse(const skf_cosine *cosine, float *values)
{
    const int64_t count = (int64_t)cosine->width * cosine->height;
    const float scale = 1 / (float)((cosine->height > 1 ? 4 : 2) * count);
    for (int64_t i = 0; i < count; i++)
        values[i] *= scale;
    fftwf_execute_r2r(cosine->plans->inverse, values, values);
}

void skf_fill_from_neighbours(float *values, int64_t count, int64_t stride)
{
    for (int64_t i = 1; i < count; i++)
        if (isnan(values[i * stride]))
            values[i * stride] = values[(i - 1) * stride];
    for (int64_t i = count - 2; i >= 0; i--)
        if (isnan(values[i * stride]))
            values[i * stride] = values[(i + 1) * stride];
}
