/* Making and freeing things on a device, and counting its memory. */
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/driver.h"

const skf_gpu_info *skf_gpu_get_info(const skf_gpu *gpu)
{
    return &gpu->info;
}

/* Positions and screens need doubles in either precision, for about an eighth of the arithmetic. */
void skf_gpu_rate(skf_gpu_info *info, double multiply_adds, double in_double, double bandwidth)
{
    const double of_single = multiply_adds / 33e12, of_double = multiply_adds * in_double / 16.5e12;
    const double of_memory = bandwidth / 3.35e12;
    info->speed[SKF_PRECISION_SINGLE] = fmin(fmin(of_single, 8 * of_double), of_memory);
    info->speed[SKF_PRECISION_DOUBLE] = fmin(of_double, of_memory);
}

int64_t skf_gpu_room(const skf_gpu *gpu)
{
    return gpu->info.memory - gpu->root->allocated;
}

bool skf_gpu_mpi_takes_pointers(const skf_gpu *gpu)
{
    /* Open MPI and MPICH both answer under this name, if they were built to. */
    int (*query)(void), running;
    void *address = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    memcpy(&query, &address, sizeof query);
    MPI_Initialized(&running);
    return gpu->info.backend == SKF_BACKEND_CUDA && running && query && query();
}

void *skf_gpu_mpi_address(const skf_gpu *gpu, const skf_gpu_array *array)
{
    return array && skf_gpu_mpi_takes_pointers(gpu) ? array->object.pointer : NULL;
}

/* Adds what a driver has just made to its owner's list. Gives NULL if the driver failed to make it. */
static void *keep(skf_gpu *gpu, skf_gpu *owner, skf_gpu_object *made)
{
    if (gpu->status.code != SKF_OK)
        return NULL;
    skf_gpu_object *object = malloc(sizeof *object);
    if (!object) {
        SKF_GPU_CALL(
            gpu, (gpu->driver->release(gpu->self, made), skf_fail(SKF_ERROR_MEMORY, "out of host memory")));
        return NULL;
    }
    *object = *made;
    object->older = owner->newest;
    owner->newest = object;
    gpu->root->allocated += object->kind == SKF_GPU_ARRAY ? object->bytes : 0;
    return object;
}

static skf_status allocate(skf_gpu *gpu, skf_gpu_object *object, const char *purpose)
{
    const bool pinned = object->kind == SKF_GPU_PINNED;
    const int64_t room = skf_gpu_room(gpu), largest = gpu->info.largest_array;
    const int64_t limit = room < largest ? room : largest;
    if (!pinned && object->bytes > limit)
        return skf_fail(SKF_ERROR_MEMORY, "out of device memory for %s: %lld bytes needed, %lld to be had",
                        purpose, (long long)object->bytes, (long long)limit);
    const skf_status status = (pinned ? gpu->driver->alloc_pinned : gpu->driver->alloc)(gpu->self, object);
    if (status.code == SKF_ERROR_MEMORY)
        return skf_fail(SKF_ERROR_MEMORY, "out of %s memory for %s: %lld bytes needed",
                        pinned ? "pinned" : "device", purpose, (long long)object->bytes);
    return status;
}

static skf_gpu_array *alloc_for(skf_gpu *gpu, skf_gpu *owner, int64_t bytes, const char *purpose)
{
    skf_gpu_object array = {.kind = SKF_GPU_ARRAY, .bytes = bytes > 0 ? bytes : 1};
    SKF_GPU_CALL(gpu, allocate(gpu, &array, purpose));
    return keep(gpu, owner, &array);
}

skf_gpu_array *skf_gpu_alloc(skf_gpu *gpu, int64_t bytes, const char *purpose)
{
    return alloc_for(gpu, gpu, bytes, purpose);
}

skf_gpu_array *skf_gpu_alloc_lasting(skf_gpu *branch, int64_t bytes, const char *purpose)
{
    return alloc_for(branch, branch->root, bytes, purpose);
}

skf_status skf_gpu_borrow(skf_gpu *gpu, const void *memory, int64_t bytes, skf_gpu_array **array)
{
    skf_gpu_object borrowed = {.kind = SKF_GPU_BORROWED, .pointer = (void *)memory, .bytes = bytes};
    skf_status status = skf_ok();
    SKF_GPU_CALL(gpu, (status = gpu->driver->borrow(gpu->self, &borrowed), skf_ok()));
    *array = status.code == SKF_OK ? keep(gpu, gpu, &borrowed) : NULL;
    return status.code == SKF_OK ? gpu->status : status;
}

