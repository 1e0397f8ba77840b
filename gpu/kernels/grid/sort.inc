/* Two counting sorts of the samples' indices: into buckets, and then each piece of a bucket by cell. */

#define ORDER_THREADS 128
#define MOST_SIDE (SUBGRID / 2)

/* -1 for a sample that is left out, or that kept ones stand for. */
FUNCTION int64_t find_key(const skf_gpu_sample_scalars g, LOAD_ARRAYS, GLOBAL const uint8_t *mask,
                          GLOBAL const uint8_t *resampled, int index)
{
    if (index >= g.samples)
        return -1;
    const sample s = find_sample(g, LOAD, index);
    if (index < g.given_samples && (resampled[s.row] || masked_weight(g, weights, mask, index) == 0))
        return -1;
    return key_of(g, place_in_u(g, s).first, place_in_v(g, s).first, place_in_w(g, s).first);
}

FUNCTION void sort_run(const skf_gpu_sample_scalars g, GLOBAL skf_gpu_map_word *map, GLOBAL int32_t *counts,
                       GLOBAL int32_t *order, int64_t key, int first, int end)
{
    if (g.step == SKF_MARK_BUCKETS) {
        const uint32_t bit = 1U << (key & 31);
        if (!(map[key >> 5].occupied & bit))
            atomic_or(&map[key >> 5].occupied, bit);
        return;
    }
    const int start = atomic_add(counts + find_bucket(map, key), end - first);
    for (int index = first; index < end && g.step == SKF_FILL_BUCKETS; index++)
        order[start + (index - first)] = index;
}

/* Each step has a launch. Between them the host counts the marks, and turns the counts into starts.
 * Neighbouring channels mostly share their bucket, and then one atomic operation. */
KERNEL(sort_samples, 128, skf_gpu_sample_scalars)
(const skf_gpu_sample_scalars g, LOAD_ARRAYS, GLOBAL const uint8_t *mask, GLOBAL const uint8_t *resampled,
 GLOBAL skf_gpu_map_word *map, GLOBAL int32_t *counts, GLOBAL int32_t *order)
{
    const int start = (int)global_index() * SKF_GPU_RUN;
    int64_t held = -1;
    for (int index = start, first = start; index <= start + SKF_GPU_RUN; index++) {
        const int64_t key = index < start + SKF_GPU_RUN ? find_key(g, LOAD, mask, resampled, index) : -1;
        if (key == held)
            continue;
        if (held >= 0)
            sort_run(g, map, counts, order, held, first, index);
        held = key;
        first = index;
    }
}

/* A sample's square of 2 x 2 cells, on a path that snakes through its bin. */
FUNCTION int find_square(const skf_gpu_sample_scalars g, LOAD_ARRAYS, int index)
{
    const sample s = find_sample(g, LOAD, index);
    const int side = g.bin / 2 + 1, odd = g.margin % 2;
    const int u = (place_in_u(g, s).first % g.bin + odd) / 2, v = (place_in_v(g, s).first % g.bin + odd) / 2;
    return u * side + (u % 2 ? side - 1 - v : v);
}

/* Turns `count` counts into starts. Gives the largest. */
FUNCTION int scan(LOCAL int32_t *counts, int count, LOCAL int32_t *sums, LOCAL int32_t *largest)
{
    const int each = (count + ORDER_THREADS - 1) / ORDER_THREADS, thread = thread_index();
    const int first = thread * each, end = first + each < count ? first + each : count;
    int sum = 0, most = 0;
    for (int i = first; i < end; i++) {
        sum += counts[i];
        most = counts[i] > most ? counts[i] : most;
    }
    sums[thread] = sum;
    largest[thread] = most;
    group_barrier();
    sum = 0;
    for (int other = 0; other < ORDER_THREADS; other++) {
        sum += other < thread ? sums[other] : 0;
        most = largest[other] > most ? largest[other] : most;
    }
    for (int i = first; i < end; i++) {
        sum += counts[i];
        counts[i] = sum - counts[i];
    }
    return most;
}

/* A group takes a piece of a bucket. */
KERNEL(order_cells, ORDER_THREADS, skf_gpu_sample_scalars)
(const skf_gpu_sample_scalars g, LOAD_ARRAYS, GLOBAL skf_gpu_bucket *pieces, GLOBAL const int32_t *from,
 GLOBAL int32_t *order)
{
    SHARED int32_t counts[MOST_SIDE * MOST_SIDE];
    SHARED int32_t sums[ORDER_THREADS];
    SHARED int32_t largest[ORDER_THREADS];
    GLOBAL skf_gpu_bucket *piece = pieces + group_index();
    const int thread = thread_index(), squares = (g.bin / 2 + 1) * (g.bin / 2 + 1);
    const int first = piece->first, end = first + piece->count;

    for (int i = thread; i < squares; i += ORDER_THREADS)
        counts[i] = 0;
    group_barrier();
    for (int i = first + thread; i < end; i += ORDER_THREADS)
        atomic_add(counts + find_square(g, LOAD, from[i]), 1);
    group_barrier();
    const int crowd = scan(counts, squares, sums, largest);
    if (thread == 0)
        piece->crowd = crowd;
    group_barrier();
    for (int i = first + thread; i < end; i += ORDER_THREADS)
        order[first + atomic_add(counts + find_square(g, LOAD, from[i]), 1)] = from[i];
}
