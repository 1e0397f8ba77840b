/* The device table for OpenCL 1.2 and clFFT. A stream is an in-order queue. */
#include <glob.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <clFFT.h>

#include "gpu/driver.h"
#include "gpu/library.h"

/* clang-format off */
#define OPENCL_FUNCTIONS(X)                                                                              \
    X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) X(clReleaseContext)          \
    X(clCreateCommandQueue) X(clReleaseCommandQueue) X(clFlush) X(clFinish)                                  \
    X(clCreateBuffer) X(clReleaseMemObject) X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject)                 \
    X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) X(clEnqueueCopyBuffer) X(clEnqueueFillBuffer)             \
    X(clCreateProgramWithSource) X(clBuildProgram) X(clGetProgramBuildInfo) X(clReleaseProgram)              \
    X(clCreateKernel) X(clGetKernelWorkGroupInfo) X(clSetKernelArg) X(clEnqueueNDRangeKernel)                \
    X(clReleaseKernel) X(clEnqueueMarkerWithWaitList) X(clEnqueueBarrierWithWaitList) X(clWaitForEvents)     \
    X(clReleaseEvent) X(clGetMemObjectInfo) X(clGetContextInfo) X(clRetainContext)

#define CLFFT_FUNCTIONS(X)                                                                               \
    X(clfftSetup) X(clfftTeardown) X(clfftCreateDefaultPlan) X(clfftDestroyPlan) X(clfftSetPlanPrecision)    \
    X(clfftSetPlanScale) X(clfftSetPlanBatchSize) X(clfftBakePlan) X(clfftGetTmpBufSize)                     \
    X(clfftEnqueueTransform)
/* clang-format on */

typedef struct skf_opencl {
    struct {
        OPENCL_FUNCTIONS(SKF_LIBRARY_POINTER)
    } api;
    struct {
        CLFFT_FUNCTIONS(SKF_LIBRARY_POINTER)
    } fft;
    bool fft_started;
    cl_device_id candidates[SKF_GPU_MAX_CANDIDATES], device;
    cl_context context;
    cl_command_queue queues[SKF_GPU_STREAMS];
} skf_opencl;

/* Calls a function that returns its error, and gives a status. */
#define OPENCL(opencl, function, ...) check(#function, (opencl)->api.function(__VA_ARGS__))
#define CLFFT(opencl, function, ...) check(#function, (cl_int)(opencl)->fft.function(__VA_ARGS__))

#define MAX_PLATFORMS 16
#define INTEL 0x8086

/* For the results of clFFT too, which extend OpenCL's. */
static skf_status check(const char *function, cl_int result)
{
    if (result == CL_SUCCESS)
        return skf_ok();
    if (result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY ||
        result == CL_INVALID_BUFFER_SIZE)
        return skf_fail(SKF_ERROR_MEMORY, "out of device memory in %s", function);
    return skf_fail(SKF_ERROR_SYSTEM, "%s failed with OpenCL error %d", function, (int)result);
}

/* Asking OpenCL loads every vendor's compiler, which is slow, so `auto` first looks for a device file. */
static bool may_have_gpu(void)
{
    glob_t found;
    const bool any = glob("/dev/{dri/renderD*,kfd,nvidiactl,dxg}", GLOB_BRACE, NULL, &found) == 0;
    globfree(&found);
    return any;
}

static bool ask(const skf_opencl *opencl, cl_device_id device, cl_device_info name, void *answer,
                size_t bytes)
{
    return opencl->api.clGetDeviceInfo(device, name, bytes, answer, NULL) == CL_SUCCESS;
}

/* Positions need doubles in either precision, and doubles are added to planes by compare-and-swap. */
static bool is_capable(const skf_opencl *opencl, cl_device_id device)
{
    char extensions[16384];
    return ask(opencl, device, CL_DEVICE_EXTENSIONS, extensions, sizeof extensions) &&
           strstr(extensions, "cl_khr_fp64") && strstr(extensions, "cl_khr_int64_base_atomics");
}

