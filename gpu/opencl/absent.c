/* Takes the place of this folder in a build without OpenCL. */
#include "gpu/driver.h"

static skf_status survey(bool wanted, const void *memory, void **self, skf_gpu_candidates *candidates)
{
    (void)wanted, (void)memory, (void)self, (void)candidates;
    return skf_fail(SKF_ERROR_UNAVAILABLE,
                    "this build has no OpenCL back end: it needs the OpenCL and clFFT headers");
}

const skf_gpu_driver skf_gpu_opencl = {.backend = SKF_BACKEND_OPENCL, .survey = survey};
