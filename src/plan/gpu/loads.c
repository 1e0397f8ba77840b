#include "plan/gpu/loads.h"

#include "plan/gpu/tables.h"

enum {
    MOST_SAMPLES = 1000 * 1000 * 1000, /* in a load, so that they and the kept ones have 32-bit indices */
    LEAST_LANE = 4 << 10,
    MOST_LANE = 16 << 20, /* more only takes longer to pin */
    HOST_SHARE = 16,      /* a lane pins at most the rank's room over this */
};

/* At most, as if resampling kept every channel. */
static int64_t bytes_of_row(const skf_loads *l, int64_t b)
{
    const int64_t cell = l->problem->geometry.cell_bytes, index = sizeof(int32_t);
    const int64_t sample = index + cell + cell / 2 + 1 + (l->resampling->resampled[b] ? cell : 0);
    return 3 * (int64_t)sizeof(double) + index + 1 + l->sorted_with[b].channels * sample;
}

/* Where the load from `at` ends. It has at least a row. */
static skf_load_start end_of_load(skf_loads *l, skf_load_start at, int64_t most_bytes)
{
    const int64_t first_sample = at.sample;
    int64_t bytes = 0;
    for (; at.block < l->resampling->given; at.block++, at.row = 0) {
        const skf_block *block = &l->sorted_with[at.block];
        if (skf_samples_of(block) == 0)
            continue;
        const int64_t fitting = skf_min((most_bytes - bytes) / bytes_of_row(l, at.block),
                                        (MOST_SAMPLES - (at.sample - first_sample)) / block->channels);
        const int64_t rows = skf_min(block->rows - at.row, skf_max(fitting, bytes == 0));
        bytes += rows * bytes_of_row(l, at.block);
        at.sample += rows * block->channels;
        at.row += rows;
        if (at.row < block->rows)
            break;
    }
    l->largest_bytes = skf_max(l->largest_bytes, bytes);
    return at;
}

/* Counts the loads, and writes where they start if there is an array for that. */
static void cut_loads(skf_loads *l, int64_t most_bytes)
{
    skf_load_start at = {0};
    l->count = 0;
    do {
        at = end_of_load(l, at, most_bytes);
        l->count++;
        if (l->starts)
            l->starts[l->count] = at;
    } while (at.block < l->resampling->given);
}

/* The planes' real size is known only after the sort, so a load leaves room for full ones. Half a plane is
 * its least size, which keeps the cost of its FFTs in proportion. */
static int64_t most_in_load(const skf_problem *p, bool frugal)
{
    const skf_geometry *g = &p->geometry;
    const int64_t plane = skf_plane_bytes(g), planes = 3 + skf_min(g->planes, g->w.design.support + 1);
    const int64_t others = planes * plane + skf_image_bytes(&g->fov) + skf_bytes_of_gpu_slab(g);
    const int64_t room = skf_min(skf_gpu_room(p->gpu) - others, skf_gpu_get_info(p->gpu)->largest_array);
    return skf_max(frugal ? 0 : room, plane / 2);
}

skf_status skf_loads_open(skf_loads *l, skf_problem *problem, const skf_resampling *resampling, bool frugal)
{
    const skf_geometry *g = &problem->geometry;
    *l = (skf_loads){problem, resampling, .held = -1, .scalars = skf_describe_samples(g)};
    l->sorted_with = skf_alloc(resampling->given, sizeof *l->sorted_with);
    l->of_block = skf_alloc(resampling->block_count, sizeof *l->of_block);
    l->first_of_plane = skf_alloc(g->planes + 1, sizeof *l->first_of_plane);
    if (!l->sorted_with || !l->of_block || !l->first_of_plane)
        return skf_no_memory("the list of blocks");
    memcpy(l->sorted_with, resampling->blocks, resampling->given * sizeof *l->sorted_with);

    const int64_t most_bytes = most_in_load(problem, frugal);
    cut_loads(l, most_bytes);
    SKF_TRY(
        skf_check_device_room(problem, l->largest_bytes + 2 * skf_plane_bytes(g) + skf_image_bytes(&g->fov)));
    if (!(l->starts = skf_alloc(l->count + 1, sizeof *l->starts)))
        return skf_no_memory("the list of loads");
    cut_loads(l, most_bytes);
    return skf_ok();
}

