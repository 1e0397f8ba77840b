#include "solar/methods/stack_device.h"

#include "solar/methods/spectra.h"

extern const skf_gpu_program skf_gpu_program_lucky;

/* What a kernel has a thread, or a group of threads, for. */
typedef enum extent {
    EACH_PIXEL,
    EACH_FRAME,
    EACH_PIXEL_OF_FRAME,
    GROUP_FOR_FRAME,
} extent;

typedef enum step {
    FILL_GAPS,
    SUM,
    CORRELATE,
    PEAK,
    SETTLE,
    SHIFT,
    LOAD,
    SHARPNESS,
    CHOOSE,
    ADD_WINDOWS,
    FINISH,
} step;

static const struct {
    const char *name;
    extent over;
} steps[SKF_STACK_STEPS] = {
    [FILL_GAPS] = {"lucky_fill_gaps", EACH_PIXEL},
    [SUM] = {"lucky_sum", EACH_PIXEL},
    [CORRELATE] = {"lucky_correlate", EACH_PIXEL_OF_FRAME},
    [PEAK] = {"lucky_peak", GROUP_FOR_FRAME},
    [SETTLE] = {"lucky_settle", EACH_FRAME},
    [SHIFT] = {"lucky_shift", EACH_PIXEL_OF_FRAME},
    [LOAD] = {"lucky_load", GROUP_FOR_FRAME},
    [SHARPNESS] = {"lucky_sharpness", GROUP_FOR_FRAME},
    [CHOOSE] = {"lucky_choose", EACH_FRAME},
    [ADD_WINDOWS] = {"lucky_add_windows", EACH_PIXEL},
    [FINISH] = {"lucky_finish", EACH_PIXEL},
};

static skf_gpu_array *upload_table(skf_gpu *gpu, const void *table, int64_t bytes)
{
    skf_gpu_array *array = skf_gpu_alloc(gpu, bytes, "the tables of stack");
    skf_gpu_upload(gpu, SKF_GPU_COMPUTE, array, 0, table, bytes);
    return array;
}

/* The host makes the tables, so that both work with the same numbers. */
static skf_status upload_tables(skf_device_stack *self, skf_workspace *workspace)
{
    const skf_fourier *fourier = &workspace->fourier;
    skf_spectra spectra;
    SKF_TRY(skf_fourier_init(&workspace->fourier, &workspace->arena, self->batch.n));
    SKF_TRY(skf_spectra_init(&spectra, &workspace->arena, &workspace->fourier, 0, SKF_STACK_TAPER));
    skf_sharpness_band(fourier, spectra.image);
    self->batch.window_sum = (float)spectra.window_sum;
    self->window = upload_table(self->gpu, spectra.window, fourier->pixels * (int64_t)sizeof(float));
    self->window_spectrum =
        upload_table(self->gpu, spectra.window_spectrum, fourier->bins * (int64_t)sizeof(skf_cfloat));
    self->band = upload_table(self->gpu, spectra.band, fourier->bins * (int64_t)sizeof(float));
    self->sharpness_band = upload_table(self->gpu, spectra.image, fourier->bins * (int64_t)sizeof(float));
    return skf_gpu_wait(self->gpu, SKF_GPU_COMPUTE);
}

static bool has_small_factors(int n)
{
    for (int factor = 2; factor <= 13; factor++)
        while (n % factor == 0)
            n /= factor;
    return n == 1;
}

/* A short batch leaves the end of an array alone, but the transforms cover that too, so it starts as zeros.
 */
static skf_gpu_array *zeroed_spectra(skf_gpu *gpu, int64_t bins)
{
    skf_gpu_array *array =
        skf_gpu_alloc(gpu, bins * (int64_t)sizeof(skf_cfloat), "the spectra of a block's tiles");
    skf_gpu_zero(gpu, SKF_GPU_COMPUTE, array, 0, bins * (int64_t)sizeof(skf_cfloat));
    return array;
}

