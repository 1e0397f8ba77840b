#include "weight/weight.h"

#include "base/memory.h"

skf_status skf_briggs_rule(skf_density *density, double robustness, double taper, skf_weight_rule *rule)
{
    double mean;
    SKF_TRY(skf_density_mean(density, &mean));
    const double s = 5 * pow(10, -robustness);
    *rule = (skf_weight_rule){density, 1, mean > 0 ? s * s / mean : 0, taper};
    return skf_ok();
}

/* A sample in a cell where nothing was counted has no uniform weight. */
static void divide_by_density(const skf_weight_rule *rule, skf_strip *strip)
{
    double densities[SKF_STRIP];
    skf_density_look_up(rule->density, strip, densities);
    const double offset = rule->offset, slope = rule->slope;
    for (int i = 0; i < strip->count; i++) {
        const double divisor = offset + slope * densities[i];
        strip->weights[i] /= divisor + (divisor == 0 ? INFINITY : 0);
    }
}

static void apply_taper(double fwhm, skf_strip *strip)
{
    const double rate = -M_PI * M_PI * fwhm * fwhm / (4 * M_LN2);
    for (int i = 0; i < strip->count; i++)
        strip->weights[i] *= exp(rate * (strip->u[i] * strip->u[i] + strip->v[i] * strip->v[i]));
}

typedef struct weighing {
    const skf_weight_rule *rule;
    const skf_block *blocks;
    void *const *weights;
    skf_precision precision;
    double *sums; /* of each block, so that the total does not depend on the threads */
} weighing;

static void weigh_block(void *context, int64_t index, int thread)
{
    (void)thread;
    const weighing *work = context;
    const skf_weight_rule *rule = work->rule;
    const skf_block *block = &work->blocks[index];
    skf_strip strip;
    double sum = 0;
    for (int64_t first = 0; first < block->rows * block->channels; first += SKF_STRIP) {
        skf_strip_load(&strip, block, work->precision, first);
        if (rule->density || rule->taper > 0) {
            skf_strip_locate(&strip, block);
            if (rule->density)
                divide_by_density(rule, &strip);
            if (rule->taper > 0)
                apply_taper(rule->taper, &strip);
            skf_strip_store(&strip, work->precision, work->weights[index]);
        }
        sum += skf_strip_sum(&strip);
    }
    work->sums[index] = sum;
}

skf_status skf_weigh(const skf_weight_rule *rule, skf_pool *pool, const skf_block *blocks,
                     void *const *weights, int64_t count, skf_precision precision, double *sum)
{
    double *sums = skf_alloc(count, sizeof *sums);
    if (!sums)
        return skf_no_memory("summing weights");
    skf_pool_for(pool, count, weigh_block, &(weighing){rule, blocks, weights, precision, sums});
    for (int64_t index = 0; index < count; index++)
        *sum += sums[index];
    skf_free(sums);
    return skf_ok();
}
