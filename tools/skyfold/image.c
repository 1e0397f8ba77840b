/* skyfold image */
#include <limits.h>

#include "imaging.h"
#include "options/cleaning.h"

static void apply_paramfile(session *run, const skf_paramfile *file, imaging_settings *settings)
{
    skf_image_options *job = &settings->job;
    if (job->pixels_x == 0) {
        job->pixels_x = file->grid_x ? file->grid_x : file->grid_y;
        job->pixels_y = file->grid_y ? file->grid_y : file->grid_x;
    }
    if (job->reduce == SKF_REDUCE_AUTO && file->reduce_method >= 0)
        job->reduce = file->reduce_method == 0 ? SKF_REDUCE_MPI : SKF_REDUCE_RING;
    if (run->shared.threads == 0)
        run->shared.threads = file->threads;
    job->span_binms = true;
    settings->selection.binms = file->binms;

    if (file->w_support || file->w_planes)
        say(run, "w_support and num_w_planes are not used: --epsilon sets the accuracy");
    if (file->ignored) {
        char warning[512];
        snprintf(warning, sizeof warning, "%s has keys that mean nothing here: %s", settings->paramfile,
                 file->ignored);
        run->observer.warn(run->observer.context, warning);
    }
}

/* The counts become those of both runs, and the rest is the later one's. */
static void add_result(skf_image_result *total, skf_image_result later)
{
    later.read += total->read;
    later.gridded += total->gridded;
    later.autocorrelations += total->autocorrelations;
    later.flagged += total->flagged;
    later.non_finite += total->non_finite;
    later.outside_limits += total->outside_limits;
    later.outside_grid += total->outside_grid;
    later.bytes_between_nodes += total->bytes_between_nodes;
    later.components += total->components;
    later.major_cycles = later.major_cycles > total->major_cycles ? later.major_cycles : total->major_cycles;
    later.stopped_by = later.stopped_by > total->stopped_by ? later.stopped_by : total->stopped_by;
    *total = later;
}

static skf_status image_datasets(session *run, const skf_paramfile *file, const skf_image_options *common,
                                 skf_image_result *total)
{
    for (int i = 0; i < file->dataset_count; i++) {
        char name[PATH_MAX];
        snprintf(name, sizeof name, "%s-dataset%d", common->name, i + 1);
        skf_image_options job = *common;
        job.inputs = &file->datasets[i];
        job.input_count = 1;
        job.name = file->dataset_count > 1 ? name : common->name;
        skf_image_result result;
        skf_image_result_init(&result);
        SKF_TRY(skf_image_files(run->team, &job, &result));
        add_result(total, result);
    }
    return skf_ok();
}

static skf_status image(session *run, imaging_settings *settings, const skf_paramfile *file)
{
    if (file)
        apply_paramfile(run, file, settings);
    settle_cleaning(settings);
    const skf_image_options job = imaging_job(run, settings);
    skf_image_result result;
    skf_image_result_init(&result);
    if (job.input_count > 0)
        SKF_TRY(skf_image_files(run->team, &job, &result));
    else if (file && file->dataset_count > 0)
        SKF_TRY(image_datasets(run, file, &job, &result));
    else
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "image needs an INPUT, or a --paramfile that names one; see skyfold image --help");
    return report_imaging(run, &job, &result, "gridded");
}

static skf_status run_image(session *run, void *settings)
{
    const char *path = ((imaging_settings *)settings)->paramfile;
    skf_paramfile *file = NULL;
    skf_status status = skf_team_agree(run->team, path ? skf_paramfile_read(path, &file) : skf_ok());
    if (status.code == SKF_OK)
        status = image(run, settings, file);
    skf_paramfile_destroy(file);
    return status;
}

static const example examples[] = {
    {"a cleaned image and a picture of it, with size and scale picked from the data",
     "skyfold image obs.ms --clean --preview"},
    {"extended sources over a wide band, with the model written back for self-calibration",
     "skyfold image obs.ms --multiscale --channels-out 8 --join-channels --fit-spectral-pol 3 --save-model"},
    {"Briggs weights and a PSF, on 8 ranks",
     "mpirun -n 8 skyfold image obs.ms --size 4096 --scale 1.5asec --weight briggs:-0.5 --psf"},
    {"a cube of 16 channels in Stokes I and V, from many subbands",
     "skyfold image SB*.ms --size 2048 --scale 5asec --channels-out 16 --pol I,V --name cube"},
    {"through direction-dependent gains; facets-image-pb.fits is in true flux",
     "skyfold image obs.ms --size 8192 --scale 1.5asec --facets facets.reg --solutions gains.h5 --clean "
     "--name facets"},
    {"the residual of a model, within 8 GiB of memory",
     "skyfold image obs.ms --size 4096 --scale 1.5asec --subtract sky-model.fits --memory 8G"},
    {0},
};

const command image_command = {
    .name = "image",
    .operands = "INPUT...",
    .most_operands = INT_MAX,
    .summary = "make a dirty or a cleaned image from visibilities",
    .description =
        "Grids visibilities with the full w term and writes the dirty image as FITS, in WSClean's "
        "conventions; with "
        "--clean it deconvolves that too. An "
        "INPUT is a Measurement Set, a UVFITS file or a binMS folder. Several inputs make one image, at the "
        "phase centre of the first. Indices start at 0.",
    .examples = examples,
    .options = image_options,
    .shared = IMAGING_TAKES,
    .stages = imaging_stages,
    .settings_size = sizeof(imaging_settings),
    .set_defaults = set_imaging_defaults,
    .run = run_image,
};
