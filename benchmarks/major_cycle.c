/* Times an imager's later residuals beside a bare plan that degrids the same samples in one call and grids
 * them in another, in alternating rounds.
 *
 *     major_cycle INPUT PIXELS SCALE */
#include <stdlib.h>
#include <time.h>

#include <skyfold/units.h>

#include "imager/imager.h"

enum {
    ROUNDS = 7
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, compare);
    return values[ROUNDS / 2];
}

static skf_status race(skf_context *context, skf_imager *imager, const float *model, float *image)
{
    double start = now(), residual[ROUNDS], bare[ROUNDS], ratios[ROUNDS];
    SKF_TRY(skf_imager_residual(imager, 0, 0, model, image));
    const double first = now() - start;

    skf_plan *plan;
    const skf_view *view = skf_cache_view(&imager->cache, (skf_part){0}, 0);
    SKF_TRY(skf_plan_create_in(context, &imager->geometry, view->blocks, view->count, &plan));
    skf_status status = skf_ok();
    for (int round = 0; round < ROUNDS && status.code == SKF_OK; round++) {
        start = now();
        status = skf_imager_residual(imager, 0, 0, model, image);
        residual[round] = now() - start;
        start = now();
        if (status.code == SKF_OK)
            status = skf_plan_predict(plan, model, view->residuals, SKF_SUBTRACT | SKF_UNWEIGHTED);
        if (status.code == SKF_OK)
            status = skf_plan_image(plan, (const void *const *)view->residuals, image, NULL, 0);
        bare[round] = now() - start;
        ratios[round] = residual[round] / bare[round];
    }
    skf_plan_destroy(plan);
    SKF_TRY(status);
    printf("first residual %.2f s, later %.2f s, two calls %.2f s, ratio %.2f, passes %g\n", first,
           median(residual), median(bare), median(ratios), imager->result.passes);
    return skf_ok();
}

static skf_status run(skf_context *context, const char *const *arguments)
{
    skf_image_options options;
    skf_image_options_init(&options);
    options.inputs = arguments;
    options.input_count = 1;
    options.backend = SKF_BACKEND_CPU;
    SKF_TRY(skf_parse_size(arguments[1], &options.pixels_x, &options.pixels_y));
    SKF_TRY(skf_parse_angle(arguments[2], &options.scale));
    skf_imager *imager;
    SKF_TRY(skf_imager_open(context, &options, &imager));
    const int64_t pixels = options.pixels_x * options.pixels_y;
    float *images = skf_alloc(2 * pixels, sizeof *images);
    for (int64_t i = 0; images && i < pixels; i += 1009)
        images[i] = 1e-3F;
    const skf_status status =
        images ? race(context, imager, images, images + pixels) : skf_no_memory("the images");
    skf_free(images);
    skf_imager_close(imager);
    return status;
}

int main(int argc, char **argv)
{
    skf_context *context = NULL;
    skf_status status = argc == 4 ? skf_context_create(NULL, NULL, &context)
                                  : skf_fail(SKF_ERROR_ARGUMENT, "it takes INPUT PIXELS SCALE");
    if (status.code == SKF_OK)
        status = run(context, (const char *const *)argv + 1);
    skf_context_destroy(context);
    if (status.code != SKF_OK)
        fprintf(stderr, "major_cycle: %s\n", status.message);
    return status.code != SKF_OK;
}
