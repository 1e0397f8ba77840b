/* skyfold predict */
#include <limits.h>

#include "imaging.h"

static skf_status change_column(skf_column_change *field, skf_column_change change)
{
    if (*field != SKF_COLUMN_REPLACE && *field != change)
        return skf_fail(SKF_ERROR_ARGUMENT, "give only one of --add and --subtract");
    *field = change;
    return skf_ok();
}

static skf_status parse_add(const option *self UNUSED, char *const *values UNUSED, void *field)
{
    return change_column(field, SKF_COLUMN_ADD);
}

static skf_status parse_subtract(const option *self UNUSED, char *const *values UNUSED, void *field)
{
    return change_column(field, SKF_COLUMN_SUBTRACT);
}

static const option options[] = {
    {"model", "FILE",
     "the model in Jy per pixel: a FITS image or cube, the prefix of WSClean's model files, "
     "or a source list",
     parse_text, SETTING(job.model), NULL},
    {"column", "NAME", "the column to write, which is added if it is missing (default: MODEL_DATA)",
     parse_text, SETTING(job.column), NULL},
    {"add", NULL, "add the model to what the column holds", parse_add, SETTING(job.column_change), NULL},
    {"subtract", NULL, "take the model off what the column holds", parse_subtract, SETTING(job.column_change),
     NULL},
    {"pol", "LIST", "polarisations, from I,Q,U,V,XX,XY,YX,YY,RR,RL,LR,LL (default: those of the model)",
     parse_pols, 0, NULL},
    SELECTION_OPTIONS,
    {"channels-out", "N", "the number of the model's channels (default: as many as it has files for)",
     parse_count, SETTING(job.channels_out), NULL},
    FRAME_OPTION,
    {"intervals-out", "N", "the number of its intervals (default: likewise)", parse_count,
     SETTING(job.intervals_out), NULL},
    FACET_OPTIONS,
    GRIDDING_OPTIONS,
    {0},
};

static skf_status run_predict(session *run, void *settings)
{
    const skf_image_options job = imaging_job(run, settings);
    if (!job.model)
        return skf_fail(SKF_ERROR_ARGUMENT, "predict needs --model; see skyfold predict --help");
    skf_image_result result;
    skf_image_result_init(&result);
    SKF_TRY(skf_predict_files(run->team, &job, &result));
    return report_imaging(run, &job, &result, "predicted");
}

static const example examples[] = {
    {"fill MODEL_DATA from a model image", "skyfold predict obs.ms --model sky-model.fits"},
    {"from WSClean's sky-0000-model.fits, sky-0001-model.fits and on, into another column",
     "mpirun -n 8 skyfold predict obs.ms --model sky --column SKY_MODEL"},
    {"take a bright source out of the data",
     "skyfold predict obs.ms --model bright-model.fits --column CORRECTED_DATA --subtract"},
    {0},
};

const command predict_command = {
    .name = "predict",
    .operands = "INPUT...",
    .least_operands = 1,
    .most_operands = INT_MAX,
    .summary = "turn a model image into visibilities",
    .description =
        "Writes the visibilities of a model into one column of each INPUT, a Measurement Set, and changes "
        "nothing else. It is the adjoint of image, without the weights: 1 Jy at the centre predicts 1. "
        "Until the run ends, the column has the keyword SKYFOLD_INCOMPLETE.",
    .examples = examples,
    .options = options,
    .shared = IMAGING_TAKES,
    .stages = imaging_stages,
    .settings_size = sizeof(imaging_settings),
    .set_defaults = set_imaging_defaults,
    .run = run_predict,
};
