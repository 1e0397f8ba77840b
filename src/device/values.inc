/* Moves one run's values between the caller's block and a batch. batch.c includes this for each precision. */

/* A sample that is left out becomes 0, whatever it holds. With no `values`, each is 1. */
static void NAME(gather)(const stretch *part, const void *values)
{
    const skf_block block = *part->block;
    const REAL *in = values, fold = (REAL)part->fold;
    REAL *restrict out = part->packed;
    for (int64_t i = 0, sample = part->sample; i < part->count; i++, sample++) {
        const REAL weight = (REAL)skf_weight_of(&block, PRECISION, sample);
        const bool has_value = in && weight != 0;
        out[2 * i] = has_value ? weight * in[2 * sample] : weight;
        out[2 * i + 1] = has_value ? fold * weight * in[2 * sample + 1] : 0;
    }
}

static void NAME(scatter)(const stretch *part, void *values, const skf_values *how)
{
    const skf_block block = *part->block;
    const REAL *in = part->packed, fold = (REAL)part->fold;
    REAL *restrict out = values;
    for (int64_t i = 0, sample = part->sample; i < part->count; i++, sample++) {
        const double weight = skf_weight_of(&block, PRECISION, sample);
        if (weight == 0)
            continue;
        const REAL factor = (REAL)(how->weighted ? how->factor * weight : how->factor);
        out[2 * sample] += factor * in[2 * i];
        out[2 * sample + 1] += fold * factor * in[2 * i + 1];
    }
}

#undef REAL
#undef PRECISION
#undef NAME
