/* Takes the place of this folder in a build without CUDA. */
#include "gpu/driver.h"

static skf_status survey(bool wanted, const void *memory, void **self, skf_gpu_candidates *candidates)
{
    (void)wanted, (void)memory, (void)self, (void)candidates;
    return skf_fail(SKF_ERROR_UNAVAILABLE,
                    "this build has no CUDA back end: it needs nvcc and cuFFT's header");
}

const skf_gpu_driver skf_gpu_cuda = {.backend = SKF_BACKEND_CUDA, .survey = survey};
