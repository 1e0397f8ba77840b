#include "imager/sources/mask.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "imager/model_file.h"
#include "imager/sources/placement.h"
#include "io/sky/casa_image.h"
#include "runtime/arrays.h"
#include "runtime/memory.h"

static skf_status describe_mask(const char *path, bool is_casa, skf_image_axes *axes)
{
    skf_cards cards = {0};
    const skf_status status =
        is_casa ? skf_casa_image_describe(path, axes) : skf_fits_describe(path, "the mask", axes, &cards);
    skf_cards_free(&cards);
    return status;
}

static skf_status read_mask(const char *path, const skf_image_axes *image, int channels, int channel,
                            uint8_t *allowed)
{
    struct stat about;
    const bool is_casa = stat(path, &about) == 0 && S_ISDIR(about.st_mode);
    skf_image_axes axes;
    SKF_TRY(describe_mask(path, is_casa, &axes));
    SKF_TRY(skf_check_same_pixels(&axes, "the mask", path, image, "the image"));
    const bool is_third = axes.stokes_axis != 2 && (axes.shape[2] > 1 || axes.stokes_axis == 3);
    const int64_t own_channels = axes.shape[is_third ? 2 : 3], pixels = axes.shape[0] * axes.shape[1];
    if (own_channels != 1 && own_channels != channels)
        return skf_fail(SKF_ERROR_INPUT,
                        "the mask %s has %" PRId64 " channels, but the image %d; give one plane, or one for "
                        "each output channel",
                        path, own_channels, channels);

    float *values = skf_alloc(pixels, sizeof *values);
    skf_status status = values ? skf_ok() : skf_no_memory("the mask");
    memset(allowed, 0, (size_t)pixels);
    for (int64_t plane = 0; plane < axes.shape[2] * axes.shape[3] && status.code == SKF_OK; plane++) {
        const int64_t own = is_third ? plane % axes.shape[2] : plane / axes.shape[2];
        if (own_channels > 1 && channel != SKF_MFS && own != channel)
            continue;
        status = is_casa ? skf_casa_image_read(path, &axes, plane, values)
                         : skf_fits_read(path, &axes, plane, SKF_PRECISION_SINGLE, values);
        for (int64_t i = 0; i < pixels; i++)
            allowed[i] |= fabsf(values[i]) > 0;
    }
    skf_free(values);
    return status;
}

skf_status skf_make_mask(const skf_observation *observation, const skf_plan_options *geometry,
                         const skf_clean_options *clean, int channel, uint8_t *allowed)
{
    const skf_image_axes image = skf_axes_of_plan(observation->centre, geometry);
    const int64_t width = geometry->pixels_x, height = geometry->pixels_y;
    if (clean->mask)
        SKF_TRY(read_mask(clean->mask, &image, observation->channels.count, channel, allowed));
    else
        memset(allowed, 1, (size_t)(width * height));

    const double distance = clean->has_horizon_mask ? fmin(fmax(clean->horizon_mask, 0), M_PI / 2) : 0;
    const double radius = sin(M_PI / 2 - distance);
    const int64_t border_x = llround(clean->border * (double)width);
    const int64_t border_y = llround(clean->border * (double)height);
    for (int64_t y = 0; y < height; y++) {
        const double m = ((double)y - image.reference[1]) * geometry->scale_y;
        const bool is_inside = y >= border_y && y < height - border_y;
        for (int64_t x = 0; x < width; x++) {
            const double l = ((double)x - image.reference[0]) * geometry->scale_x;
            allowed[y * width + x] &=
                is_inside && x >= border_x && x < width - border_x && l * l + m * m < radius * radius;
        }
    }
    return skf_ok();
}

skf_status skf_read_earlier_image(const skf_observation *observation, const skf_plan_options *geometry,
                                  const char *path, void *pixels, double *weight_sum)
{
    static const char role[] = "the earlier image";
    const skf_image_axes image = skf_axes_of_plan(observation->centre, geometry);
    skf_image_axes axes;
    skf_cards cards = {0};
    const skf_status status = skf_fits_describe(path, role, &axes, &cards);
    *weight_sum = skf_cards_number(&cards, "WSCIMGWG", 0, NAN);
    skf_cards_free(&cards);
    SKF_TRY(status);
    SKF_TRY(skf_check_same_pixels(&axes, role, path, &image, "this one"));
    if (axes.shape[2] * axes.shape[3] > 1)
        return skf_fail(SKF_ERROR_INPUT, "%s %s has %" PRId64 " planes; give a file for each", role, path,
                        axes.shape[2] * axes.shape[3]);

    skf_model_header header;
    const skf_precision precision = observation->options.precision;
    SKF_TRY(skf_model_file_describe(path, &header));
    memset(pixels, 0, (size_t)(image.shape[0] * image.shape[1] * skf_real_bytes(precision)));
    return skf_model_file_add(path, &header.layout, 0, 0, (int64_t[]){0, header.layout.pixels[1]}, 1,
                              precision, pixels);
}
