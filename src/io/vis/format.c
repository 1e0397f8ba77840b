#include "io/vis/format.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <skyfold/block.h>

#include "io/fits/wcs.h"
#include "runtime/memory.h"
#include "runtime/numbers.h"

void(skf_selection_init)(skf_selection *selection)
{
    SKF_SIZED_START(selection, binms);
    selection->field = -1;
}

skf_status skf_input_allocate(skf_input *input, int64_t fields, int64_t bands)
{
    if (fields < 1 || fields > SKF_MAX_FIELDS)
        return skf_fail(SKF_ERROR_INPUT, "%s describes %" PRId64 " fields; from 1 to %d can be read",
                        input->path, fields, SKF_MAX_FIELDS);
    if (bands < 1 || bands > SKF_MAX_BANDS)
        return skf_fail(SKF_ERROR_INPUT,
                        "%s describes %" PRId64 " spectral windows; from 1 to %d can be read", input->path,
                        bands, SKF_MAX_BANDS);
    input->fields = calloc((size_t)fields, sizeof *input->fields);
    input->bands = calloc((size_t)bands, sizeof *input->bands);
    if (!input->fields || !input->bands)
        return skf_no_memory("the fields and bands of an input");
    input->field_count = (int)fields;
    input->band_count = (int)bands;
    return skf_ok();
}

skf_status skf_band_allocate(const skf_input *input, skf_band *band, int64_t channels)
{
    if (channels < 1 || channels > SKF_MAX_CHANNELS)
        return skf_fail(SKF_ERROR_INPUT, "%s has a window of %" PRId64 " channels; from 1 to %d can be read",
                        input->path, channels, SKF_MAX_CHANNELS);
    band->frequencies = calloc((size_t)channels, sizeof *band->frequencies);
    band->widths = calloc((size_t)channels, sizeof *band->widths);
    if (!band->frequencies || !band->widths)
        return skf_no_memory("the channels of an input");
    band->stored_channels = band->channels = channels;
    band->flux_scale = 1;
    return skf_ok();
}

void skf_note_dish(skf_input *input, double diameter)
{
    if (isfinite(diameter) && diameter > 0 && (input->dish_diameter == 0 || diameter < input->dish_diameter))
        input->dish_diameter = diameter;
}

void skf_note_site(skf_input *input, const double site[3])
{
    if (hypot(hypot(site[0], site[1]), site[2]) < 7e6)
        memcpy(input->site, site, sizeof input->site);
}

void skf_input_warn(skf_input *input, const char *format, ...)
{
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    const size_t used = strlen(input->warning);
    snprintf(input->warning + used, sizeof input->warning - used, "%s%.200s: %s", used ? "\n" : "",
             input->path, line);
}

/* WSClean does not read the convention, and a pipeline that calls it may make up for that. */
void skf_note_flux_scale(skf_input *input, const skf_selection *selection, const char *unit,
                         const char *convention)
{
    const double janskys = fmin(skf_unit_ratio(unit, "Jy"), skf_unit_ratio(unit, "Jy/beam"));
    const bool is_sum = strcasecmp(convention, "sum") == 0;
    if (fabs(janskys - 1) > 0 || strncasecmp(unit, "mJy", 3) == 0 || skf_is_temperature(unit))
        skf_input_warn(input, "its values are in %.20s, but the headers will say Jy", unit);
    if (is_sum && selection->counts_as_wsclean)
        skf_input_warn(input, "by its convention I = XX + YY, but the mean is imaged, as by WSClean");
    for (int i = 0; is_sum && !selection->counts_as_wsclean && i < input->band_count; i++)
        input->bands[i].flux_scale = input->bands[i].correlations[0] < SKF_POL_I ? 2 : 1;
}

void skf_spread_weights(const float *row_weights, const skf_band *band, float *weights)
{
    const int64_t length = band->channels * band->correlation_count;
    memcpy(weights, row_weights, (size_t)band->correlation_count * sizeof *weights);
    for (int64_t done = band->correlation_count; done < length; done *= 2)
        memcpy(weights + done, weights, (size_t)skf_min(done, length - done) * sizeof *weights);
}

void skf_input_release(skf_input *input)
{
    for (int i = 0; input->bands && i < input->band_count; i++) {
        free(input->bands[i].frequencies);
        free(input->bands[i].widths);
        free(input->bands[i].dopplers);
    }
    free(input->bands);
    free(input->antenna_names);
    free(input->fields);
    free(input->times);
    free(input->step_numbers);
    free(input->extents);
}
