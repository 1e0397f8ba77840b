/* What is refused before any work is done. */
#include <inttypes.h>
#include <string.h>

#include "runtime/numbers.h"
#include "solar/reconstruction.h"

enum {
    DEFAULT_LAST_MODE = 21
};

void(skf_solar_options_init)(skf_solar_options *options)
{
    SKF_SIZED_START(options, observer);
    options->last_mode = DEFAULT_LAST_MODE;
    options->wavelength = options->diameter = options->obscuration = options->scale = options->defocus = NAN;
}

static skf_status check_speckle_options(const skf_solar_options *options)
{
    if (options->method != SKF_SOLAR_SPECKLE && (options->ao_modes != 0 || options->narrow_files != 0))
        return skf_fail(SKF_ERROR_ARGUMENT, "%s is for --method speckle only",
                        options->ao_modes ? "--ao-modes" : "--narrow-band");
    if (options->ao_modes < 0 || options->ao_modes > SKF_SOLAR_MAX_AO_MODES)
        return skf_fail(SKF_ERROR_ARGUMENT, "--ao-modes is %d, and may be at most %d", options->ao_modes,
                        SKF_SOLAR_MAX_AO_MODES);
    if (options->narrow_files == 0 &&
        (options->narrow_dark || options->narrow_flat || options->narrow_output))
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "a narrow band's dark, flat or output needs --narrow-band frames");
    if (options->narrow_files != 0 &&
        (options->narrow_files < 0 || !options->narrow || !(options->narrow_output || options->receive)))
        return skf_fail(SKF_ERROR_ARGUMENT, "a narrow band needs frames, and an output of its own");
    return skf_ok();
}

skf_status skf_solar_take_options(skf_solar_options *options, const skf_solar_options *given)
{
    SKF_TRY(SKF_SIZED_TAKE(skf_solar_options, options, given));
    if ((unsigned)options->method > SKF_SOLAR_DIVERSITY)
        return skf_fail(SKF_ERROR_ARGUMENT, "there is no method %d", (int)options->method);
    if (options->frame_files < 1 || !options->frames || !(options->output || options->receive))
        return skf_fail(SKF_ERROR_ARGUMENT, "a reconstruction needs frames, and --output");
    if (options->method == SKF_SOLAR_DIVERSITY && (options->defocused_files < 1 || !options->defocused))
        return skf_fail(SKF_ERROR_ARGUMENT, "diversity needs --defocused frames");
    if (options->method != SKF_SOLAR_DIVERSITY && options->defocused_files != 0)
        return skf_fail(SKF_ERROR_ARGUMENT, "--defocused frames are for --method diversity only");
    if (options->tile != 0 && (options->tile < SKF_SOLAR_MIN_TILE || options->tile > SKF_SOLAR_MAX_TILE))
        return skf_fail(SKF_ERROR_ARGUMENT, "--tile is %d, and must be from %d to %d", options->tile,
                        SKF_SOLAR_MIN_TILE, SKF_SOLAR_MAX_TILE);
    if (!(options->keep >= 0 && options->keep <= 1))
        return skf_fail(SKF_ERROR_ARGUMENT, "--keep is %g, and must be a fraction above 0, up to 1",
                        options->keep);
    if (options->last_mode < SKF_SOLAR_FIRST_MODE || options->last_mode > SKF_SOLAR_MAX_MODE)
        return skf_fail(SKF_ERROR_ARGUMENT, "--modes is %d, and must be from %d to %d", options->last_mode,
                        SKF_SOLAR_FIRST_MODE, SKF_SOLAR_MAX_MODE);
    if (options->threads < 0 || options->threads > SKF_MAX_THREADS)
        return skf_fail(SKF_ERROR_ARGUMENT, "--threads is %d, and may be at most %d", options->threads,
                        SKF_MAX_THREADS);
    if (options->burst < 0 || (options->burst == 1 && options->method == SKF_SOLAR_SPECKLE))
        return skf_fail(SKF_ERROR_ARGUMENT, "--burst is %" PRId64 ", which is too few frames for this method",
                        options->burst);
    return check_speckle_options(options);
}

