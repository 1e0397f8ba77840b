#include "io/gains/hdf.h"

#include <string.h>

void skf_hdf_close(const hid_t *handles, int count)
{
    for (int i = 0; i < count; i++)
        if (handles[i] > 0)
            H5Idec_ref(handles[i]);
}

/* A stored text, as it is read: into a label, or if its length varies, into a pointer. */
static hid_t text_type(hid_t stored)
{
    const hid_t type = H5Tget_class(stored) == H5T_STRING ? H5Tcopy(stored) : H5I_INVALID_HID;
    if (H5Tis_variable_str(type) == 0) {
        H5Tset_size(type, sizeof(skf_label));
        H5Tset_strpad(type, H5T_STR_NULLTERM);
    }
    return type;
}

/* Backwards, since the pointers lie closer together than the labels. */
static void follow_pointers(hid_t type, skf_label *labels, int64_t count)
{
    for (int64_t i = count - 1; i >= 0 && H5Tis_variable_str(type) > 0; i--) {
        char *text;
        memcpy((void *)&text, (char *)labels + i * sizeof text, sizeof text);
        snprintf(labels[i].text, sizeof labels->text, "%s", text ? text : "");
        H5free_memory(text);
    }
}

skf_label skf_hdf_attribute(hid_t object, const char *name)
{
    const hid_t attribute = H5Aopen(object, name, H5P_DEFAULT), space = H5Aget_space(attribute);
    const hid_t stored = H5Aget_type(attribute), type = text_type(stored);
    skf_label label = {""};
    if (H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, &label) >= 0)
        follow_pointers(type, &label, 1);
    SKF_HDF_CLOSE(type, stored, space, attribute);
    return label;
}

int64_t skf_hdf_count(hid_t group, const char *name)
{
    const hid_t dataset = H5Dopen2(group, name, H5P_DEFAULT), space = H5Dget_space(dataset);
    const int64_t count = space < 0 ? -1 : H5Sget_simple_extent_npoints(space);
    SKF_HDF_CLOSE(space, dataset);
    return count;
}

/* The type of a dataset's elements, or of one member of each. */
static hid_t stored_type(hid_t dataset, const char *member)
{
    const hid_t whole = H5Dget_type(dataset);
    if (!member)
        return whole;
    const hid_t part = H5Tget_member_type(whole, (unsigned)H5Tget_member_index(whole, member));
    SKF_HDF_CLOSE(whole);
    return part;
}

static bool read_all(hid_t dataset, const char *member, hid_t type, void *out)
{
    const hid_t record = member ? H5Tcreate(H5T_COMPOUND, H5Tget_size(type)) : H5Tcopy(type);
    const bool is_read = out && (!member || H5Tinsert(record, member, 0, type) >= 0) &&
                         H5Dread(dataset, record, H5S_ALL, H5S_ALL, H5P_DEFAULT, out) >= 0;
    SKF_HDF_CLOSE(record);
    return is_read;
}

skf_label *skf_hdf_labels(skf_arena *arena, hid_t group, const char *name, const char *member)
{
    const int64_t count = skf_hdf_count(group, name);
    const hid_t dataset = H5Dopen2(group, name, H5P_DEFAULT), stored = stored_type(dataset, member);
    const hid_t type = text_type(stored);
    skf_label *labels = type < 0 || count < 0 ? NULL : SKF_TAKE(arena, count, skf_label);
    const bool is_read = read_all(dataset, member, type, labels);
    if (is_read)
        follow_pointers(type, labels, count);
    SKF_HDF_CLOSE(type, stored, dataset);
    return is_read ? labels : NULL;
}

double *skf_hdf_numbers(skf_arena *arena, hid_t group, const char *name, const char *member)
{
    const int64_t count = skf_hdf_count(group, name);
    const hid_t dataset = H5Dopen2(group, name, H5P_DEFAULT), stored = stored_type(dataset, member);
    const hid_t type =
        member ? H5Tarray_create2(H5T_NATIVE_DOUBLE, 1, (hsize_t[]){2}) : H5Tcopy(H5T_NATIVE_DOUBLE);
    double *numbers =
        stored < 0 || count < 0 ? NULL : skf_arena_take(arena, count, (int64_t)H5Tget_size(type), NULL);
    const bool is_read = read_all(dataset, member, type, numbers);
    SKF_HDF_CLOSE(type, stored, dataset);
    return is_read ? numbers : NULL;
}

bool skf_hdf_member(hid_t group, int index, skf_label *name)
{
    return H5Lget_name_by_idx(group, ".", H5_INDEX_NAME, H5_ITER_INC, (hsize_t)index, name->text,
                              sizeof name->text, H5P_DEFAULT) >= 0;
}
