/* skyfold solar */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "options/solar.h"
#include "overwrite.h"
#include "report.h"

/* An object whose keys are Noll's indices. */
static json_t *describe_wavefront(const double *coefficients, int modes)
{
    json_t *wavefront = json_object();
    for (int i = 0; i < modes; i++) {
        char key[16];
        snprintf(key, sizeof key, "%d", SKF_SOLAR_FIRST_MODE + i);
        json_object_set_new(wavefront, key, json_number_or_null(coefficients[i]));
    }
    return wavefront;
}

static void describe_frames(const skf_solar_options *job, const skf_solar_summary *summary, json_t *details)
{
    json_t *left_out = json_object(), *bursts = json_array();
    for (int fault = 0; fault < SKF_SOLAR_FAULTS; fault++)
        json_object_set_new(left_out, solar_fault_names[fault], json_integer(summary->left_out[fault]));
    json_object_set_new(details, "left_out", left_out);
    json_object_set_new(details, "banded", json_integer(summary->frames_banded));
    for (const skf_solar_burst *burst = summary->bursts;
         job->burst && burst < summary->bursts + summary->burst_count; burst++)
        json_array_append_new(bursts,
                              json_pack("{sI sI so sf sf so}", "first", (json_int_t)burst->first, "used",
                                        (json_int_t)burst->used, "time", json_number_or_null(burst->time),
                                        "x", burst->x, "y", burst->y, "r0", json_number_or_null(burst->r0)));
    json_object_set_new(details, "bursts", bursts);
}

static json_t *describe(const skf_solar_options *job, const skf_solar_summary *summary)
{
    const skf_scatter_info *scatter = summary->scatter;
    json_t *details =
        json_pack("{si ss ss ss sI sI s{sI sI sI} sf}", "threads", scatter->threads, "backend",
                  backend_names[scatter->backend], "method", solar_method_names[job->method], "scatter",
                  scatter_names[job->scatter], "tile", (json_int_t)scatter->tile_width, "strips",
                  (json_int_t)scatter->strips, "frames", "read", (json_int_t)summary->frames, "used",
                  (json_int_t)summary->frames_used, "kept", (json_int_t)summary->frames_kept, "largest_shift",
                  summary->largest_shift);
    describe_frames(job, summary, details);
    if (job->ao_modes)
        json_object_set_new(details, "ao_efficiency", json_number_or_null(summary->ao_efficiency));
    if (summary->r0)
        json_object_set_new(details, "r0", json_number_or_null(summary->median_r0));
    if (summary->modes)
        json_object_set_new(details, "zernike",
                            describe_wavefront(summary->median_wavefront, summary->modes));
    if (!summary->r0 && !summary->modes)
        return details;

    json_t *tiles = json_array();
    for (int64_t i = 0; i < scatter->tiles_x * scatter->tiles_y; i++) {
        json_t *tile = json_pack("{sf sf}", "x", summary->centres[2 * i], "y", summary->centres[2 * i + 1]);
        if (summary->r0)
            json_object_set_new(tile, "r0", json_number_or_null(summary->r0[i]));
        if (summary->modes)
            json_object_set_new(tile, "zernike",
                                describe_wavefront(summary->wavefronts + i * summary->modes, summary->modes));
        json_array_append_new(tiles, tile);
    }
    json_object_set_new(details, "tiles", tiles);
    return details;
}

static void say_wavefront(session *run, const skf_solar_summary *summary)
{
    enum {
        IN_LINE = 6,
        WIDTH = 24
    };
    double squares = 0;
    for (int i = 0; i < summary->modes; i++)
        squares += summary->median_wavefront[i] * summary->median_wavefront[i];
    say(run, "The wavefront is %.3f rad rms. Noll's modes in radians, the median over tiles:", sqrt(squares));
    for (int first = 0; first < summary->modes; first += IN_LINE) {
        char line[IN_LINE * WIDTH] = "";
        for (int i = first; i < first + IN_LINE && i < summary->modes; i++)
            snprintf(line + strlen(line), WIDTH, "  Z%-3d %+.3f", SKF_SOLAR_FIRST_MODE + i,
                     summary->median_wavefront[i]);
        say(run, "%s", line);
    }
}