/* AMD's driver has a question of its own, whose answer lacks the domain. */
static bool find_on_bus(const skf_opencl *opencl, cl_device_id device, cl_device_pci_bus_info_khr *bus)
{
    cl_device_topology_amd amd;
    if (ask(opencl, device, CL_DEVICE_PCI_BUS_INFO_KHR, bus, sizeof *bus))
        return true;
    if (!ask(opencl, device, CL_DEVICE_TOPOLOGY_AMD, &amd, sizeof amd) ||
        amd.raw.type != CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD)
        return false;
    *bus = (cl_device_pci_bus_info_khr){0, (cl_uchar)amd.pcie.bus, (cl_uchar)amd.pcie.device,
                                        (cl_uchar)amd.pcie.function};
    return true;
}

static void add_candidate(skf_opencl *opencl, cl_device_id device, skf_gpu_candidates *candidates)
{
    char address[32] = "";
    cl_device_pci_bus_info_khr bus;
    if (find_on_bus(opencl, device, &bus))
        snprintf(address, sizeof address, "%04x:%02x:%02x.%x", bus.pci_domain, bus.pci_bus, bus.pci_device,
                 bus.pci_function);

    const int place = candidates->count;
    opencl->candidates[place] = device;
    if (address[0])
        skf_gpu_add_candidate(candidates, address, strlen(address), address);
    else
        skf_gpu_add_candidate(candidates, &place, sizeof place, address);
}

/* Lists the devices of one platform only, since two may offer the same hardware. */
static void list_devices(skf_opencl *opencl, cl_device_type type, skf_gpu_candidates *candidates)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count;
    if (opencl->api.clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return;
    for (cl_uint p = 0; p < platform_count && p < MAX_PLATFORMS && candidates->count == 0; p++) {
        cl_device_id devices[SKF_GPU_MAX_CANDIDATES];
        cl_uint count;
        if (opencl->api.clGetDeviceIDs(platforms[p], type, SKF_GPU_MAX_CANDIDATES, devices, &count) !=
            CL_SUCCESS)
            continue;
        for (cl_uint d = 0; d < count && d < SKF_GPU_MAX_CANDIDATES; d++)
            if (is_capable(opencl, devices[d]))
                add_candidate(opencl, devices[d], candidates);
    }
}

/* A buffer is of use only in its own context, so that becomes ours. */
static skf_status list_holder(skf_opencl *opencl, cl_mem buffer, skf_gpu_candidates *candidates)
{
    cl_context context;
    cl_device_id devices[SKF_GPU_MAX_CANDIDATES];
    SKF_TRY(OPENCL(opencl, clGetMemObjectInfo, buffer, CL_MEM_CONTEXT, sizeof(cl_context), &context, NULL));
    SKF_TRY(OPENCL(opencl, clGetContextInfo, context, CL_CONTEXT_DEVICES, sizeof devices, devices, NULL));
    SKF_TRY(OPENCL(opencl, clRetainContext, context));
    opencl->context = context;
    if (is_capable(opencl, devices[0]))
        add_candidate(opencl, devices[0], candidates);
    return skf_ok();
}

/* clFFT has one cache for the process. It keeps every context alive until a teardown, which also destroys
 * every plan, so the last device to close does that. */
static pthread_mutex_t users_lock = PTHREAD_MUTEX_INITIALIZER;
static int users;

static skf_status start_fft(skf_opencl *opencl)
{
    static const char *const fft_files[] = {"libclFFT.so.2", NULL};
    static const char *const functions[] = {CLFFT_FUNCTIONS(SKF_LIBRARY_NAME) NULL};
    SKF_TRY(skf_library_load("clFFT", fft_files, functions, &opencl->fft));

    const clfftSetupData setup = {clfftVersionMajor, clfftVersionMinor, clfftVersionPatch, 0};
    pthread_mutex_lock(&users_lock);
    const skf_status status = users > 0 ? skf_ok() : CLFFT(opencl, clfftSetup, &setup);
    opencl->fft_started = status.code == SKF_OK;
    users += opencl->fft_started;
    pthread_mutex_unlock(&users_lock);
    return status;
}