skf_status skf_loads_pad(skf_loads *l, int64_t count)
{
    skf_load_start *starts = skf_alloc(count + 1, sizeof *starts);
    if (!starts)
        return skf_no_memory("the list of loads");
    for (int64_t load = 0; load <= count; load++)
        starts[load] = l->starts[skf_min(load, l->count)];
    skf_free(l->starts);
    l->starts = starts;
    l->count = count;
    return skf_ok();
}

void skf_loads_drop(skf_loads *l, skf_gpu *root)
{
    for (int i = 0; i < SKF_LOAD_ARRAYS; i++)
        skf_gpu_free(root, l->arrays[i]);
    for (int i = 0; i < SKF_LASTING_COPIES; i++)
        skf_gpu_free(root, l->copies[i].array);
    memset(l->arrays, 0, sizeof l->arrays);
    memset(l->copies, 0, sizeof l->copies);
    l->bytes = 0;
    l->held = -1;
}

void skf_loads_close(skf_loads *l, skf_gpu *root)
{
    skf_loads_drop(l, root);
    skf_free(l->sorted_with);
    skf_free(l->of_block);
    skf_free(l->first_of_plane);
    skf_free(l->starts);
    skf_free(l->buckets);
}

skf_gpu_array *skf_load_array_of(skf_loads *l, skf_load_array which, int64_t bytes)
{
    if (l->arrays[which] && bytes <= l->sizes[which])
        return l->arrays[which];
    skf_gpu_free(l->problem->gpu, l->arrays[which]);
    l->bytes -= l->arrays[which] ? l->sizes[which] : 0;
    l->sizes[which] = skf_max(l->sizes[which], bytes);
    l->bytes += l->sizes[which];
    return l->arrays[which] = skf_gpu_alloc_lasting(l->problem->gpu, l->sizes[which], "the samples");
}

void skf_loads_wake(skf_loads *l)
{
    const skf_problem *p = l->problem;
    const int64_t pinnable = skf_room(p->context) / p->context->layout->node_ranks / HOST_SHARE;
    const int64_t useful = skf_max(l->largest_bytes, skf_image_bytes(&p->geometry.fov));
    skf_bus_open(&l->bus, p->gpu, p->context->pool,
                 skf_round_up(skf_max(skf_min(skf_min(MOST_LANE, pinnable), useful), 1), LEAST_LANE));
    l->kernels = (struct skf_sample_kernels){
        skf_find_grid_kernel(p, "sort_samples"),
        skf_find_grid_kernel(p, "order_cells"),
        skf_find_grid_kernel(p, "resample_rows"),
        skf_find_grid_kernel(p, "interpolate_rows"),
        skf_find_grid_kernel(p, "point_values"),
        {skf_find_grid_kernel(p, "grid_samples"), skf_find_grid_kernel(p, "degrid_samples")},
    };
    for (int i = 0; i < SKF_LOAD_ARRAYS; i++)
        skf_load_array_of(l, i, 0);
}

void skf_loads_meet(skf_loads *l, const skf_pass *pass, int64_t first_bucket, int64_t end_bucket,
                    const skf_gpu_array *map, const skf_gpu_array *cells)
{
    skf_gpu_sample_scalars *s = &l->scalars;
    s->first = l->buckets[first_bucket].first;
    s->end = l->buckets[end_bucket].first;
    s->first_bucket = (int32_t)first_bucket;
    s->first_value = pass->device_values.first;
    s->factor = pass->factor;
    s->weighted = pass->weighted;
    skf_gpu_launch(l->problem->gpu, SKF_GPU_COMPUTE, l->kernels.meet[pass->way],
                   skf_divide_up(s->end - s->first, SKF_GPU_SHARE),
                   SKF_LOAD_ARGUMENTS(l, l->arrays[SKF_ORDER], l->arrays[SKF_POLYNOMIALS], map, cells,
                                      pass->device_values.array, l->arrays[SKF_KEPT]));
}
