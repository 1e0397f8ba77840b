/* The device layer, on the back end that the argument names. */
#include <complex.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "gpu/device.h"
#include "gpu/kernels/sum.h"

#define SKIPPED 77

extern const skf_gpu_program skf_gpu_program_sum;

static skf_backend backend;

static void assert_ok(skf_status status)
{
    assert_string_equal(status.message, "");
}

static int open_device(void **state)
{
    setenv("SKYFOLD_GPU_MEMORY", "16M", 1);
    return skf_gpu_open(NULL, backend, (skf_gpu **)state).code;
}

static int close_device(void **state)
{
    skf_gpu_close(*state);
    return 0;
}

static void events_order_three_streams(void **state)
{
    enum {
        COUNT = 1001
    };
    skf_gpu *gpu = *state;
    const int64_t bytes = COUNT * sizeof(double);
    double *host = skf_gpu_alloc_pinned(gpu, bytes, "the test");
    skf_gpu_array *sum = skf_gpu_alloc(gpu, bytes, "the test"), *term = skf_gpu_alloc(gpu, bytes, "the test");
    skf_gpu_event *event = skf_gpu_event_create(gpu);
    const skf_gpu_kernel *add =
        skf_gpu_kernel_find(gpu, &skf_gpu_program_sum, SKF_PRECISION_DOUBLE, "add_array");
    assert_ok(skf_gpu_wait_event(gpu, event));
    for (int i = 0; i < COUNT; i++)
        host[i] = i + 0.5;

    skf_gpu_upload(gpu, SKF_GPU_COPY, term, 0, host, bytes);
    skf_gpu_record(gpu, SKF_GPU_COPY, event);
    skf_gpu_after(gpu, SKF_GPU_COMPUTE, event);
    skf_gpu_zero(gpu, SKF_GPU_COMPUTE, sum, 0, 8);
    skf_gpu_copy(gpu, SKF_GPU_COMPUTE, sum, 8, term, 8, bytes - 8);
    const skf_sum_scalars part = {.count = COUNT - 3, .sum_start = 1, .term_start = 3};
    skf_gpu_launch_each(gpu, SKF_GPU_COMPUTE, add, part.count, SKF_GPU_ARGUMENTS(part, sum, term));
    skf_gpu_record(gpu, SKF_GPU_COMPUTE, event);
    skf_gpu_after(gpu, SKF_GPU_REDUCE, event);
    skf_gpu_download(gpu, SKF_GPU_REDUCE, host, sum, 0, bytes);
    assert_ok(skf_gpu_wait(gpu, SKF_GPU_REDUCE));

    assert_true(host[0] == 0);
    for (int i = 1; i < COUNT; i++)
        assert_true(host[i] == (i <= part.count ? 2 * i + 3 : i + 0.5));
}

static void check_fft(skf_gpu *gpu, int width, int height, int sign)
{
    enum {
        BATCH = 2
    };
    const int cells = width * height;
    const int64_t bytes = BATCH * cells * sizeof(double complex);
    double complex *host = skf_gpu_alloc_pinned(gpu, bytes, "the test");
    skf_gpu_array *data = skf_gpu_alloc(gpu, bytes, "the test");
    skf_gpu_fft *fft = skf_gpu_fft_create(gpu, SKF_PRECISION_DOUBLE, width, height, BATCH);
    assert_ok(skf_gpu_status(gpu));

    memset(host, 0, bytes);
    for (int b = 0; b < BATCH; b++)
        host[b * cells + (height - 1) * width + b + 1] = 1;
    skf_gpu_upload(gpu, SKF_GPU_COMPUTE, data, 0, host, bytes);
    skf_gpu_fft_run(gpu, SKF_GPU_COMPUTE, fft, data, sign);
    skf_gpu_download(gpu, SKF_GPU_COMPUTE, host, data, 0, bytes);
    assert_ok(skf_gpu_wait(gpu, SKF_GPU_COMPUTE));

    for (int i = 0; i < BATCH * cells; i++) {
        const int b = i / cells, y = i % cells / width, x = i % width;
        const double turns = (double)x * (b + 1) / width + (double)y * (height - 1) / height;
        assert_true(cabs(host[i] - cexp(sign * 2 * M_PI * I * turns)) < 1e-13);
    }
    skf_gpu_free(gpu, fft);
    skf_gpu_free(gpu, data);
    skf_gpu_free(gpu, host);
    assert_int_equal(skf_gpu_room(gpu), 16 << 20);
}

static void an_impulse_transforms_to_a_wave(void **state)
{
    check_fft(*state, 48, 20, +1);
    check_fft(*state, 48, 1, -1);
}

static void running_out_of_memory_can_be_forgiven(void **state)
{
    skf_gpu *gpu = *state;
    assert_non_null(skf_gpu_alloc(gpu, 10 << 20, "planes"));
    assert_null(skf_gpu_alloc(gpu, 10 << 20, "a batch"));
    assert_null(skf_gpu_alloc(gpu, 1, "a byte"));
    assert_int_equal(skf_gpu_status(gpu).code, SKF_ERROR_MEMORY);
    assert_non_null(
        strstr(skf_gpu_status(gpu).message, "for a batch: 10485760 bytes needed, 6291456 to be had"));
    skf_gpu_forgive_memory(gpu);
    assert_non_null(skf_gpu_alloc(gpu, 6 << 20, "a batch"));
}

static void a_copy_beyond_an_array_fails_the_device(void **state)
{
    skf_gpu *gpu = *state;
    skf_gpu_zero(gpu, SKF_GPU_COMPUTE, skf_gpu_alloc(gpu, 64, "the test"), 4, 64);
    skf_gpu_forgive_memory(gpu);
    assert_int_equal(skf_gpu_wait(gpu, SKF_GPU_COPY).code, SKF_ERROR_ARGUMENT);
}

int main(int argc, char **argv)
{
    backend = argc > 1 && strcmp(argv[1], "cuda") == 0 ? SKF_BACKEND_CUDA : SKF_BACKEND_OPENCL;
    skf_gpu *gpu;
    const skf_status status = skf_gpu_open(NULL, backend, &gpu);
    skf_gpu_close(gpu);
    if (status.code == SKF_ERROR_UNAVAILABLE) {
        puts(status.message);
        return SKIPPED;
    }

    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(events_order_three_streams, open_device, close_device),
        cmocka_unit_test_setup_teardown(an_impulse_transforms_to_a_wave, open_device, close_device),
        cmocka_unit_test_setup_teardown(running_out_of_memory_can_be_forgiven, open_device, close_device),
        cmocka_unit_test_setup_teardown(a_copy_beyond_an_array_fails_the_device, open_device, close_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
