/* Loading OpenCL, listing its devices, and opening one. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/opencl/state.h"

#include <CL/cl_ext.h>

#define MAX_PLATFORMS 16

skf_status skf_opencl_check(const char *function, cl_int result)
{
    if (result == CL_SUCCESS)
        return skf_ok();
    if (result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY ||
        result == CL_INVALID_BUFFER_SIZE)
        return skf_fail(SKF_ERROR_MEMORY, "out of device memory in %s", function);
    return skf_fail(SKF_ERROR_SYSTEM, "%s failed with OpenCL error %d", function, (int)result);
}

/* Asking OpenCL loads every vendor's compiler, which is slow, so `auto` first looks for a GPU's device file.
 */
static bool may_have_gpu(void)
{
    glob_t found;
    const bool any = glob("/dev/{dri/renderD*,kfd,nvidiactl,dxg}", GLOB_BRACE, NULL, &found) == 0;
    globfree(&found);
    return any;
}

/* Positions need doubles in either precision, and doubles are added to planes by compare-and-swap. */
static bool is_capable(const skf_opencl *opencl, cl_device_id device)
{
    char extensions[16384];
    return opencl->api.clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL) ==
               CL_SUCCESS &&
           strstr(extensions, "cl_khr_fp64") && strstr(extensions, "cl_khr_int64_base_atomics");
}

static void add_candidate(skf_opencl *opencl, cl_device_id device, skf_gpu_candidates *candidates)
{
    char address[32] = "";
    cl_device_pci_bus_info_khr bus;
    if (opencl->api.clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof bus, &bus, NULL) == CL_SUCCESS)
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

skf_status skf_opencl_survey(bool wanted, void **self, skf_gpu_candidates *candidates)
{
    if (!wanted && !may_have_gpu())
        return skf_fail(SKF_ERROR_UNAVAILABLE, "this machine has no GPU");
    skf_opencl *opencl = *self = calloc(1, sizeof *opencl);
    if (!opencl)
        return skf_fail(SKF_ERROR_MEMORY, "out of memory for the OpenCL back end");

    static const char *const files[] = {"libOpenCL.so.1", NULL};
    static const char *const functions[] = {SKF_OPENCL_FUNCTIONS(SKF_LIBRARY_NAME) NULL};
    SKF_TRY(skf_library_load("the OpenCL library", files, functions, &opencl->api));

    list_devices(opencl, CL_DEVICE_TYPE_GPU, candidates);
    if (wanted && candidates->count == 0)
        list_devices(opencl, CL_DEVICE_TYPE_ALL, candidates);
    if (candidates->count == 0)
        return skf_fail(SKF_ERROR_UNAVAILABLE,
                        "OpenCL finds no device with double precision; is the vendor's driver installed?");
    return skf_opencl_start_fft(opencl);
}

skf_status skf_opencl_open(void *self, int candidate, skf_gpu_info *info)
{
    skf_opencl *opencl = self;
    cl_device_id device = opencl->device = opencl->candidates[candidate];
    char name[1024];
    cl_ulong largest;
    SKF_TRY(SKF_OPENCL(opencl, clGetDeviceInfo, device, CL_DEVICE_NAME, sizeof name, name, NULL));
    SKF_TRY(SKF_OPENCL(opencl, clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof largest,
                       &largest, NULL));
    snprintf(info->name, sizeof info->name, "%.*s", (int)sizeof info->name - 1, name);
    info->largest_array = (int64_t)largest;

    cl_int error;
    opencl->context = opencl->api.clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    SKF_TRY(skf_opencl_check("clCreateContext", error));
    for (int stream = 0; stream < SKF_GPU_STREAMS; stream++) {
        opencl->queues[stream] = opencl->api.clCreateCommandQueue(opencl->context, device, 0, &error);
        SKF_TRY(skf_opencl_check("clCreateCommandQueue", error));
    }
    return skf_ok();
}

void skf_opencl_close(void *self)
{
    skf_opencl *opencl = self;
    skf_opencl_stop_fft(opencl);
    for (int stream = 0; stream < SKF_GPU_STREAMS && opencl->queues[stream]; stream++)
        opencl->api.clReleaseCommandQueue(opencl->queues[stream]);
    if (opencl->context)
        opencl->api.clReleaseContext(opencl->context);
    free(opencl);
}
