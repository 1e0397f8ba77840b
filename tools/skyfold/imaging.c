#include "imaging.h"

#include <inttypes.h>
#include <math.h>

#include "report.h"

const char *const imaging_stages[] = {"read",   "weight", "sort",  "grid",  "degrid",
                                      "reduce", "fft",    "clean", "write", NULL};

static void tell(void *context, const char *line)
{
    say(context, "%s", line);
}

skf_image_options imaging_job(session *run, const imaging_settings *settings)
{
    skf_image_options job = job_of_settings(settings, run->operands);
    job.history = run->command_line;
    job.backend = run->shared.backend;
    job.threads = run->shared.threads;
    job.observer = run->observer;
    job.tell = tell;
    job.tell_context = run;
    return job;
}

static json_t *describe_samples(const skf_image_result *result)
{
    return json_pack("{sI sI sI sI sI sI sI}", "read", (json_int_t)result->read, "gridded",
                     (json_int_t)result->gridded, "flagged", (json_int_t)result->flagged, "non_finite",
                     (json_int_t)result->non_finite, "outside_grid", (json_int_t)result->outside_grid,
                     "outside_uv_limits", (json_int_t)result->outside_limits, "autocorrelations",
                     (json_int_t)result->autocorrelations);
}

static json_t *describe_cleaning(session *run, const skf_image_result *result)
{
    say(run,
        "cleaned %" PRId64
        " components in %d major cycle%s; model %.4g Jy, residual RMS %.3g and peak %.3g Jy/beam",
        result->components, result->major_cycles, result->major_cycles == 1 ? "" : "s", result->model_flux,
        result->residual_rms, result->residual_peak);
    return json_pack("{si sI ss so? so? so?}", "major_cycles", result->major_cycles, "components",
                     (json_int_t)result->components, "stopped_by", skf_clean_stop_name(result->stopped_by),
                     "model_flux", json_real(result->model_flux), "residual_rms",
                     json_real(result->residual_rms), "residual_peak", json_real(result->residual_peak));
}

skf_status report_imaging(session *run, const skf_image_options *job, const skf_image_result *result,
                          const char *verb)
{
    const char *precision =
        precision_names[job->precision == SKF_PRECISION_DOUBLE ? PRECISION_DOUBLE : PRECISION_SINGLE];
    if (result->flagged > 0)
        say(run, "%.1f%% of the cross-correlations are flagged",
            100 * (double)result->flagged / (double)(result->read - result->autocorrelations));
    if (result->planes == 0) /* a source list needs no grid */
        say(run, "%s %" PRId64 " of %" PRId64 " samples; %s precision", verb, result->gridded, result->read,
            precision);
    else
        say(run,
            "%s %" PRId64 " of %" PRId64 " samples; grid %" PRId64 " x %" PRId64
            " x %d, support %d, %s precision",
            verb, result->gridded, result->read, result->grid_x, result->grid_y, result->planes,
            result->support_uv, precision);
    say(run, "%s back end, %s, %d thread%s a rank, %s reduce", backend_names[result->backend], result->simd,
        result->threads, result->threads > 1 ? "s" : "", reduce_names[result->reduce]);

    const bool asked_nccl =
        job->reduce == SKF_REDUCE_NCCL || skf_team_inter_node(run->team) == SKF_INTER_NODE_NCCL;
    if (asked_nccl && result->reduce != SKF_REDUCE_NCCL && result->inter_node != SKF_INTER_NODE_NCCL)
        run->observer.warn(run->observer.context, "NCCL was asked for, but had no planes or images to carry");
    json_t *details = json_pack(
        "{si ss ss ss ss ss sf}", "threads", result->threads, "reduce", reduce_names[result->reduce],
        "inter_node", inter_node_names[result->inter_node], "backend", backend_names[result->backend], "simd",
        result->simd, "precision", precision, "epsilon", job->epsilon);
    json_object_set_new(details, "image",
                        json_pack("{sI sI sf}", "width", (json_int_t)result->pixels_x, "height",
                                  (json_int_t)result->pixels_y, "scale_deg", result->scale * 180 / M_PI));
    json_object_set_new(details, "grid",
                        json_pack("{sI sI si si si sI sI}", "width", (json_int_t)result->grid_x, "height",
                                  (json_int_t)result->grid_y, "planes", result->planes, "support_uv",
                                  result->support_uv, "support_w", result->support_w, "tower_slabs",
                                  (json_int_t)result->tower_slabs, "samples",
                                  (json_int_t)result->plan_samples));
    json_object_set_new(details, "passes", json_real(result->passes));
    json_object_set_new(details, "visibilities", describe_samples(result));
    if (job->facets)
        json_object_set_new(details, "facets", json_integer(result->facets));
    if (job->clean)
        json_object_set_new(details, "clean", describe_cleaning(run, result));
    return finish_report(run, details, result->bytes_between_nodes);
}
