/* The device table for CUDA, on the driver API and cuFFT. */
#include <stdlib.h>
#include <string.h>

#include "gpu/cuda/state.h"

#define LEAST_CAPABILITY 75
#define CUFFT(cuda, function, ...) check_fft(#function, (cuda)->fft.function(__VA_ARGS__))

skf_status skf_cuda_check(const skf_cuda *cuda, const char *function, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return skf_ok();
    const char *text = NULL;
    cuda->api.cuGetErrorString(result, &text);
    return skf_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? SKF_ERROR_MEMORY : SKF_ERROR_SYSTEM,
                    "%s failed: %s (CUDA error %d)", function, text ? text : "no description", (int)result);
}

static skf_status check_fft(const char *function, cufftResult result)
{
    if (result == CUFFT_SUCCESS)
        return skf_ok();
    if (result == CUFFT_ALLOC_FAILED)
        return skf_fail(SKF_ERROR_MEMORY, "out of device memory in %s", function);
    return skf_fail(SKF_ERROR_SYSTEM, "%s failed with cuFFT error %d", function, (int)result);
}

static skf_status enter(void *self)
{
    const skf_cuda *cuda = self;
    return SKF_CUDA(cuda, cuCtxPushCurrent, cuda->context);
}

static void leave(void *self)
{
    const skf_cuda *cuda = self;
    CUcontext popped;
    cuda->api.cuCtxPopCurrent(&popped);
}

static skf_status load_driver(skf_cuda *cuda)
{
    static const char *const files[] = {"libcuda.so.1", NULL};
    static const char *const functions[] = {SKF_CUDA_FUNCTIONS(SKF_LIBRARY_NAME) NULL};
    SKF_TRY(skf_library_load("the NVIDIA driver", files, functions, &cuda->api));

    const skf_status started = SKF_CUDA(cuda, cuInit, 0);
    if (started.code != SKF_OK)
        return skf_fail(SKF_ERROR_UNAVAILABLE, "CUDA finds no usable GPU: %s", started.message);

    /* A driver runs the machine code of any toolkit of its own major version, or of an older one. */
    int version;
    SKF_TRY(SKF_CUDA(cuda, cuDriverGetVersion, &version));
    if (version / 1000 < CUDA_VERSION / 1000)
        return skf_fail(SKF_ERROR_UNAVAILABLE,
                        "the NVIDIA driver serves CUDA %d, but this build needs CUDA %d", version / 1000,
                        CUDA_VERSION / 1000);
    return skf_ok();
}