static skf_status survey(bool wanted, const void *memory, void **self, skf_gpu_candidates *candidates)
{
    if (!wanted && !may_have_gpu())
        return skf_fail(SKF_ERROR_UNAVAILABLE, "this machine has no GPU");
    skf_opencl *opencl = *self = calloc(1, sizeof *opencl);
    if (!opencl)
        return skf_fail(SKF_ERROR_MEMORY, "out of memory for the OpenCL back end");

    static const char *const files[] = {"libOpenCL.so.1", NULL};
    static const char *const functions[] = {OPENCL_FUNCTIONS(SKF_LIBRARY_NAME) NULL};
    SKF_TRY(skf_library_load("the OpenCL library", files, functions, &opencl->api));

    if (memory)
        SKF_TRY(list_holder(opencl, (cl_mem)memory, candidates));
    else
        list_devices(opencl, CL_DEVICE_TYPE_GPU, candidates);
    if (wanted && !memory && candidates->count == 0)
        list_devices(opencl, CL_DEVICE_TYPE_ALL, candidates);
    if (candidates->count == 0)
        return skf_fail(SKF_ERROR_UNAVAILABLE,
                        "OpenCL finds no device with double precision; is the vendor's driver installed?");
    return start_fft(opencl);
}

/* OpenCL tells neither the memory's rate nor that of doubles, so these are those of a card for games. Its
 * atomics and clFFT are taken to cost half of that speed. */
static void rate_device(const skf_opencl *opencl, skf_gpu_info *info)
{
    cl_uint units = 0, megahertz = 0, vendor = 0;
    cl_bool shares_memory = CL_FALSE;
    ask(opencl, opencl->device, CL_DEVICE_MAX_COMPUTE_UNITS, &units, sizeof units);
    ask(opencl, opencl->device, CL_DEVICE_MAX_CLOCK_FREQUENCY, &megahertz, sizeof megahertz);
    ask(opencl, opencl->device, CL_DEVICE_VENDOR_ID, &vendor, sizeof vendor);
    ask(opencl, opencl->device, CL_DEVICE_HOST_UNIFIED_MEMORY, &shares_memory, sizeof shares_memory);
    const double multiply_adds = (vendor == INTEL ? 8e6 : 64e6) * units * megahertz / 2;
    skf_gpu_rate(info, multiply_adds, 1.0 / 32, shares_memory ? 25e9 : multiply_adds / 12);
}

static skf_status open_device(void *self, int candidate, skf_gpu_info *info)
{
    skf_opencl *opencl = self;
    cl_device_id device = opencl->device = opencl->candidates[candidate];
    char name[1024];
    cl_ulong largest;
    SKF_TRY(OPENCL(opencl, clGetDeviceInfo, device, CL_DEVICE_NAME, sizeof name, name, NULL));
    SKF_TRY(OPENCL(opencl, clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof largest, &largest,
                   NULL));
    snprintf(info->name, sizeof info->name, "%.*s", (int)sizeof info->name - 1, name);
    info->largest_array = (int64_t)largest;

    rate_device(opencl, info);

    cl_int error = CL_SUCCESS;
    if (!opencl->context)
        opencl->context = opencl->api.clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    SKF_TRY(check("clCreateContext", error));
    for (int stream = 0; stream < SKF_GPU_STREAMS; stream++) {
        opencl->queues[stream] = opencl->api.clCreateCommandQueue(opencl->context, device, 0, &error);
        SKF_TRY(check("clCreateCommandQueue", error));
    }
    return skf_ok();
}

static void close_device(void *self)
{
    skf_opencl *opencl = self;
    pthread_mutex_lock(&users_lock);
    if (opencl->fft_started && --users == 0)
        opencl->fft.clfftTeardown();
    pthread_mutex_unlock(&users_lock);
    for (int stream = 0; stream < SKF_GPU_STREAMS && opencl->queues[stream]; stream++)
        opencl->api.clReleaseCommandQueue(opencl->queues[stream]);
    if (opencl->context)
        opencl->api.clReleaseContext(opencl->context);
    free(opencl);
}

static bool has_only_small_factors(int64_t length)
{
    for (int factor = 2; factor <= 13; factor++)
        while (length > 1 && length % factor == 0)
            length /= factor;
    return length == 1;
}

