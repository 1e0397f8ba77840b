/* The held load's weights and values: moving them, and resampling. */
#include "plan/gpu/loads.h"

/* Arrays of the given blocks, with an element for each sample. */
typedef struct by_block {
    const void *const *first;
    size_t stride; /* bytes from one block's pointer to the next */
    int64_t element_bytes;
    const void *missing; /* the element where a block has no array */
} by_block;

static const char *array_of(by_block arrays, int64_t b)
{
    const char *array;
    memcpy(&array, (const char *)arrays.first + b * arrays.stride, sizeof array);
    return array;
}

/* Where the load's first array starts, or NULL if it has none. */
static const void *find_first(const skf_loads *l, by_block arrays)
{
    for (int64_t b = skf_first_block(l); b < skf_end_block(l); b++)
        if (skf_rows_in_load(l, b).count > 0 && array_of(arrays, b))
            return array_of(arrays, b);
    return NULL;
}

static int64_t bytes_in_load(const skf_loads *l, int64_t element_bytes)
{
    return l->scalars.given_samples * element_bytes;
}

static void upload(skf_loads *l, skf_gpu_array *to, by_block arrays)
{
    const int64_t each = arrays.element_bytes;
    skf_bus_start_upload(&l->bus, to, bytes_in_load(l, each));
    for (int64_t b = skf_first_block(l); b < skf_end_block(l); b++) {
        const skf_load_rows rows = skf_rows_in_load(l, b);
        if (rows.count > 0 && array_of(arrays, b))
            skf_bus_put(&l->bus, array_of(arrays, b) + rows.first_sample * each, rows.samples * each);
        else
            skf_bus_repeat(&l->bus, arrays.missing, each, rows.samples * each);
    }
}

/* Makes one, if there is none and there is room. */
static skf_gpu_array *find_lasting_copy(skf_loads *l, by_block arrays)
{
    skf_gpu *gpu = l->problem->gpu;
    const void *original = find_first(l, arrays);
    skf_lasting_copy *copy = l->copies, *end = copy + SKF_LASTING_COPIES;
    while (copy < end && copy->array && copy->original != original)
        copy++;
    if (copy == end || l->count > 1 || !original || skf_gpu_status(gpu).code != SKF_OK)
        return NULL;
    if (copy->array)
        return copy->array;
    const int64_t bytes = bytes_in_load(l, arrays.element_bytes);
    *copy = (skf_lasting_copy){original, skf_gpu_alloc_lasting(gpu, bytes, "the samples")};
    skf_gpu_forgive_memory(gpu);
    if (copy->array) {
        l->bytes += bytes;
        upload(l, copy->array, arrays);
    }
    return copy->array;
}

static skf_gpu_array *bring(skf_loads *l, by_block arrays, bool are_fixed, skf_load_array otherwise)
{
    skf_gpu_array *copy = are_fixed ? find_lasting_copy(l, arrays) : NULL;
    if (!copy)
        upload(l, l->arrays[otherwise], arrays);
    return copy ? copy : l->arrays[otherwise];
}

static by_block weights_of(const skf_loads *l, const skf_block *blocks)
{
    static const float single_one = 1;
    static const double double_one = 1;
    const int64_t bytes = skf_real_bytes(l->problem->geometry.fov.precision);
    return (by_block){&blocks->weights, sizeof *blocks, bytes,
                      bytes == sizeof single_one ? (const void *)&single_one : &double_one};
}

void skf_upload_first_weights(skf_loads *l)
{
    const by_block weights = weights_of(l, l->sorted_with);
    const by_block mask = {(const void *const *)&l->sorted_with->mask, sizeof(skf_block), 1, &(uint8_t){1}};
    l->weights = skf_load_array_of(l, SKF_WEIGHTS, bytes_in_load(l, weights.element_bytes));
    l->scalars.first_weight = 0;
    if ((l->scalars.has_weights = find_first(l, weights) != NULL))
        upload(l, l->weights, weights);
    if ((l->scalars.has_mask = find_first(l, mask) != NULL))
        upload(l, skf_load_array_of(l, SKF_MASK, bytes_in_load(l, 1)), mask);
    l->has_first_weights = l->has_stale_weights = true;
}

