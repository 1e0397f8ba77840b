#include "io/gains/soltab.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/memory.h"
#include "runtime/select.h"

typedef struct skf_soltab_array array;
typedef struct skf_soltab_node node;

static const char *const axis_names[] = {"time", "freq", "ant", "dir", "pol"};
static const int64_t longest[] = {1 << 24, 1 << 24, 1 << 16, 1 << 16, 4};

static skf_status add_dimension(skf_soltab *table, array *a, const char *name, hsize_t length)
{
    skf_soltab_axis axis = 0;
    while (axis < SKF_SOLTAB_AXES && strcasecmp(name, axis_names[axis]) != 0)
        axis++;
    if (axis == SKF_SOLTAB_AXES || a->strides[axis])
        return skf_fail(SKF_ERROR_INPUT, "its axis '%s' is not one each of time, freq, ant, dir and pol",
                        name);
    if (length < 1 || length > (hsize_t)longest[axis])
        return skf_fail(SKF_ERROR_INPUT, "it has %llu values along %s; from 1 to %lld can be read",
                        (unsigned long long)length, name, (long long)longest[axis]);
    if (a == &table->weights && table->lengths[axis] != (int64_t)length)
        return skf_fail(SKF_ERROR_INPUT, "its weights and values differ in length along %s", name);
    table->lengths[axis] = (int64_t)length;
    a->axes[a->rank++] = axis;
    a->strides[axis] = 1;
    return skf_ok();
}

static skf_status describe_array(skf_soltab *table, array *a, const char *name)
{
    hsize_t lengths[H5S_MAX_RANK];
    const hid_t space = H5Dget_space(a->dataset);
    const int rank = H5Sget_simple_extent_dims(space, lengths, NULL);
    SKF_HDF_CLOSE(space);
    skf_label axes = skf_hdf_attribute(a->dataset, "AXES");
    if (!axes.text[0])
        axes = skf_hdf_attribute(table->values.dataset, "AXES");
    char *rest = axes.text, *word;
    while ((word = strtok_r(NULL, ", ", &rest)) && a->rank < rank)
        SKF_TRY(add_dimension(table, a, word, lengths[a->rank]));
    if (word || a->rank != rank || rank < 1)
        return skf_fail(SKF_ERROR_INPUT, "it has no array '%s' with a name in AXES for each dimension", name);
    return skf_ok();
}

static int compare_nodes(const void *a, const void *b)
{
    return (((const node *)a)->value > ((const node *)b)->value) -
           (((const node *)a)->value < ((const node *)b)->value);
}

static skf_status sort_nodes(skf_soltab *table, skf_arena *arena, skf_soltab_axis axis, const double *values)
{
    const int64_t count = table->lengths[axis];
    node *nodes = table->nodes[axis] = SKF_TAKE(arena, count, node);
    float *spacings = SKF_TAKE(arena, count, float);
    SKF_TRY(skf_arena_status(arena, "the solutions"));
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            return skf_fail(SKF_ERROR_INPUT, "its axis %s is not finite", axis_names[axis]);
        nodes[i] = (node){values[i], i};
    }
    qsort(nodes, (size_t)count, sizeof *nodes, compare_nodes);
    for (int64_t i = 1; i < count; i++)
        spacings[i - 1] = (float)(nodes[i].value - nodes[i - 1].value);
    table->spacings[axis] = count > 1 ? skf_select(spacings, count - 1, (count - 2) / 2) : INFINITY;
    return skf_ok();
}

static skf_status read_axis(skf_soltab *table, skf_arena *arena, hid_t group, skf_soltab_axis axis)
{
    const char *name = axis_names[axis];
    if (skf_hdf_count(group, name) == table->lengths[axis]) {
        const double *values = axis <= SKF_BY_FREQUENCY ? skf_hdf_numbers(arena, group, name, NULL) : NULL;
        if (values)
            return sort_nodes(table, arena, axis, values);
        if (axis > SKF_BY_FREQUENCY && (table->labels[axis] = skf_hdf_labels(arena, group, name, NULL)))
            return skf_ok();
    }
    return skf_fail(SKF_ERROR_INPUT, "it has no list '%s' of the %lld values along that axis", name,
                    (long long)table->lengths[axis]);
}

skf_status skf_soltab_open(skf_soltab *table, skf_arena *arena, hid_t group)
{
    for (skf_soltab_axis axis = 0; axis < SKF_SOLTAB_AXES; axis++)
        table->lengths[axis] = 1;
    table->values.dataset = H5Dopen2(group, "val", H5P_DEFAULT);
    table->weights.dataset = H5Dopen2(group, "weight", H5P_DEFAULT);
    SKF_TRY(describe_array(table, &table->values, "val"));
    if (table->weights.dataset >= 0)
        SKF_TRY(describe_array(table, &table->weights, "weight"));
    for (int i = 0; i < table->values.rank; i++)
        SKF_TRY(read_axis(table, arena, group, table->values.axes[i]));
    return skf_ok();
}

