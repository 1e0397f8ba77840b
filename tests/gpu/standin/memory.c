/* Device memory, pinned memory and copies. */
#include <string.h>

#include "standin.h"

#define CAPACITY (INT64_C(4) << 30)
#define FIRST_ADDRESS (UINT64_C(1) << 62) /* no process has memory there */
#define ALIGNMENT 256

static struct array {
    struct array *older;
    CUdeviceptr address;
    size_t bytes;
    int device;
    char *memory;
} * newest;

static CUdeviceptr next_address = FIRST_ADDRESS;
static size_t allocated;
static int64_t bus_bytes;

int64_t standin_bus_bytes(void)
{
    return bus_bytes;
}

bool standin_is_device_address(CUdeviceptr address)
{
    return address >= FIRST_ADDRESS && address < next_address;
}

static const struct array *last_before(CUdeviceptr address)
{
    const struct array *array = newest;
    while (array && array->address > address)
        array = array->older;
    return array;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    const struct array *array = last_before(ptr);
    STANDIN_REQUIRE(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    if (!array || ptr >= array->address + array->bytes)
        return CUDA_ERROR_INVALID_VALUE;
    *(int *)data = array->device;
    return CUDA_SUCCESS;
}

void *standin_memory(CUdeviceptr address, size_t bytes)
{
    const struct array *array = last_before(address);
    STANDIN_REQUIRE(array && address + bytes <= array->address + array->bytes);
    STANDIN_REQUIRE(array->device == standin_device());
    return array->memory + (address - array->address);
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    standin_device();
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    *total = CAPACITY;
    *free = CAPACITY - allocated;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    STANDIN_REQUIRE(bytesize > 0);
    STANDIN_MAY_FAIL(CUDA_ERROR_OUT_OF_MEMORY);
    if (allocated + bytesize > (size_t)standin_setting("STANDIN_BYTES", CAPACITY))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct array *array = standin_new(sizeof *array);
    *array = (struct array){newest, next_address, bytesize, standin_device(), standin_new(bytesize)};
    memset(array->memory, 0xff, bytesize);
    newest = array;
    allocated += bytesize;
    next_address += (bytesize / ALIGNMENT + 2) * ALIGNMENT;
    *dptr = array->address;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    struct array **link = &newest;
    while (*link && (*link)->address != dptr)
        link = &(*link)->older;
    struct array *array = *link;
    STANDIN_REQUIRE(array && array->device == standin_device() && standin_is_idle());
    *link = array->older;
    allocated -= array->bytes;
    standin_delete(array->memory);
    standin_delete(array);
    return standin_fails(__func__) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **pp, size_t bytesize)
{
    standin_device();
    STANDIN_MAY_FAIL(CUDA_ERROR_OUT_OF_MEMORY);
    *pp = memset(standin_new(bytesize), 0xff, bytesize);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *p)
{
    standin_device();
    STANDIN_REQUIRE(standin_is_idle());
    standin_delete(p);
    return standin_fails(__func__) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

typedef struct copy {
    void *to;
    const void *from; /* NULL for zeros */
    size_t bytes;
} copy;

static bool run_copy(void *arguments)
{
    const copy *work = arguments;
    if (work->from)
        memcpy(work->to, work->from, work->bytes);
    else
        memset(work->to, 0, work->bytes);
    return true;
}

static CUresult queue_copy(CUstream stream, void *to, const void *from, size_t bytes)
{
    standin_queue(stream, run_copy, &(copy){to, from, bytes}, sizeof(copy));
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount, CUstream hStream)
{
    STANDIN_REQUIRE(srcHost);
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    bus_bytes += (int64_t)ByteCount;
    return queue_copy(hStream, standin_memory(dstDevice, ByteCount), srcHost, ByteCount);
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    bus_bytes += (int64_t)ByteCount;
    return queue_copy(hStream, dstHost, standin_memory(srcDevice, ByteCount), ByteCount);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    STANDIN_REQUIRE(dstDevice + ByteCount <= srcDevice || srcDevice + ByteCount <= dstDevice);
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    return queue_copy(hStream, standin_memory(dstDevice, ByteCount), standin_memory(srcDevice, ByteCount),
                      ByteCount);
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream)
{
    STANDIN_REQUIRE(dstDevice % 4 == 0 && ui == 0);
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    return queue_copy(hStream, standin_memory(dstDevice, 4 * N), NULL, 4 * N);
}