/* A default plan is in place, on packed and interleaved complex numbers. */
static skf_status bake(skf_opencl *opencl, clfftPlanHandle plan, int64_t batch, skf_gpu_object *fft)
{
    size_t work_bytes;
    SKF_TRY(CLFFT(opencl, clfftSetPlanPrecision, plan,
                  fft->precision == SKF_PRECISION_DOUBLE ? CLFFT_DOUBLE : CLFFT_SINGLE));
    SKF_TRY(CLFFT(opencl, clfftSetPlanScale, plan, CLFFT_BACKWARD, 1));
    SKF_TRY(CLFFT(opencl, clfftSetPlanBatchSize, plan, batch));
    SKF_TRY(CLFFT(opencl, clfftBakePlan, plan, 1, &opencl->queues[SKF_GPU_COMPUTE], NULL, NULL));
    SKF_TRY(CLFFT(opencl, clfftGetTmpBufSize, plan, &work_bytes));
    fft->number = plan;
    fft->bytes = (int64_t)work_bytes;
    return skf_ok();
}

static skf_status create_fft(void *self, int64_t width, int64_t height, int64_t batch, skf_gpu_object *fft)
{
    skf_opencl *opencl = self;
    if (!has_only_small_factors(width) || !has_only_small_factors(height))
        return skf_fail(
            SKF_ERROR_UNAVAILABLE,
            "clFFT cannot transform %lld x %lld cells: lengths must have no prime factor above 13",
            (long long)width, (long long)height);

    clfftPlanHandle plan;
    const size_t lengths[] = {width, height};
    SKF_TRY(CLFFT(opencl, clfftCreateDefaultPlan, &plan, opencl->context, height > 1 ? CLFFT_2D : CLFFT_1D,
                  lengths));
    const skf_status status = bake(opencl, plan, batch, fft);
    if (status.code != SKF_OK)
        opencl->fft.clfftDestroyPlan(&plan);
    return status;
}

static skf_status run_fft(void *self, skf_gpu_stream stream, const skf_gpu_object *fft,
                          const skf_gpu_object *data, int sign)
{
    skf_opencl *opencl = self;
    cl_mem cells = data->pointer, work = fft->work ? fft->work->object.pointer : NULL;
    return CLFFT(opencl, clfftEnqueueTransform, fft->number, sign < 0 ? CLFFT_FORWARD : CLFFT_BACKWARD, 1,
                 &opencl->queues[stream], 0, NULL, NULL, &cells, NULL, work);
}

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
    SKF_TRY(OPENCL(opencl, clGetDeviceInfo, opencl->device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof total, &total,
                   NULL));
    *bytes = (int64_t)total;
    return skf_ok();
}

static skf_status create_buffer(const skf_opencl *opencl, cl_mem_flags flags, skf_gpu_object *object)
{
    cl_int error;
    object->pointer = opencl->api.clCreateBuffer(opencl->context, flags, object->bytes, NULL, &error);
    return check("clCreateBuffer", error);
}

static skf_status alloc(void *self, skf_gpu_object *array)
{
    return create_buffer(self, CL_MEM_READ_WRITE, array);
}

