#include <string.h>

#include <skyfold/vis.h>

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    put_file("paramfile.txt", data, size);
    skf_paramfile *file;
    if (!succeeded(skf_paramfile_read("paramfile.txt", &file)))
        return 0;
    require(file->dataset_count >= 0 && file->dataset_count <= SKF_MAX_DATASETS);
    require(file->threads >= 0 && file->grid_x >= 0 && file->grid_y >= 0 && abs(file->reduce_method) <= 1);
    for (int i = 0; i < file->dataset_count; i++)
        require(strlen(file->datasets[i]) > 0 && !strpbrk(file->datasets[i], "\r\n"));
    skf_paramfile_destroy(file);
    return 0;
}
