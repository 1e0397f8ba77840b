#include <math.h>

#include "fuzz.h"
#include "io/sky/regions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    put_file("facets.reg", data, size);
    skf_arena arena = {0};
    skf_ds9_region *region;
    if (succeeded(skf_regions_read("facets.reg", &arena, &region)))
        for (; region; region = region->next) {
            require(region->corner_count == 1 || region->corner_count >= 3);
            for (int i = 0; i < region->corner_count; i++)
                require(isfinite(region->corners[i][0]) && fabs(region->corners[i][1]) < 1.571);
        }
    skf_arena_free(&arena);
    return 0;
}