static skf_status prepare(void *context, skf_gpu *gpu, int64_t tiles)
{
    skf_device_stack *self = context;
    const int64_t n = self->batch.n, frames = tiles * self->batch.frames;
    if (skf_gpu_get_info(gpu)->backend == SKF_BACKEND_OPENCL && !has_small_factors((int)n))
        return skf_ok();
    self->gpu = gpu;
    for (int i = 0; i < SKF_STACK_STEPS; i++)
        self->kernels[i] =
            skf_gpu_kernel_find(gpu, &skf_gpu_program_lucky, SKF_PRECISION_SINGLE, steps[i].name);
    self->spectra = zeroed_spectra(gpu, frames * n * n);
    self->products = zeroed_spectra(gpu, frames * n * n);
    self->sums = zeroed_spectra(gpu, tiles * n * n);
    self->states =
        skf_gpu_alloc(gpu, frames * (int64_t)sizeof(skf_lucky_frame), "the shifts of a block's tiles");
    self->has_holes = skf_gpu_alloc(gpu, sizeof(int32_t), "a flag");
    self->frames_fft = skf_gpu_fft_create(gpu, SKF_PRECISION_SINGLE, n, n, frames);
    self->tiles_fft = skf_gpu_fft_create(gpu, SKF_PRECISION_SINGLE, n, n, tiles);

    skf_workspace workspace = {0};
    const skf_status status = upload_tables(self, &workspace);
    skf_arena_free(&workspace.arena);
    return status;
}

static void launch(const skf_device_stack *self, step which, const skf_gpu_arguments *arguments)
{
    const skf_lucky_scalars *batch = &self->batch;
    const skf_gpu_kernel *kernel = self->kernels[which];
    const extent over = steps[which].over;
    const int64_t pixels = over == EACH_PIXEL || over == EACH_PIXEL_OF_FRAME ? batch->n * batch->n : 1;
    const int64_t count = pixels * batch->tiles * (over == EACH_PIXEL ? 1 : batch->frames);
    (over == GROUP_FOR_FRAME ? skf_gpu_launch : skf_gpu_launch_each)(self->gpu, SKF_GPU_COMPUTE, kernel,
                                                                     count, arguments);
}

#define LAUNCH(which, ...) launch(self, which, SKF_GPU_ARGUMENTS(self->batch, __VA_ARGS__))

static void align(skf_device_stack *self, int chosen)
{
    if (chosen < 2)
        return;
    LAUNCH(SUM, self->spectra, self->states, self->sums);
    LAUNCH(CORRELATE, self->spectra, self->sums, self->band, self->products);
    skf_gpu_fft_run(self->gpu, SKF_GPU_COMPUTE, self->frames_fft, self->products, +1);
    LAUNCH(PEAK, self->products, self->states);
    LAUNCH(SETTLE, self->states);
    LAUNCH(SHIFT, self->states, self->spectra);
}

static bool run(void *context, skf_gpu_array *tiles, int64_t count, skf_gpu_array *results)
{
    skf_device_stack *self = context;
    self->batch.tiles = (int32_t)count;
    if (!self->gpu || self->is_idle)
        return false;
    int32_t has_holes = 0;
    skf_gpu_zero(self->gpu, SKF_GPU_COMPUTE, self->has_holes, 0, sizeof has_holes);
    LAUNCH(FILL_GAPS, tiles, self->has_holes);
    skf_gpu_download(self->gpu, SKF_GPU_COMPUTE, &has_holes, self->has_holes, 0, sizeof has_holes);
    skf_gpu_wait(self->gpu, SKF_GPU_COMPUTE);
    if (has_holes) /* pixels that no frame has are rare, and left to the host */
        return false;

    LAUNCH(LOAD, tiles, self->window, self->spectra, self->states);
    skf_gpu_fft_run(self->gpu, SKF_GPU_COMPUTE, self->frames_fft, self->spectra, -1);
    align(self, self->batch.frames);
    LAUNCH(SHARPNESS, self->spectra, self->sharpness_band, self->states);
    LAUNCH(CHOOSE, self->states);
    align(self, self->batch.kept);

    LAUNCH(SUM, self->spectra, self->states, self->sums);
    LAUNCH(ADD_WINDOWS, self->states, self->window_spectrum, self->sums);
    skf_gpu_fft_run(self->gpu, SKF_GPU_COMPUTE, self->tiles_fft, self->sums, +1);
    LAUNCH(FINISH, self->states, self->sums, results);
    return true;
}

const skf_device_job *skf_device_stack_job(skf_device_stack *self, const skf_method_setup *setup, int tile)
{
    /* Spectra, products, and as much again for the transforms' own work. */
    const int64_t bytes = 3 * ((int64_t)setup->frames + 1) * tile * tile * (int64_t)sizeof(skf_cfloat);
    *self = (skf_device_stack){.job = {self, bytes, prepare, run},
                               .batch = {.n = tile, .frames = setup->frames, .kept = setup->kept}};
    return &self->job;
}
