/* cuFFT's packed complex transforms, done by FFTW. */
#include <string.h>

#include <cufft.h>
#include <fftw3.h>

#include "standin.h"

#define MOST_PLANS 64

typedef struct transform {
    int device, rank, lengths[2], batch, sign;
    cufftType type;
    size_t bytes; /* of the data, and of the work area */
    bool allocates;
    CUstream stream;
    void *data, *work;
} transform;

static transform *plans[MOST_PLANS];

static transform *find(cufftHandle plan)
{
    STANDIN_REQUIRE(plan >= 0 && plan < MOST_PLANS && plans[plan] && plans[plan]->device == standin_device());
    return plans[plan];
}

cufftResult cufftCreate(cufftHandle *handle)
{
    STANDIN_MAY_FAIL(CUFFT_ALLOC_FAILED);
    for (*handle = 0; plans[*handle]; ++*handle)
        STANDIN_REQUIRE(*handle + 1 < MOST_PLANS);
    plans[*handle] = standin_new(sizeof(transform));
    *plans[*handle] = (transform){.device = standin_device(), .allocates = true};
    return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle plan)
{
    standin_delete(find(plan));
    plans[plan] = NULL;
    return standin_fails(__func__) ? CUFFT_INTERNAL_ERROR : CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle plan, int autoAllocate)
{
    STANDIN_REQUIRE(find(plan)->rank == 0);
    STANDIN_MAY_FAIL(CUFFT_INTERNAL_ERROR);
    find(plan)->allocates = autoAllocate;
    return CUFFT_SUCCESS;
}

cufftResult cufftMakePlanMany64(cufftHandle plan, int rank, long long *n, long long *inembed,
                                long long istride, long long idist, long long *onembed, long long ostride,
                                long long odist, cufftType type, long long batch, size_t *workSize)
{
    transform *made = find(plan);
    STANDIN_REQUIRE(made->rank == 0 && !made->allocates && (rank == 1 || rank == 2) && batch > 0);
    const long long cells = rank == 1 ? n[0] : n[0] * n[1];
    STANDIN_REQUIRE(!inembed && !onembed && istride == 1 && ostride == 1 && idist == cells && odist == cells);
    STANDIN_REQUIRE(type == CUFFT_C2C || type == CUFFT_Z2Z);
    STANDIN_MAY_FAIL(CUFFT_INTERNAL_ERROR);
    made->rank = rank;
    made->lengths[0] = (int)n[0];
    made->lengths[1] = rank == 2 ? (int)n[1] : 1;
    made->batch = (int)batch;
    made->type = type;
    *workSize = made->bytes =
        cells * batch * (type == CUFFT_C2C ? sizeof(cufftComplex) : sizeof(cufftDoubleComplex));
    return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle plan, void *workArea)
{
    STANDIN_MAY_FAIL(CUFFT_INTERNAL_ERROR);
    find(plan)->work = standin_memory((CUdeviceptr)workArea, find(plan)->bytes);
    return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream)
{
    STANDIN_MAY_FAIL(CUFFT_INTERNAL_ERROR);
    find(plan)->stream = stream;
    return CUFFT_SUCCESS;
}

static bool run_transform(void *arguments)
{
    const transform *t = arguments;
    const int cells = t->lengths[0] * t->lengths[1];
    memset(t->work, 0xff, t->bytes);
    if (t->type == CUFFT_C2C) {
        fftwf_plan plan = fftwf_plan_many_dft(t->rank, t->lengths, t->batch, t->data, NULL, 1, cells, t->data,
                                              NULL, 1, cells, t->sign, FFTW_ESTIMATE);
        fftwf_execute(plan);
        fftwf_destroy_plan(plan);
    } else {
        fftw_plan plan = fftw_plan_many_dft(t->rank, t->lengths, t->batch, t->data, NULL, 1, cells, t->data,
                                            NULL, 1, cells, t->sign, FFTW_ESTIMATE);
        fftw_execute(plan);
        fftw_destroy_plan(plan);
    }
    return true;
}

static cufftResult queue_transform(cufftHandle plan, cufftType type, void *in, void *out, int direction)
{
    transform work = *find(plan);
    STANDIN_REQUIRE(work.type == type && work.work && in == out);
    STANDIN_REQUIRE(direction == CUFFT_FORWARD || direction == CUFFT_INVERSE);
    work.sign = direction == CUFFT_FORWARD ? FFTW_FORWARD : FFTW_BACKWARD;
    work.data = standin_memory((CUdeviceptr)in, work.bytes);
    standin_queue(work.stream, run_transform, &work, sizeof work);
    return CUFFT_SUCCESS;
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex *idata, cufftComplex *odata, int direction)
{
    STANDIN_MAY_FAIL(CUFFT_EXEC_FAILED);
    return queue_transform(plan, CUFFT_C2C, idata, odata, direction);
}

cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex *idata, cufftDoubleComplex *odata,
                         int direction)
{
    STANDIN_MAY_FAIL(CUFFT_EXEC_FAILED);
    return queue_transform(plan, CUFFT_Z2Z, idata, odata, direction);
}
