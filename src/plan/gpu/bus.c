#include "plan/gpu/bus.h"

#include <string.h>

#include "runtime/arrays.h"
#include "runtime/numbers.h"

void skf_bus_open(skf_bus *bus, skf_gpu *gpu, skf_pool *pool, int64_t lane_bytes)
{
    *bus = (skf_bus){gpu, pool, .lane_bytes = lane_bytes};
    for (int i = 0; i < SKF_BUS_LANES; i++) {
        bus->lanes[i] = skf_gpu_alloc_pinned(gpu, lane_bytes, "copying");
        bus->events[i] = skf_gpu_event_create(gpu);
    }
}

static int lane_of(const skf_bus *bus, int64_t byte)
{
    return (int)(byte / bus->lane_bytes % SKF_BUS_LANES);
}

/* Where the next of `bytes` lie in their lane, once the device has done with that, and in *size how many do.
 * NULL if there are none, or the device has failed. */
static char *next_stretch(const skf_bus *bus, int64_t bytes, int64_t *size)
{
    const int64_t within = bus->done % bus->lane_bytes;
    const int lane = lane_of(bus, bus->done);
    *size = skf_min(bytes, bus->lane_bytes - within);
    if (bytes > 0 && within == 0)
        skf_gpu_wait_event(bus->gpu, bus->events[lane]);
    return bytes > 0 && skf_gpu_status(bus->gpu).code == SKF_OK ? bus->lanes[lane] + within : NULL;
}

void skf_bus_start_upload(skf_bus *bus, skf_gpu_array *array, int64_t bytes)
{
    bus->array = array;
    bus->done = 0;
    bus->total = bytes;
}

/* Sends the lane if those bytes complete it. */
static void count_put(skf_bus *bus, int64_t bytes)
{
    const int64_t start = bus->done / bus->lane_bytes * bus->lane_bytes;
    const int lane = lane_of(bus, start);
    bus->done += bytes;
    if (bus->done < skf_min(start + bus->lane_bytes, bus->total))
        return;
    skf_gpu_upload(bus->gpu, SKF_GPU_COMPUTE, bus->array, start, bus->lanes[lane], bus->done - start);
    skf_gpu_record(bus->gpu, SKF_GPU_COMPUTE, bus->events[lane]);
}

void skf_bus_put(skf_bus *bus, const void *from, int64_t bytes)
{
    char *to;
    for (int64_t done = 0, size; (to = next_stretch(bus, bytes - done, &size)); done += size) {
        skf_copy_array(bus->pool, to, (const char *)from + done, size);
        count_put(bus, size);
    }
}

void skf_bus_repeat(skf_bus *bus, const void *element, int64_t element_bytes, int64_t bytes)
{
    char *to;
    for (int64_t size; (to = next_stretch(bus, bytes, &size)); bytes -= size) {
        memcpy(to, element, element_bytes);
        for (int64_t filled = element_bytes; filled < size; filled *= 2)
            memcpy(to + filled, to, skf_min(filled, size - filled));
        count_put(bus, size);
    }
}

static void fetch_lane(const skf_bus *bus, int64_t start)
{
    const int lane = lane_of(bus, start);
    if (start >= bus->total)
        return;
    skf_gpu_download(bus->gpu, SKF_GPU_COMPUTE, bus->lanes[lane], bus->array, start,
                     skf_min(bus->lane_bytes, bus->total - start));
    skf_gpu_record(bus->gpu, SKF_GPU_COMPUTE, bus->events[lane]);
}

void skf_bus_start_download(skf_bus *bus, skf_gpu_array *array, int64_t bytes)
{
    skf_bus_start_upload(bus, array, bytes);
    for (int lane = 0; lane < SKF_BUS_LANES; lane++)
        fetch_lane(bus, lane * bus->lane_bytes);
}

void skf_bus_take(skf_bus *bus, void *to, int64_t bytes, bool adds, skf_precision precision)
{
    const char *from;
    for (int64_t done = 0, size; (from = next_stretch(bus, bytes - done, &size)); done += size) {
        if (adds)
            skf_add_array(bus->pool, (char *)to + done, 1, from, size / skf_real_bytes(precision), precision);
        else
            skf_copy_array(bus->pool, (char *)to + done, from, size);
        bus->done += size;
        if (bus->done % bus->lane_bytes == 0)
            fetch_lane(bus, bus->done + (SKF_BUS_LANES - 1) * bus->lane_bytes);
    }
}
