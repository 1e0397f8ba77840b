/* What the files of the OpenCL driver share. */
#ifndef SKF_GPU_OPENCL_STATE_H
#define SKF_GPU_OPENCL_STATE_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <clFFT.h>

#include "gpu/driver.h"
#include "gpu/library.h"

/* clang-format off */
#define SKF_OPENCL_FUNCTIONS(X)                                                                              \
    X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) X(clReleaseContext)          \
    X(clCreateCommandQueue) X(clReleaseCommandQueue) X(clFlush) X(clFinish)                                  \
    X(clCreateBuffer) X(clReleaseMemObject) X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject)                 \
    X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) X(clEnqueueCopyBuffer) X(clEnqueueFillBuffer)             \
    X(clCreateProgramWithSource) X(clBuildProgram) X(clGetProgramBuildInfo) X(clReleaseProgram)              \
    X(clCreateKernel) X(clGetKernelWorkGroupInfo) X(clSetKernelArg) X(clEnqueueNDRangeKernel)                \
    X(clReleaseKernel) X(clEnqueueMarkerWithWaitList) X(clEnqueueBarrierWithWaitList) X(clWaitForEvents)     \
    X(clReleaseEvent)

#define SKF_CLFFT_FUNCTIONS(X)                                                                               \
    X(clfftSetup) X(clfftTeardown) X(clfftCreateDefaultPlan) X(clfftDestroyPlan) X(clfftSetPlanPrecision)    \
    X(clfftSetPlanScale) X(clfftSetPlanBatchSize) X(clfftBakePlan) X(clfftGetTmpBufSize)                     \
    X(clfftEnqueueTransform)
/* clang-format on */

typedef struct skf_opencl {
    struct {
        SKF_OPENCL_FUNCTIONS(SKF_LIBRARY_POINTER)
    } api;
    struct {
        SKF_CLFFT_FUNCTIONS(SKF_LIBRARY_POINTER)
    } fft;
    bool fft_started;
    cl_device_id candidates[SKF_GPU_MAX_CANDIDATES], device;
    cl_context context;
    cl_command_queue queues[SKF_GPU_STREAMS];
} skf_opencl;

/* For the results of clFFT too, which extend OpenCL's. */
skf_status skf_opencl_check(const char *function, cl_int result);

/* Calls a function that returns its error, and gives a status. */
#define SKF_OPENCL(opencl, function, ...) skf_opencl_check(#function, (opencl)->api.function(__VA_ARGS__))

/* context.c */
skf_status skf_opencl_survey(bool wanted, void **self, skf_gpu_candidates *candidates);
skf_status skf_opencl_open(void *self, int candidate, skf_gpu_info *info);
void skf_opencl_close(void *self);

/* fft.c */
skf_status skf_opencl_start_fft(skf_opencl *opencl);
void skf_opencl_stop_fft(skf_opencl *opencl);
skf_status skf_opencl_create_fft(void *self, int64_t width, int64_t height, int64_t batch,
                                 skf_gpu_object *fft);
skf_status skf_opencl_run_fft(void *self, skf_gpu_stream stream, const skf_gpu_object *fft,
                              const skf_gpu_object *data, int sign);

#endif
