/* The device table for OpenCL 1.2. A stream is an in-order queue. */
#include <stdlib.h>
#include <string.h>

#include "gpu/opencl/state.h"

/* OpenCL has no current device, and makes an event only when it is recorded. */
static skf_status enter(void *self)
{
    (void)self;
    return skf_ok();
}

static void leave(void *self)
{
    (void)self;
}

static skf_status create_event(void *self, skf_gpu_object *event)
{
    (void)self, (void)event;
    return skf_ok();
}

/* OpenCL does not say what is free, only what there is. */
static skf_status free_memory(void *self, int64_t *bytes)
{
    const skf_opencl *opencl = self;
    cl_ulong total;
    SKF_TRY(SKF_OPENCL(opencl, clGetDeviceInfo, opencl->device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof total,
                       &total, NULL));
    *bytes = (int64_t)total;
    return skf_ok();
}

static skf_status create_buffer(const skf_opencl *opencl, cl_mem_flags flags, skf_gpu_object *object)
{
    cl_int error;
    object->pointer = opencl->api.clCreateBuffer(opencl->context, flags, object->bytes, NULL, &error);
    return skf_opencl_check("clCreateBuffer", error);
}

static skf_status alloc(void *self, skf_gpu_object *array)
{
    return create_buffer(self, CL_MEM_READ_WRITE, array);
}

/* Vendors pin a buffer that they allocate on the host, and know its mapping when it is used in a copy. */
static skf_status alloc_pinned(void *self, skf_gpu_object *pinned)
{
    const skf_opencl *opencl = self;
    SKF_TRY(create_buffer(opencl, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, pinned));
    cl_int error;
    pinned->host =
        opencl->api.clEnqueueMapBuffer(opencl->queues[SKF_GPU_COPY], pinned->pointer, CL_TRUE,
                                       CL_MAP_READ | CL_MAP_WRITE, 0, pinned->bytes, 0, NULL, NULL, &error);
    if (error != CL_SUCCESS)
        opencl->api.clReleaseMemObject(pinned->pointer);
    return skf_opencl_check("clEnqueueMapBuffer", error);
}

