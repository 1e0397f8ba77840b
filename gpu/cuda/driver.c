/* The device table for CUDA, on the driver API. */
#include <string.h>

#include "gpu/cuda/state.h"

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
    .survey = skf_cuda_survey,
    .open = skf_cuda_open,
    .close = skf_cuda_close,
    .enter = skf_cuda_enter,
    .leave = skf_cuda_leave,
    .free_memory = free_memory,
    .alloc = alloc,
    .alloc_pinned = alloc_pinned,
    .create_event = create_event,
    .load_module = load_module,
    .find_kernel = find_kernel,
    .create_fft = skf_cuda_create_fft,
    .release = release,
    .upload = upload,
    .download = download,
    .copy = copy,
    .zero = zero,
    .launch = launch,
    .run_fft = skf_cuda_run_fft,
    .record = record,
    .after = after,
    .wait_event = wait_event,
    .wait = wait_stream,
};