static skf_status consider(skf_cuda *cuda, int ordinal, skf_gpu_candidates *candidates)
{
    CUdevice device;
    int major, minor;
    SKF_TRY(SKF_CUDA(cuda, cuDeviceGet, &device, ordinal));
    SKF_TRY(
        SKF_CUDA(cuda, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    SKF_TRY(
        SKF_CUDA(cuda, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    if (10 * major + minor < LEAST_CAPABILITY)
        return skf_ok();

    /* MIG slices share a PCI address. Only this version of the call gives each a UUID of its own. */
    CUuuid uuid;
    char address[32];
    SKF_TRY(SKF_CUDA(cuda, cuDeviceGetUuid_v2, &uuid, device));
    SKF_TRY(SKF_CUDA(cuda, cuDeviceGetPCIBusId, address, sizeof address, device));
    cuda->candidates[candidates->count] = device;
    skf_gpu_add_candidate(candidates, &uuid, sizeof uuid, address);
    return skf_ok();
}

static skf_status find_holder(const skf_cuda *cuda, const void *memory, int *ordinal)
{
    if (cuda->api.cuPointerGetAttribute(ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (CUdeviceptr)memory) !=
        CUDA_SUCCESS)
        return skf_fail(SKF_ERROR_ARGUMENT, "CUDA knows no device memory at %p", memory);
    return skf_ok();
}

static skf_status survey(bool wanted, const void *memory, void **self, skf_gpu_candidates *candidates)
{
    (void)wanted;
    skf_cuda *cuda = *self = calloc(1, sizeof *cuda);
    if (!cuda)
        return skf_fail(SKF_ERROR_MEMORY, "out of memory for the CUDA back end");
    SKF_TRY(load_driver(cuda));

    int first = 0, count = 1;
    SKF_TRY(memory ? find_holder(cuda, memory, &first) : SKF_CUDA(cuda, cuDeviceGetCount, &count));
    for (int ordinal = first; ordinal < first + count && candidates->count < SKF_GPU_MAX_CANDIDATES;
         ordinal++)
        SKF_TRY(consider(cuda, ordinal, candidates));
    if (candidates->count == 0)
        return skf_fail(SKF_ERROR_UNAVAILABLE, "CUDA finds no GPU of compute capability %d.%d or later",
                        LEAST_CAPABILITY / 10, LEAST_CAPABILITY % 10);

    static const char *const fft_files[] = {"libcufft.so.12", "libcufft.so.11", "libcufft.so", NULL};
    static const char *const functions[] = {SKF_CUFFT_FUNCTIONS(SKF_LIBRARY_NAME) NULL};
    return skf_library_load("cuFFT", fft_files, functions, &cuda->fft);
}

static skf_status rate_device(const skf_cuda *cuda, skf_gpu_info *info)
{
    int units, kilohertz, memory_kilohertz, bus_bits, singles_to_a_double;
    const struct {
        int *value;
        CUdevice_attribute name;
    } asked[] = {{&units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
                 {&kilohertz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
                 {&memory_kilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
                 {&bus_bits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
                 {&singles_to_a_double, CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO}};
    for (size_t i = 0; i < sizeof asked / sizeof asked[0]; i++)
        SKF_TRY(SKF_CUDA(cuda, cuDeviceGetAttribute, asked[i].value, asked[i].name, cuda->device));
    skf_gpu_rate(info, 128e3 * units * kilohertz, 1.0 / singles_to_a_double,
                 2e3 * memory_kilohertz * bus_bits / 8);
    return skf_ok();
}

static skf_status open_device(void *self, int candidate, skf_gpu_info *info)
{
    skf_cuda *cuda = self;
    const CUdevice device = cuda->device = cuda->candidates[candidate];
    SKF_TRY(rate_device(cuda, info));
    SKF_TRY(SKF_CUDA(cuda, cuDeviceGetName, info->name, sizeof info->name, device));

    /* cuFFT, NCCL and the caller's own CUDA code all use the primary context. Like the CUDA runtime, we never
     * release it: making it again would cost each later plan a good part of a second. */
    SKF_TRY(SKF_CUDA(cuda, cuDevicePrimaryCtxRetain, &cuda->context, device));
    SKF_TRY(enter(cuda));
    skf_status status = skf_ok();
    for (int stream = 0; stream < SKF_GPU_STREAMS && status.code == SKF_OK; stream++)
        status = SKF_CUDA(cuda, cuStreamCreate, &cuda->streams[stream], CU_STREAM_NON_BLOCKING);
    leave(cuda);
    return status;
}

static void close_device(void *self)
{
    skf_cuda *cuda = self;
    if (cuda->context && enter(cuda).code == SKF_OK) {
        for (int stream = 0; stream < SKF_GPU_STREAMS && cuda->streams[stream]; stream++)
            cuda->api.cuStreamDestroy(cuda->streams[stream]);
        leave(cuda);
    }
    free(cuda);
}

static skf_status create_fft(void *self, int64_t width, int64_t height, int64_t batch, skf_gpu_object *fft)
{
    const skf_cuda *cuda = self;
    cufftHandle plan;
    SKF_TRY(CUFFT(cuda, cufftCreate, &plan));

    long long lengths[] = {height, width};
    const int rank = height > 1 ? 2 : 1;
    const cufftType type = fft->precision == SKF_PRECISION_DOUBLE ? CUFFT_Z2Z : CUFFT_C2C;
    size_t work_bytes = 0;
    skf_status status = CUFFT(cuda, cufftSetAutoAllocation, plan, 0);
    if (status.code == SKF_OK)
        status = CUFFT(cuda, cufftMakePlanMany64, plan, rank, lengths + 2 - rank, NULL, 1, width * height,
                       NULL, 1, width * height, type, batch, &work_bytes);
    if (status.code != SKF_OK)
        cuda->fft.cufftDestroy(plan);
    fft->number = plan;
    fft->bytes = (int64_t)work_bytes;
    return status;
}

static skf_status run_fft(void *self, skf_gpu_stream stream, const skf_gpu_object *fft,
                          const skf_gpu_object *data, int sign)
{
    const skf_cuda *cuda = self;
    const cufftHandle plan = (cufftHandle)fft->number;
    const int direction = sign < 0 ? CUFFT_FORWARD : CUFFT_INVERSE;
    void *cells = skf_cuda_address(data, 0);
    if (fft->work)
        SKF_TRY(CUFFT(cuda, cufftSetWorkArea, plan, skf_cuda_address(&fft->work->object, 0)));
    SKF_TRY(CUFFT(cuda, cufftSetStream, plan, cuda->streams[stream]));
    if (fft->precision == SKF_PRECISION_DOUBLE)
        return CUFFT(cuda, cufftExecZ2Z, plan, cells, cells, direction);
    return CUFFT(cuda, cufftExecC2C, plan, cells, cells, direction);
}

static skf_status free_memory(void *self, int64_t *bytes)
{
    const skf_cuda *cuda = self;
    size_t free_bytes, total_bytes;
    SKF_TRY(SKF_CUDA(cuda, cuMemGetInfo, &free_bytes, &total_bytes));
    *bytes = (int64_t)free_bytes;
    return skf_ok();
}

static skf_status alloc(void *self, skf_gpu_object *array)
{
    const skf_cuda *cuda = self;
    CUdeviceptr address;
    SKF_TRY(SKF_CUDA(cuda, cuMemAlloc, &address, array->bytes));
    array->number = address;
    return skf_ok();
}

static skf_status borrow(void *self, const skf_gpu_object *array)
{
    const skf_cuda *cuda = self;
    int ordinal;
    CUdevice holder;
    SKF_TRY(find_holder(cuda, array->pointer, &ordinal));
    SKF_TRY(SKF_CUDA(cuda, cuDeviceGet, &holder, ordinal));
    if (holder != cuda->device)
        return skf_fail(SKF_ERROR_ARGUMENT, "an array lies on GPU %d, but the plan on another", ordinal);
    return SKF_CUDA(cuda, cuStreamSynchronize, CU_STREAM_LEGACY);
}

static skf_status alloc_pinned(void *self, skf_gpu_object *pinned)
{
    const skf_cuda *cuda = self;
    return SKF_CUDA(cuda, cuMemAllocHost, &pinned->host, pinned->bytes);
}

static skf_status create_event(void *self, skf_gpu_object *event)
{
    const skf_cuda *cuda = self;
    CUevent handle;
    SKF_TRY(SKF_CUDA(cuda, cuEventCreate, &handle, CU_EVENT_DISABLE_TIMING));
    event->pointer = handle;
    return skf_ok();
}

static skf_status load_module(void *self, skf_gpu_object *module)
{
    const skf_cuda *cuda = self;
    CUmodule handle;
    SKF_TRY(SKF_CUDA(cuda, cuModuleLoadData, &handle, module->program->cuda_images[module->precision]));
    module->pointer = handle;
    return skf_ok();
}

static skf_status find_kernel(void *self, const skf_gpu_object *module, const char *name,
                              skf_gpu_object *kernel)
{
    const skf_cuda *cuda = self;
    CUfunction function;
    SKF_TRY(SKF_CUDA(cuda, cuModuleGetFunction, &function, module->pointer, name));
    kernel->pointer = function;
    /* This is the kernel's launch bound. */
    return SKF_CUDA(cuda, cuFuncGetAttribute, &kernel->threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                    function);
}

static void release(void *self, skf_gpu_object *object)
{
    const skf_cuda *cuda = self;
    switch (object->kind) {
    case SKF_GPU_ARRAY:
        cuda->api.cuMemFree(object->number);
        break;
    case SKF_GPU_PINNED:
        cuda->api.cuMemFreeHost(object->host);
        break;
    case SKF_GPU_EVENT:
        cuda->api.cuEventDestroy(object->pointer);
        break;
    case SKF_GPU_MODULE:
        cuda->api.cuModuleUnload(object->pointer);
        break;
    case SKF_GPU_BORROWED:
    case SKF_GPU_KERNEL: /* belongs to its module */
        break;
    case SKF_GPU_FFT:
        cuda->fft.cufftDestroy((cufftHandle)object->number);
        break;
    }
}

static skf_status upload(void *self, skf_gpu_stream stream, const skf_gpu_object *to, int64_t offset,
                         const void *from, int64_t bytes)
{
    const skf_cuda *cuda = self;
    return SKF_CUDA(cuda, cuMemcpyHtoDAsync, to->number + offset, from, bytes, cuda->streams[stream]);
}

static skf_status download(void *self, skf_gpu_stream stream, void *to, const skf_gpu_object *from,
                           int64_t offset, int64_t bytes)
{
    const skf_cuda *cuda = self;
    return SKF_CUDA(cuda, cuMemcpyDtoHAsync, to, from->number + offset, bytes, cuda->streams[stream]);
}

static skf_status copy(void *self, skf_gpu_stream stream, const skf_gpu_object *to, int64_t to_offset,
                       const skf_gpu_object *from, int64_t from_offset, int64_t bytes)
{
    const skf_cuda *cuda = self;
    return SKF_CUDA(cuda, cuMemcpyDtoDAsync, to->number + to_offset, from->number + from_offset, bytes,
                    cuda->streams[stream]);
}

static skf_status zero(void *self, skf_gpu_stream stream, const skf_gpu_object *array, int64_t offset,
                       int64_t bytes)
{
    const skf_cuda *cuda = self;
    return SKF_CUDA(cuda, cuMemsetD32Async, array->number + offset, 0, bytes / 4, cuda->streams[stream]);
}

static skf_status launch(void *self, skf_gpu_stream stream, const skf_gpu_object *kernel, int64_t groups,
                         const skf_gpu_arguments *arguments)
{
    const skf_cuda *cuda = self;
    /* The parameters as the kernel sees them: the struct, then the pointers, each on its own alignment. */
    CUdeviceptr words[SKF_GPU_MAX_SCALARS / sizeof(CUdeviceptr) + SKF_GPU_MAX_ARRAYS] = {0};
    memcpy(words, arguments->scalars, arguments->scalar_bytes);
    size_t count = (arguments->scalar_bytes + sizeof *words - 1) / sizeof *words;
    for (int i = 0; i < SKF_GPU_MAX_ARRAYS && arguments->arrays[i]; i++)
        words[count++] = arguments->arrays[i]->object.number;

    size_t bytes = count * sizeof *words;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, words, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};
    return SKF_CUDA(cuda, cuLaunchKernel, kernel->pointer, (unsigned)groups, 1, 1, kernel->threads, 1, 1, 0,
                    cuda->streams[stream], NULL, extra);
}

static skf_status record(void *self, skf_gpu_stream stream, skf_gpu_object *event)
{
    const skf_cuda *cuda = self;
    return SKF_CUDA(cuda, cuEventRecord, event->pointer, cuda->streams[stream]);
}

static skf_status after(void *self, skf_gpu_stream stream, const skf_gpu_object *event)
{
    const skf_cuda *cuda = self;
    return SKF_CUDA(cuda, cuStreamWaitEvent, cuda->streams[stream], event->pointer, CU_EVENT_WAIT_DEFAULT);
}

static skf_status wait_event(void *self, const skf_gpu_object *event)
{
    const skf_cuda *cuda = self;
    return SKF_CUDA(cuda, cuEventSynchronize, event->pointer);
}

static skf_status wait_stream(void *self, skf_gpu_stream stream)
{
    const skf_cuda *cuda = self;
    return SKF_CUDA(cuda, cuStreamSynchronize, cuda->streams[stream]);
}

const skf_gpu_driver skf_gpu_cuda = {
    .backend = SKF_BACKEND_CUDA,
    .survey = survey,
    .open = open_device,
    .close = close_device,
    .enter = enter,
    .leave = leave,
    .free_memory = free_memory,
    .alloc = alloc,
    .borrow = borrow,
    .alloc_pinned = alloc_pinned,
    .create_event = create_event,
    .load_module = load_module,
    .find_kernel = find_kernel,
    .create_fft = create_fft,
    .release = release,
    .upload = upload,
    .download = download,
    .copy = copy,
    .zero = zero,
    .launch = launch,
    .run_fft = run_fft,
    .record = record,
    .after = after,
    .wait_event = wait_event,
    .wait = wait_stream,
};