static void say_summary(session *run, const skf_solar_options *job, const skf_solar_summary *summary)
{
    const skf_scatter_info *scatter = summary->scatter;
    say(run, "Wrote %s%s%s: %" PRId64 " x %" PRId64 " pixels by %s", job->output, job->preview ? " and " : "",
        job->preview ? job->preview : "", summary->width, summary->height, solar_method_names[job->method]);
    say(run,
        "%" PRId64 " x %" PRId64 " tiles of %" PRId64 " pixels, each from %" PRId64 " of the %" PRId64
        " frames",
        scatter->tiles_x, scatter->tiles_y, scatter->tile_width, summary->frames_kept, summary->frames);
    if (job->narrow_output)
        say(run, "Wrote the narrow band to %s", job->narrow_output);
    if (job->burst)
        say(run, "The cube has %" PRId64 " images, aligned, %s", summary->burst_count,
            isnan(summary->bursts[0].time) ? "but the frames' files give no times" : "and their times");
    if (summary->frames_banded)
        say(run, "The camera's banding was taken off %" PRId64 " frames", summary->frames_banded);
    if (isfinite(summary->ao_efficiency))
        say(run, "Adaptive optics removes %.0f%% of its modes' amplitude", 100 * summary->ao_efficiency);
    if (isfinite(summary->median_r0))
        say(run, "Fried's parameter r0 is %.4f m, the median over tiles", summary->median_r0);
    if (summary->modes && isfinite(summary->median_wavefront[0]))
        say_wavefront(run, summary);
}

static skf_status run_solar(session *run, void *memory)
{
    solar_settings *chosen = memory;
    if (!chosen->job.output)
        return skf_fail(SKF_ERROR_ARGUMENT, "name the image to write, with --output OUT.fits");
    SKF_TRY(settle_solar(chosen, run->operands));
    skf_solar_options job = chosen->job;
    SKF_TRY(skf_team_agree(run->team, check_overwrite(job.output, "SIMPLE", "SOLMETH", "a reconstruction")));
    SKF_TRY(skf_team_agree(run->team,
                           check_overwrite(job.narrow_output, "SIMPLE", "SOLMETH", "a reconstruction")));
    job.history = run->command_line;
    job.backend = run->shared.backend;
    job.threads = run->shared.threads;
    job.observer = run->observer;

    skf_solar_summary *summary;
    SKF_TRY(skf_solar_reconstruct(run->team, &job, &summary));
    say_summary(run, &job, summary);
    const skf_status status =
        finish_report(run, describe(&job, summary), summary->scatter->bytes_between_nodes);
    skf_solar_summary_free(summary);
    return status;
}

const command solar_command = {
    .name = "solar",
    .operands = "FRAMES...",
    .least_operands = 1,
    .most_operands = INT_MAX,
    .summary = "reconstruct a solar image from a burst of short exposures",
    .description =
        "FRAMES are FITS images or cubes, or SER videos. Whole frames are calibrated and aligned; then "
        "overlapping tiles are reconstructed apart, because the seeing differs across the field, and "
        "blended. 'stack' aligns and averages the sharpest frames. 'speckle' also undoes the blur, and needs "
        "the optics and 50 frames or more. 'diversity' fits the wavefront to focused and defocused frames, "
        "and restores the image with it.",
    .examples =
        (const example[]){
            {"Stack the sharpest tenth of a video", "skyfold solar sun.ser --output sun.fits --preview"},
            {"Speckle reconstruction on four ranks",
             "mpirun -n 4 skyfold solar burst.fits --output sun.fits --method speckle --wavelength 705nm "
             "--diameter 1m --scale 0.04asec"},
            {"A series behind adaptive optics, with the optics in the header",
             "skyfold solar run.fits --output series.fits --method speckle --ao-modes 85 --burst 100"},
            {"Phase diversity, with the optics in the header",
             "skyfold solar focus.fits --defocused defocus.fits --defocus 1 --method diversity --output "
             "sun.fits"},
            {0},
        },
    .options = solar_options,
    .shared = TAKES_BACKEND | TAKES_THREADS | TAKES_ENERGY | TAKES_REPORT | TAKES_QUIET,
    .stages = (const char *const[]){"survey", "read", "tiles", "stitch", "write", NULL},
    .settings_size = sizeof(solar_settings),
    .set_defaults = set_solar_defaults,
    .run = run_solar,
};
