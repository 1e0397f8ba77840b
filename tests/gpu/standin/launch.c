/* Modules and kernels. A group's threads are coroutines, which take turns from one barrier to the next. */
#include <dlfcn.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#include "launch.h"
#include "standin.h"

#define FAT_BINARY_MAGIC 0xba55ed50
#define MOST_THREADS 256
#define MOST_KERNELS 64
#define MOST_PARAMETER_BYTES 4096
#define STACK_BYTES (64 << 10)

struct CUfunc_st {
    void (*code)(void);
    const standin_kernel *description;
    int device;
};

struct CUmod_st {
    struct CUfunc_st kernels[MOST_KERNELS];
    int count;
};

typedef struct launch {
    struct CUfunc_st kernel;
    int groups;
    void *arrays[STANDIN_MOST_ARRAYS];
    alignas(double) char scalars[MOST_PARAMETER_BYTES];
} launch;

typedef struct coroutine {
    void *resume[5];
    bool started, finished;
} coroutine;

struct standin_place standin_place;

static const launch *running;
static coroutine scheduler, threads[MOST_THREADS];
static alignas(64) char stacks[MOST_THREADS][STACK_BYTES];

/* swapcontext() would make a system call at every switch, and the sanitizers cannot follow longjmp(). */
__attribute__((noinline, no_sanitize("address"))) static void enter(coroutine *to)
{
    if (to->started)
        __builtin_longjmp(to->resume, 1);
}

static void thread_main(void);

__attribute__((noinline, no_sanitize("address"))) static void switch_to(coroutine *from, coroutine *to)
{
    static ucontext_t start;
    from->started = true;
    if (__builtin_setjmp(from->resume))
        return;
    enter(to);
    getcontext(&start);
    start.uc_stack = (stack_t){.ss_sp = stacks[standin_place.thread], .ss_size = STACK_BYTES};
    makecontext(&start, thread_main, 0);
    setcontext(&start);
}

void standin_barrier(void)
{
    switch_to(&threads[standin_place.thread], &scheduler);
}

static void thread_main(void)
{
    for (;;) {
        running->kernel.description->call(running->kernel.code, running->scalars, running->arrays);
        threads[standin_place.thread].finished = true;
        standin_barrier();
    }
}

/* Odd groups run their threads backwards, so that a missing barrier shows whichever way the data flows. */
static void run_group(int group, int count)
{
    for (int finished = 0; finished < count;) {
        for (int turn = 0; turn < count; turn++) {
            const int thread = group % 2 ? count - 1 - turn : turn;
            standin_place = (struct standin_place){group, thread, count};
            threads[thread].finished = false;
            switch_to(&scheduler, &threads[thread]);
            finished += threads[thread].finished;
        }
        const bool all_or_none_reach_a_barrier = finished == 0 || finished == count;
        STANDIN_REQUIRE(all_or_none_reach_a_barrier);
    }
}

static bool run_launch(void *arguments)
{
    running = arguments;
    for (int group = running->groups - 1; group >= 0; group--)
        run_group(group, running->kernel.description->threads);
    return true;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    standin_device();
    STANDIN_REQUIRE(image && *(const uint32_t *)image == FAT_BINARY_MAGIC);
    STANDIN_MAY_FAIL(CUDA_ERROR_NO_BINARY_FOR_GPU);
    *module = standin_new(sizeof **module);
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod)
{
    standin_device();
    STANDIN_REQUIRE(standin_is_idle());
    standin_delete(hmod);
    return standin_fails(__func__) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    STANDIN_REQUIRE(hmod && hmod->count < MOST_KERNELS);
    STANDIN_MAY_FAIL(CUDA_ERROR_NOT_FOUND);
    char description[256];
    snprintf(description, sizeof description, "%s_description", name);
    void *code = dlsym(RTLD_DEFAULT, name);
    if (!code)
        return CUDA_ERROR_NOT_FOUND;
    CUfunction kernel = hmod->kernels;
    while (kernel->code && memcmp(&kernel->code, &code, sizeof code) != 0)
        kernel++;
    hmod->count += !kernel->code;
    *hfunc = kernel;
    memcpy(&kernel->code, &code, sizeof code);
    kernel->description = dlsym(RTLD_DEFAULT, description);
    kernel->device = standin_device();
    STANDIN_REQUIRE(kernel->description && kernel->description->threads <= MOST_THREADS);
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
    STANDIN_REQUIRE(hfunc && attrib == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    *pi = hfunc->description->threads;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes,
                        CUstream hStream, void **kernelParams, void **extra)
{
    STANDIN_REQUIRE(f && f->device == standin_device() && (int)blockDimX == f->description->threads);
    STANDIN_REQUIRE(gridDimX > 0 && gridDimX <= INT32_MAX && sharedMemBytes == 0);
    STANDIN_REQUIRE(gridDimY == 1 && gridDimZ == 1 && blockDimY == 1 && blockDimZ == 1);
    STANDIN_REQUIRE(!kernelParams && extra && extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER &&
                    extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == CU_LAUNCH_PARAM_END);
    STANDIN_MAY_FAIL(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);

    const CUdeviceptr *words = extra[1];
    const size_t bytes = *(const size_t *)extra[3], count = bytes / sizeof *words;
    const size_t first_array = (f->description->scalar_bytes + sizeof *words - 1) / sizeof *words;
    STANDIN_REQUIRE(bytes <= MOST_PARAMETER_BYTES && count - first_array <= STANDIN_MOST_ARRAYS);
    launch work = {.kernel = *f, .groups = (int)gridDimX};
    memcpy(work.scalars, words, f->description->scalar_bytes);
    for (size_t word = first_array; word < count; word++)
        work.arrays[word - first_array] = standin_memory(words[word], 1);
    standin_queue(hStream, run_launch, &work, sizeof work);
    return CUDA_SUCCESS;
}
