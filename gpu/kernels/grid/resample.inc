/* Between a row's channels and the fewer that stand for them, as in src/grid/resample.h. A group takes a kept
 * row. */

#define ROW_THREADS 32

/* Where the next group of channels starts, on both sides. */
typedef struct row_cursor {
    int given, given_frequency;
    int kept, kept_frequency;
    int skeleton, end_skeleton;
    double delay; /* of the row's fringe at the centre pixel */
} row_cursor;

FUNCTION double centre_delay(const skf_gpu_sample_scalars g, const baseline b)
{
    return b.fold * delay_at(g, b, g.centre_depth);
}

FUNCTION row_cursor start_row(const skf_gpu_sample_scalars g, LOAD_ARRAYS, int row)
{
    (void)frequencies, (void)weights;
    GLOBAL const skf_gpu_block *kept = blocks + g.given_blocks;
    kept += find_block(&kept->first_row, g.blocks - g.given_blocks, row);
    GLOBAL const skf_gpu_block *given = blocks + kept->given;
    const row_cursor at = {given->first_sample + (sources[row] - given->first_row) * given->channels,
                           given->first_frequency,
                           kept->first_sample - g.given_samples + (row - kept->first_row) * kept->channels,
                           kept->first_frequency,
                           kept->first_skeleton,
                           kept->first_skeleton + kept->skeletons,
                           centre_delay(g, find_baseline(g, uvw, sources[row]))};
    return at;
}

FUNCTION row_cursor step_along(row_cursor at, const skf_gpu_skeleton skeleton)
{
    at.given += skeleton.channels;
    at.given_frequency += skeleton.channels;
    at.kept += skeleton.kept;
    at.kept_frequency += skeleton.kept;
    at.skeleton++;
    return at;
}

FUNCTION real2 turned(real2 value, double delay, double hz)
{
    return delay == 0 ? value : complex_product(value, phasor_of(delay * hz));
}

/* Each element of a matrix stands twice. */
FUNCTION real2 times_column(LOCAL const real2 *line, int count, GLOBAL const real *matrix, int pitch,
                            int column)
{
    real2 sum = make_real2(0, 0);
    for (int i = 0; i < count; i++)
        sum = plus_scaled(sum, matrix[i * pitch + 2 * column], line[i]);
    return sum;
}

KERNEL(resample_rows, ROW_THREADS, skf_gpu_sample_scalars)
(const skf_gpu_sample_scalars g, LOAD_ARRAYS, GLOBAL const uint8_t *mask,
 GLOBAL const skf_gpu_skeleton *skeletons, GLOBAL const real *matrices, GLOBAL const real2 *values,
 GLOBAL real2 *kept)
{
    SHARED real2 line[SKF_GPU_MOST_RESAMPLED];
    for (row_cursor at = start_row(g, LOAD, group_index()); at.skeleton < at.end_skeleton;) {
        const skf_gpu_skeleton s = skeletons[at.skeleton];
        for (int j = thread_index(); j < s.channels; j += ROW_THREADS) {
            const real weight = masked_weight(g, weights, mask, at.given + j);
            line[j] = weight == 0 ? make_real2(0, 0)
                                  : turned(scaled(weight, values[g.first_value + at.given + j]), at.delay,
                                           frequencies[at.given_frequency + j]);
        }
        group_barrier();
        for (int k = thread_index(); k < s.kept; k += ROW_THREADS)
            kept[at.kept + k] =
                turned(times_column(line, s.channels, matrices + s.matrices[0], s.pitches[0], k), -at.delay,
                       frequencies[at.kept_frequency + k]);
        group_barrier();
        at = step_along(at, s);
    }
}

/* The adjoint, which adds to the values. */
KERNEL(interpolate_rows, ROW_THREADS, skf_gpu_sample_scalars)
(const skf_gpu_sample_scalars g, LOAD_ARRAYS, GLOBAL const uint8_t *mask,
 GLOBAL const skf_gpu_skeleton *skeletons, GLOBAL const real *matrices, GLOBAL real2 *values,
 GLOBAL const real2 *kept)
{
    SHARED real2 line[SKF_GPU_MOST_RESAMPLED];
    for (row_cursor at = start_row(g, LOAD, group_index()); at.skeleton < at.end_skeleton;) {
        const skf_gpu_skeleton s = skeletons[at.skeleton];
        for (int k = thread_index(); k < s.kept; k += ROW_THREADS)
            line[k] = turned(kept[at.kept + k], at.delay, frequencies[at.kept_frequency + k]);
        group_barrier();
        for (int j = thread_index(); j < s.channels; j += ROW_THREADS) {
            const real weight = masked_weight(g, weights, mask, at.given + j);
            const real2 sum = turned(times_column(line, s.kept, matrices + s.matrices[1], s.pitches[1], j),
                                     -at.delay, frequencies[at.given_frequency + j]);
            GLOBAL real2 *value = values + g.first_value + at.given + j;
            if (weight != 0)
                *value = plus_scaled(*value, g.weighted ? weight : 1, sum);
        }
        group_barrier();
        at = step_along(at, s);
    }
}

/* The values of a source of flux 1 at the centre pixel, whose image is the PSF. */
KERNEL(point_values, 256, skf_gpu_sample_scalars)
(const skf_gpu_sample_scalars g, LOAD_ARRAYS, GLOBAL real2 *values)
{
    if (global_index() >= g.given_samples)
        return;
    const sample s = find_sample(g, LOAD, (int)global_index());
    values[global_index()] = turned(make_real2(1, 0), -centre_delay(g, s.b), s.hz);
}