static skf_status describe_build_failure(const skf_opencl *opencl, cl_program program)
{
    size_t bytes = 0;
    opencl->api.clGetProgramBuildInfo(program, opencl->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (!log)
        return skf_fail(SKF_ERROR_SYSTEM, "the OpenCL compiler failed");
    opencl->api.clGetProgramBuildInfo(program, opencl->device, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    for (char *end = log; (end = strchr(end, '\n'));)
        *end = ' ';
    const skf_status status = skf_fail(SKF_ERROR_SYSTEM, "the OpenCL compiler failed: %s", log);
    free(log);
    return status;
}

static skf_status load_module(void *self, skf_gpu_object *module)
{
    const skf_opencl *opencl = self;
    const char *source = module->program->source;
    cl_int error;
    module->pointer = opencl->api.clCreateProgramWithSource(opencl->context, 1, &source, NULL, &error);
    SKF_TRY(skf_opencl_check("clCreateProgramWithSource", error));

    /* Some compilers print their warnings on the user's terminal. */
    const char *options =
        module->precision == SKF_PRECISION_DOUBLE ? "-w -DSKF_DOUBLE=1" : "-w -DSKF_DOUBLE=0";
    error = opencl->api.clBuildProgram(module->pointer, 1, &opencl->device, options, NULL, NULL);
    const skf_status status = error == CL_BUILD_PROGRAM_FAILURE
                                  ? describe_build_failure(opencl, module->pointer)
                                  : skf_opencl_check("clBuildProgram", error);
    if (status.code != SKF_OK)
        opencl->api.clReleaseProgram(module->pointer);
    return status;
}

static skf_status find_kernel(void *self, const skf_gpu_object *module, const char *name,
                              skf_gpu_object *kernel)
{
    const skf_opencl *opencl = self;
    cl_int error;
    kernel->pointer = opencl->api.clCreateKernel(module->pointer, name, &error);
    SKF_TRY(skf_opencl_check("clCreateKernel", error));

    size_t shape[3] = {0};
    const skf_status status = SKF_OPENCL(opencl, clGetKernelWorkGroupInfo, kernel->pointer, opencl->device,
                                         CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof shape, shape, NULL);
    if (status.code != SKF_OK)
        opencl->api.clReleaseKernel(kernel->pointer);
    kernel->threads = (int)shape[0];
    return status;
}

static void release(void *self, skf_gpu_object *object)
{
    const skf_opencl *opencl = self;
    cl_command_queue queue = opencl->queues[SKF_GPU_COPY];
    switch (object->kind) {
    case SKF_GPU_PINNED:
        opencl->api.clEnqueueUnmapMemObject(queue, object->pointer, object->host, 0, NULL, NULL);
        opencl->api.clFinish(queue);
        /* fall through */
    case SKF_GPU_ARRAY:
        opencl->api.clReleaseMemObject(object->pointer);
        break;
    case SKF_GPU_EVENT:
        if (object->pointer)
            opencl->api.clReleaseEvent(object->pointer);
        break;
    case SKF_GPU_MODULE:
        opencl->api.clReleaseProgram(object->pointer);
        break;
    case SKF_GPU_KERNEL:
        opencl->api.clReleaseKernel(object->pointer);
        break;
    case SKF_GPU_FFT:
        opencl->fft.clfftDestroyPlan(&(clfftPlanHandle){object->number});
        break;
    }
}

static skf_status upload(void *self, skf_gpu_stream stream, const skf_gpu_object *to, int64_t offset,
                         const void *from, int64_t bytes)
{
    const skf_opencl *opencl = self;
    return SKF_OPENCL(opencl, clEnqueueWriteBuffer, opencl->queues[stream], to->pointer, CL_FALSE, offset,
                      bytes, from, 0, NULL, NULL);
}

static skf_status download(void *self, skf_gpu_stream stream, void *to, const skf_gpu_object *from,
                           int64_t offset, int64_t bytes)
{
    const skf_opencl *opencl = self;
    return SKF_OPENCL(opencl, clEnqueueReadBuffer, opencl->queues[stream], from->pointer, CL_FALSE, offset,
                      bytes, to, 0, NULL, NULL);
}

static skf_status copy(void *self, skf_gpu_stream stream, const skf_gpu_object *to, int64_t to_offset,
                       const skf_gpu_object *from, int64_t from_offset, int64_t bytes)
{
    const skf_opencl *opencl = self;
    return SKF_OPENCL(opencl, clEnqueueCopyBuffer, opencl->queues[stream], from->pointer, to->pointer,
                      from_offset, to_offset, bytes, 0, NULL, NULL);
}

static skf_status zero(void *self, skf_gpu_stream stream, const skf_gpu_object *array, int64_t offset,
                       int64_t bytes)
{
    const skf_opencl *opencl = self;
    const cl_uint pattern = 0;
    return SKF_OPENCL(opencl, clEnqueueFillBuffer, opencl->queues[stream], array->pointer, &pattern,
                      sizeof pattern, offset, bytes, 0, NULL, NULL);
}

static skf_status launch(void *self, skf_gpu_stream stream, const skf_gpu_object *kernel, int64_t groups,
                         const skf_gpu_arguments *arguments)
{
    const skf_opencl *opencl = self;
    SKF_TRY(
        SKF_OPENCL(opencl, clSetKernelArg, kernel->pointer, 0, arguments->scalar_bytes, arguments->scalars));
    for (int i = 0; i < SKF_GPU_MAX_ARRAYS && arguments->arrays[i]; i++)
        SKF_TRY(SKF_OPENCL(opencl, clSetKernelArg, kernel->pointer, i + 1, sizeof(cl_mem),
                           &arguments->arrays[i]->object.pointer));
    const size_t threads = kernel->threads, all_threads = groups * threads;
    return SKF_OPENCL(opencl, clEnqueueNDRangeKernel, opencl->queues[stream], kernel->pointer, 1, NULL,
                      &all_threads, &threads, 0, NULL, NULL);
}

static skf_status record(void *self, skf_gpu_stream stream, skf_gpu_object *event)
{
    const skf_opencl *opencl = self;
    cl_event marker;
    SKF_TRY(SKF_OPENCL(opencl, clEnqueueMarkerWithWaitList, opencl->queues[stream], 0, NULL, &marker));
    release(self, event);
    event->pointer = marker;
    /* Another queue may wait for an event only once its own queue has been flushed. */
    return SKF_OPENCL(opencl, clFlush, opencl->queues[stream]);
}

static skf_status after(void *self, skf_gpu_stream stream, const skf_gpu_object *event)
{
    const skf_opencl *opencl = self;
    cl_event marker = event->pointer;
    return marker ? SKF_OPENCL(opencl, clEnqueueBarrierWithWaitList, opencl->queues[stream], 1, &marker, NULL)
                  : skf_ok();
}

static skf_status wait_event(void *self, const skf_gpu_object *event)
{
    const skf_opencl *opencl = self;
    cl_event marker = event->pointer;
    return marker ? SKF_OPENCL(opencl, clWaitForEvents, 1, &marker) : skf_ok();
}

static skf_status wait_stream(void *self, skf_gpu_stream stream)
{
    const skf_opencl *opencl = self;
    return SKF_OPENCL(opencl, clFinish, opencl->queues[stream]);
}

const skf_gpu_driver skf_gpu_opencl = {
    .backend = SKF_BACKEND_OPENCL,
    .survey = skf_opencl_survey,
    .open = skf_opencl_open,
    .close = skf_opencl_close,
    .enter = enter,
    .leave = leave,
    .free_memory = free_memory,
    .alloc = alloc,
    .alloc_pinned = alloc_pinned,
    .create_event = create_event,
    .load_module = load_module,
    .find_kernel = find_kernel,
    .create_fft = skf_opencl_create_fft,
    .release = release,
    .upload = upload,
    .download = download,
    .copy = copy,
    .zero = zero,
    .launch = launch,
    .run_fft = skf_opencl_run_fft,
    .record = record,
    .after = after,
    .wait_event = wait_event,
    .wait = wait_stream,
};