void *skf_gpu_alloc_pinned(skf_gpu *gpu, int64_t bytes, const char *purpose)
{
    skf_gpu_object pinned = {.kind = SKF_GPU_PINNED, .bytes = bytes > 0 ? bytes : 1};
    SKF_GPU_CALL(gpu, allocate(gpu, &pinned, purpose));
    return keep(gpu, gpu, &pinned) ? pinned.host : NULL;
}

skf_gpu_event *skf_gpu_event_create(skf_gpu *gpu)
{
    skf_gpu_object event = {.kind = SKF_GPU_EVENT};
    SKF_GPU_CALL(gpu, gpu->driver->create_event(gpu->self, &event));
    return keep(gpu, gpu, &event);
}

static const skf_gpu_object *find_module(skf_gpu *gpu, const skf_gpu_program *program,
                                         skf_precision precision)
{
    for (const skf_gpu_object *object = gpu->root->newest; object; object = object->older)
        if (object->program == program && object->precision == precision)
            return object;
    skf_gpu_object module = {.kind = SKF_GPU_MODULE, .program = program, .precision = precision};
    SKF_GPU_CALL(gpu, gpu->driver->load_module(gpu->self, &module));
    return keep(gpu, gpu->root, &module);
}

skf_gpu_kernel *skf_gpu_kernel_find(skf_gpu *gpu, const skf_gpu_program *program, skf_precision precision,
                                    const char *name)
{
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s_%s", name, precision == SKF_PRECISION_DOUBLE ? "double" : "single");
    const skf_gpu_object *module = find_module(gpu, program, precision);
    skf_gpu_object kernel = {.kind = SKF_GPU_KERNEL};
    SKF_GPU_CALL(gpu, gpu->driver->find_kernel(gpu->self, module, symbol, &kernel));
    return keep(gpu, gpu, &kernel);
}

skf_gpu_fft *skf_gpu_fft_create(skf_gpu *gpu, skf_precision precision, int64_t width, int64_t height,
                                int64_t batch)
{
    skf_gpu_object made = {.kind = SKF_GPU_FFT, .precision = precision};
    SKF_GPU_CALL(gpu, gpu->driver->create_fft(gpu->self, width, height, batch, &made));
    skf_gpu_object *fft = keep(gpu, gpu, &made);
    if (fft && fft->bytes > 0) {
        fft->work = skf_gpu_alloc(gpu, fft->bytes, "the FFT's work space");
        if (!fft->work) {
            skf_gpu_free(gpu, fft);
            return NULL;
        }
    }
    return (skf_gpu_fft *)fft;
}

static void wait_for_all(skf_gpu *gpu)
{
    for (int stream = 0; stream < SKF_GPU_STREAMS; stream++)
        skf_gpu_wait(gpu, stream);
}

static void release(skf_gpu *gpu, skf_gpu_object **link)
{
    skf_gpu_object *object = *link;
    *link = object->older;
    gpu->root->allocated -= object->kind == SKF_GPU_ARRAY ? object->bytes : 0;
    if (skf_gpu_enter(gpu)) {
        gpu->driver->release(gpu->self, object);
        skf_gpu_leave(gpu);
    }
    free(object);
}

static skf_gpu_object **find_link(skf_gpu *owner, const void *thing)
{
    skf_gpu_object **link = &owner->newest;
    while (*link && *link != thing && (*link)->host != thing)
        link = &(*link)->older;
    return link;
}

void skf_gpu_free(skf_gpu *gpu, void *thing)
{
    if (!thing)
        return;
    wait_for_all(gpu);
    skf_gpu_object **link = find_link(gpu, thing);
    if (!*link)
        link = find_link(gpu->root, thing);
    if (!*link)
        return;
    skf_gpu_array *work = (*link)->work;
    release(gpu, link);
    skf_gpu_free(gpu, work);
}

void skf_gpu_free_all(skf_gpu *gpu)
{
    wait_for_all(gpu);
    while (gpu->newest)
        release(gpu, &gpu->newest);
}
