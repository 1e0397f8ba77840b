#include "options/settings.h"

#include <strings.h>

#include <skyfold/units.h>

/* Below this, rounding in single precision is too much of the error allowed. */
static const double least_single_epsilon = 1e-5;

const char *const precision_names[] = {"auto", "single", "double", NULL};
const char *const reduce_names[] = {"auto", "mpi", "ring", "nccl", "fused", "route", "local", "strips", NULL};
const char *const parity_names[] = {"all", "even", "odd", NULL};
const char *const frame_names[] = {"input", "topo", "bary", "lsrk", NULL};
const char *const backend_names[] = {"auto", "cpu", "cuda", "opencl", NULL};

skf_status parse_pols(const option *self UNUSED, char *const *values, void *field)
{
    skf_image_options *job = &((imaging_settings *)field)->job;
    return skf_parse_pols(values[0], job->pols, &job->pol_count);
}

skf_status parse_fields(const option *self UNUSED, char *const *values, void *field)
{
    imaging_settings *settings = field;
    settings->selection.fields = settings->fields;
    settings->selection.field_count = SKF_ALL_FIELDS;
    if (strcasecmp(values[0], "all") == 0)
        return skf_ok();
    return skf_parse_indices(values[0], settings->fields, MOST_LISTED_FIELDS,
                             &settings->selection.field_count);
}

skf_status parse_spws(const option *self UNUSED, char *const *values, void *field)
{
    imaging_settings *settings = field;
    settings->selection.spws = settings->spws;
    return skf_parse_indices(values[0], settings->spws, SKF_MAX_BANDS, &settings->selection.spw_count);
}

skf_status parse_channels(const option *self UNUSED, char *const *values, void *field)
{
    skf_selection *selection = &((imaging_settings *)field)->selection;
    return skf_parse_range(values[0], &selection->first_channel, &selection->end_channel);
}

skf_status parse_interval(const option *self UNUSED, char *const *values, void *field)
{
    skf_selection *selection = &((imaging_settings *)field)->selection;
    return skf_parse_range(values[0], &selection->first_step, &selection->end_step);
}

void set_imaging_defaults(void *settings)
{
    imaging_settings *self = settings;
    skf_image_options_init(&self->job);
    skf_selection_init(&self->selection);
    skf_clean_options_init(&self->clean);
}

skf_image_options job_of_settings(const imaging_settings *settings, word_list inputs)
{
    skf_image_options job = settings->job;
    const bool is_double = settings->precision == PRECISION_DOUBLE ||
                           (settings->precision == PRECISION_AUTO && job.epsilon < least_single_epsilon);
    job.inputs = (const char *const *)inputs.words;
    job.input_count = inputs.count;
    job.selection = &settings->selection;
    job.clean = settings->cleans ? &settings->clean : NULL;
    job.mf_weighting |= job.clean && job.clean->join_channels;
    job.precision = is_double ? SKF_PRECISION_DOUBLE : SKF_PRECISION_SINGLE;
    return job;
}