void skf_soltab_close(skf_soltab *table)
{
    skf_free(table->values.box);
    skf_free(table->weights.box);
    SKF_HDF_CLOSE(table->values.dataset, table->weights.dataset);
}

/* Of two that are equally near, the earlier, as in WSClean. */
static const node *nearest_node(const skf_soltab *table, skf_soltab_axis axis, double value)
{
    const node *low = table->nodes[axis], *high = low + table->lengths[axis] - 1;
    while (high - low > 1) {
        const node *middle = low + (high - low) / 2;
        *(middle->value <= value ? &low : &high) = middle;
    }
    return value - low->value <= high->value - value ? low : high;
}

int64_t skf_soltab_nearest(const skf_soltab *table, skf_soltab_axis axis, double value)
{
    return table->nodes[axis] ? nearest_node(table, axis, value)->index : 0;
}

/* Solution intervals may vary, but the wider of a node's two spacings may be a gap between observations. */
bool skf_soltab_covers(const skf_soltab *table, skf_soltab_axis axis, double value)
{
    if (!table->nodes[axis])
        return true;
    const node *near = nearest_node(table, axis, value),
               *last = table->nodes[axis] + table->lengths[axis] - 1;
    const double before = near > table->nodes[axis] ? near->value - near[-1].value : INFINITY;
    const double after = near < last ? near[1].value - near->value : INFINITY;
    return fabs(value - near->value) <= fmax(table->spacings[axis], fmin(before, after));
}

int64_t skf_soltab_bytes(const skf_soltab *table, int64_t times, int64_t frequencies)
{
    const int64_t *lengths = table->lengths;
    const double values =
        (double)skf_min(times, lengths[SKF_BY_TIME]) *
        (double)skf_min(frequencies, lengths[SKF_BY_FREQUENCY]) *
        (double)(lengths[SKF_BY_ANTENNA] * lengths[SKF_BY_DIRECTION] * lengths[SKF_BY_HAND]);
    return (int64_t)fmin(2 * sizeof(double) * values, 0x1p56);
}

static skf_status read_box(const skf_soltab *table, array *a)
{
    hsize_t first[SKF_SOLTAB_AXES], lengths[SKF_SOLTAB_AXES];
    int64_t count = 1;
    for (int i = a->rank - 1; i >= 0; i--) {
        const skf_soltab_axis axis = a->axes[i];
        first[i] = (hsize_t)table->first[axis];
        lengths[i] = (hsize_t)(table->end[axis] - table->first[axis]);
        a->strides[axis] = count;
        if (__builtin_mul_overflow(count, lengths[i], &count))
            return skf_no_memory("the solutions");
    }
    skf_free(a->box);
    if (!(a->box = skf_alloc(count, sizeof *a->box)))
        return skf_no_memory("the solutions");
    const hid_t stored = H5Dget_space(a->dataset), box = H5Screate_simple(a->rank, lengths, NULL);
    const bool is_read = H5Sselect_hyperslab(stored, H5S_SELECT_SET, first, NULL, lengths, NULL) >= 0 &&
                         H5Dread(a->dataset, H5T_NATIVE_DOUBLE, box, stored, H5P_DEFAULT, a->box) >= 0;
    SKF_HDF_CLOSE(box, stored);
    return is_read
               ? skf_ok()
               : skf_fail(SKF_ERROR_INPUT, "it is damaged, is not real numbers, or is compressed by a filter "
                                           "that HDF5 lacks here");
}

skf_status skf_soltab_hold(skf_soltab *table, const int64_t first[2], const int64_t end[2])
{
    if (first[0] >= table->first[0] && end[0] <= table->end[0] && first[1] >= table->first[1] &&
        end[1] <= table->end[1])
        return skf_ok();
    memcpy(table->end, table->lengths, sizeof table->end);
    memcpy(table->first, first, 2 * sizeof *first);
    memcpy(table->end, end, 2 * sizeof *end);
    skf_status status = read_box(table, &table->values);
    if (status.code == SKF_OK && table->weights.rank > 0)
        status = read_box(table, &table->weights);
    if (status.code != SKF_OK)
        table->end[0] = 0;
    return status;
}

static double element(const skf_soltab *table, const array *a, const int64_t *indices)
{
    int64_t at = 0;
    for (skf_soltab_axis axis = 0; axis < SKF_SOLTAB_AXES; axis++)
        at += (indices[axis] - table->first[axis]) * a->strides[axis];
    return a->box[at];
}

double skf_soltab_value(const skf_soltab *table, const int64_t indices[SKF_SOLTAB_AXES])
{
    const bool is_flagged = table->weights.box && !(element(table, &table->weights, indices) > 0);
    return is_flagged ? NAN : element(table, &table->values, indices);
}