static skf_status borrow(void *self, const skf_gpu_object *array)
{
    const skf_opencl *opencl = self;
    cl_context context;
    size_t bytes;
    SKF_TRY(OPENCL(opencl, clGetMemObjectInfo, array->pointer, CL_MEM_CONTEXT, sizeof(cl_context), &context,
                   NULL));
    SKF_TRY(OPENCL(opencl, clGetMemObjectInfo, array->pointer, CL_MEM_SIZE, sizeof bytes, &bytes, NULL));
    if (context != opencl->context)
        return skf_fail(SKF_ERROR_ARGUMENT, "an array lies in another OpenCL context than the plan");
    if ((int64_t)bytes < array->bytes)
        return skf_fail(SKF_ERROR_ARGUMENT, "a buffer has %zu bytes, but needs %lld", bytes,
                        (long long)array->bytes);
    return skf_ok();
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
    return check("clEnqueueMapBuffer", error);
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
    SKF_TRY(check("clCreateProgramWithSource", error));

    /* Some compilers print their warnings on the user's terminal. */
    const char *options =
        module->precision == SKF_PRECISION_DOUBLE ? "-w -DSKF_DOUBLE=1" : "-w -DSKF_DOUBLE=0";
    error = opencl->api.clBuildProgram(module->pointer, 1, &opencl->device, options, NULL, NULL);
    const skf_status status = error == CL_BUILD_PROGRAM_FAILURE
                                  ? describe_build_failure(opencl, module->pointer)
                                  : check("clBuildProgram", error);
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
    SKF_TRY(check("clCreateKernel", error));

    size_t shape[3] = {0};
    const skf_status status = OPENCL(opencl, clGetKernelWorkGroupInfo, kernel->pointer, opencl->device,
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
    case SKF_GPU_BORROWED:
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
    return OPENCL(opencl, clEnqueueWriteBuffer, opencl->queues[stream], to->pointer, CL_FALSE, offset, bytes,
                  from, 0, NULL, NULL);
}

static skf_status download(void *self, skf_gpu_stream stream, void *to, const skf_gpu_object *from,
                           int64_t offset, int64_t bytes)
{
    const skf_opencl *opencl = self;
    return OPENCL(opencl, clEnqueueReadBuffer, opencl->queues[stream], from->pointer, CL_FALSE, offset, bytes,
                  to, 0, NULL, NULL);
}

static skf_status copy(void *self, skf_gpu_stream stream, const skf_gpu_object *to, int64_t to_offset,
                       const skf_gpu_object *from, int64_t from_offset, int64_t bytes)
{
    const skf_opencl *opencl = self;
    return OPENCL(opencl, clEnqueueCopyBuffer, opencl->queues[stream], from->pointer, to->pointer,
                  from_offset, to_offset, bytes, 0, NULL, NULL);
}

static skf_status zero(void *self, skf_gpu_stream stream, const skf_gpu_object *array, int64_t offset,
                       int64_t bytes)
{
    const skf_opencl *opencl = self;
    const cl_uint pattern = 0;
    return OPENCL(opencl, clEnqueueFillBuffer, opencl->queues[stream], array->pointer, &pattern,
                  sizeof pattern, offset, bytes, 0, NULL, NULL);
}

static skf_status launch(void *self, skf_gpu_stream stream, const skf_gpu_object *kernel, int64_t groups,
                         const skf_gpu_arguments *arguments)
{
    const skf_opencl *opencl = self;
    SKF_TRY(OPENCL(opencl, clSetKernelArg, kernel->pointer, 0, arguments->scalar_bytes, arguments->scalars));
    for (int i = 0; i < SKF_GPU_MAX_ARRAYS && arguments->arrays[i]; i++)
        SKF_TRY(OPENCL(opencl, clSetKernelArg, kernel->pointer, i + 1, sizeof(cl_mem),
                       &arguments->arrays[i]->object.pointer));
    const size_t threads = kernel->threads, all_threads = groups * threads;
    return OPENCL(opencl, clEnqueueNDRangeKernel, opencl->queues[stream], kernel->pointer, 1, NULL,
                  &all_threads, &threads, 0, NULL, NULL);
}

static skf_status record(void *self, skf_gpu_stream stream, skf_gpu_object *event)
{
    const skf_opencl *opencl = self;
    cl_event marker;
    SKF_TRY(OPENCL(opencl, clEnqueueMarkerWithWaitList, opencl->queues[stream], 0, NULL, &marker));
    release(self, event);
    event->pointer = marker;
    /* Another queue may wait for an event only once its own queue has been flushed. */
    return OPENCL(opencl, clFlush, opencl->queues[stream]);
}

static skf_status after(void *self, skf_gpu_stream stream, const skf_gpu_object *event)
{
    const skf_opencl *opencl = self;
    cl_event marker = event->pointer;
    return marker ? OPENCL(opencl, clEnqueueBarrierWithWaitList, opencl->queues[stream], 1, &marker, NULL)
                  : skf_ok();
}

static skf_status wait_event(void *self, const skf_gpu_object *event)
{
    const skf_opencl *opencl = self;
    cl_event marker = event->pointer;
    return marker ? OPENCL(opencl, clWaitForEvents, 1, &marker) : skf_ok();
}

static skf_status wait_stream(void *self, skf_gpu_stream stream)
{
    const skf_opencl *opencl = self;
    return OPENCL(opencl, clFinish, opencl->queues[stream]);
}

const skf_gpu_driver skf_gpu_opencl = {
    .backend = SKF_BACKEND_OPENCL,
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