void skf_update_weights(skf_loads *l, skf_gpu_span on_device, bool are_fixed)
{
    if (on_device.array) {
        l->weights = on_device.array;
        l->scalars.first_weight = skf_part_of_load(l, on_device).first;
        l->scalars.has_weights = true;
        return;
    }
    if (!l->has_stale_weights)
        return;
    const by_block weights = weights_of(l, l->resampling->blocks);
    const void *first = find_first(l, weights);
    l->weights = l->arrays[SKF_WEIGHTS];
    l->scalars.first_weight = 0;
    l->scalars.has_weights = first != NULL;
    l->has_stale_weights = false;
    if (!first || (l->has_first_weights && first == find_first(l, weights_of(l, l->sorted_with))))
        return;
    l->weights = bring(l, weights, are_fixed, SKF_WEIGHTS);
    l->has_first_weights &= l->weights != l->arrays[SKF_WEIGHTS];
}

static int64_t cell_bytes(const skf_loads *l)
{
    return l->problem->geometry.cell_bytes;
}

skf_gpu_span skf_upload_values(skf_loads *l, const void *const *values, bool are_fixed)
{
    return (skf_gpu_span){.array =
                              bring(l, (by_block){values, sizeof *values, .element_bytes = cell_bytes(l)},
                                    are_fixed, SKF_WORK)};
}

void skf_download_values(skf_loads *l, void *const *values, bool adds)
{
    skf_bus_start_download(&l->bus, l->arrays[SKF_WORK], bytes_in_load(l, cell_bytes(l)));
    for (int64_t b = skf_first_block(l); b < skf_end_block(l); b++) {
        const skf_load_rows rows = skf_rows_in_load(l, b);
        if (rows.count > 0)
            skf_bus_take(&l->bus, (char *)values[b] + rows.first_sample * cell_bytes(l),
                         rows.samples * cell_bytes(l), adds, l->problem->geometry.fov.precision);
    }
}

void skf_zero_values(skf_loads *l, skf_gpu_span values)
{
    skf_gpu_zero(l->problem->gpu, SKF_GPU_COMPUTE, values.array, values.first * cell_bytes(l),
                 bytes_in_load(l, cell_bytes(l)));
}

skf_gpu_span skf_work_on_copy(skf_loads *l, skf_gpu_span values)
{
    const skf_gpu_span work = {.array = l->arrays[SKF_WORK]};
    if (!values.array)
        skf_zero_values(l, work);
    else if (values.array != work.array)
        skf_gpu_copy(l->problem->gpu, SKF_GPU_COMPUTE, work.array, 0, values.array,
                     values.first * cell_bytes(l), bytes_in_load(l, cell_bytes(l)));
    return work;
}

skf_gpu_span skf_work_on_point(skf_loads *l)
{
    skf_gpu_launch_each(l->problem->gpu, SKF_GPU_COMPUTE, l->kernels.point, l->scalars.given_samples,
                        SKF_LOAD_ARGUMENTS(l, l->arrays[SKF_WORK]));
    return (skf_gpu_span){.array = l->arrays[SKF_WORK]};
}

static void for_kept_rows(skf_loads *l, const skf_gpu_kernel *kernel, skf_gpu_span values)
{
    l->scalars.first_value = values.first;
    skf_gpu_launch(l->problem->gpu, SKF_GPU_COMPUTE, kernel, l->kept_rows,
                   SKF_LOAD_ARGUMENTS(l, l->arrays[SKF_MASK], l->arrays[SKF_SKELETONS],
                                      l->arrays[SKF_MATRICES], values.array, l->arrays[SKF_KEPT]));
}

void skf_resample_load(skf_loads *l, skf_gpu_span values)
{
    for_kept_rows(l, l->kernels.resample, values);
}

void skf_zero_kept_of_load(skf_loads *l)
{
    skf_gpu_zero(l->problem->gpu, SKF_GPU_COMPUTE, l->arrays[SKF_KEPT], 0,
                 (l->scalars.samples - l->scalars.given_samples) * cell_bytes(l));
}

void skf_interpolate_load(skf_loads *l, skf_gpu_span values, bool weighted)
{
    l->scalars.weighted = weighted;
    for_kept_rows(l, l->kernels.interpolate, values);
}