static skf_status check_output(const skf_reconstruction *self, const char *path, int64_t bytes)
{
    const skf_solar_options *options = &self->options;
    const char *masters[] = {options->dark, options->flat, options->narrow_dark, options->narrow_flat};
    bool is_input = false;
    if (!path)
        return skf_ok();
    for (int i = 0; i < 4; i++)
        is_input |= skf_is_same_file(path, masters[i]);
    for (int channel = 0; channel < self->recording.channel_count; channel++)
        for (int file = 0; file < self->recording.channels[channel].file_count; file++)
            is_input |= skf_is_same_file(path, self->recording.channels[channel].paths[file]);
    if (is_input)
        return skf_fail(SKF_ERROR_ARGUMENT, "%s is an input, and would be overwritten", path);
    return skf_output_check(path, bytes);
}

static skf_status check_length(const skf_reconstruction *self)
{
    const skf_recording *recording = &self->recording;
    const int64_t length = self->options.burst ? self->options.burst : recording->frames,
                  spare = recording->frames % length;
    const int enough_for_speckle = 50;
    if (length > recording->frames)
        return skf_fail(SKF_ERROR_ARGUMENT, "--burst is %" PRId64 ", but there are only %" PRId64 " frames",
                        length, recording->frames);
    if (length * recording->channel_count > SKF_SCATTER_MAX_FRAMES)
        return skf_fail(SKF_ERROR_INPUT,
                        "there are more than %d frames in a burst; --burst cuts them into a series",
                        SKF_SCATTER_MAX_FRAMES);
    if (spare > 0)
        skf_recording_warn(recording,
                           "the last %" PRId64 " of the %" PRId64 " frames do not fill a burst of %" PRId64
                           ", and are left out",
                           spare, recording->frames, length);
    if (self->options.method == SKF_SOLAR_SPECKLE && length > 1 && length < enough_for_speckle)
        skf_recording_warn(recording,
                           "%" PRId64
                           " frames are too few for speckle, which needs %d or more to average the "
                           "seeing; try --method stack",
                           length, enough_for_speckle);
    return skf_ok();
}

static void warn_of_unused(const skf_reconstruction *self)
{
    const skf_solar_options *options = &self->options;
    const struct {
        bool is_given;
        skf_solar_method method;
        const char *option, *name;
    } owned[] = {{options->keep != 0, SKF_SOLAR_STACK, "--keep", "stack"},
                 {options->last_mode != DEFAULT_LAST_MODE, SKF_SOLAR_DIVERSITY, "--modes", "diversity"},
                 {!isnan(options->defocus), SKF_SOLAR_DIVERSITY, "--defocus", "diversity"}};
    for (int i = 0; i < SKF_COUNT_OF(owned); i++)
        if (owned[i].is_given && owned[i].method != options->method)
            skf_recording_warn(&self->recording, "%s is for --method %s, and %s does not use it",
                               owned[i].option, owned[i].name, self->method->name);
}

skf_status skf_solar_check_job(skf_reconstruction *self)
{
    const skf_solar_options *options = &self->options;
    const skf_recording *recording = &self->recording;
    const int64_t bytes =
        self->burst_count * self->images * recording->width * recording->height * (int64_t)sizeof(float);
    warn_of_unused(self);
    SKF_TRY(check_length(self));
    SKF_TRY(check_output(self, options->output, bytes));
    SKF_TRY(check_output(self, options->narrow_output, bytes / self->images));
    SKF_TRY(check_output(self, options->preview, 0));
    if (!self->method->needs_optics)
        return skf_ok();
    return skf_optics_find(options, &recording->channels[0].header,
                           options->defocused_files ? &recording->channels[1].header : NULL, &self->optics);
}
