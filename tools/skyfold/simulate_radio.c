/* skyfold simulate radio */
#include <inttypes.h>
#include <math.h>

#include <skyfold/units.h>
#include <skyfold/vis.h>

#include "overwrite.h"
#include "report.h"

static const char *const presets[] = {"small", "dense", "wide", "large", "survey", "lofar", "snapshot", NULL};
static const char *const arrays[] = {"dishes", "mwa", "ska-low", "lofar", NULL};

/* Whatever is 0, or -1 or NaN where 0 has a meaning, is left to the preset. */
typedef struct settings {
    int preset, array, sources, seed;
    skf_simulation given;
    double hours;
    const char *truth;
} settings;

static void set_defaults(void *memory)
{
    *(settings *)memory = (settings){
        .array = -1, .sources = -1, .seed = 1, .given = {.declination = NAN, .noise = NAN, .flagged = NAN}};
}

static skf_status parse_declination(UNUSED const option *self, char *const *values, void *field)
{
    return skf_parse_declination(values[0], field);
}

static skf_status resolve(const settings *chosen, skf_simulation *job)
{
    const skf_simulation *given = &chosen->given;
    SKF_TRY(skf_simulation_init(job, presets[chosen->preset]));
    job->array = chosen->array < 0 ? job->array : arrays[chosen->array];
    job->declination = isnan(given->declination) ? job->declination : given->declination;
    job->duration = chosen->hours > 0 ? 3600 * chosen->hours : job->duration;
    job->steps = given->steps ? given->steps : job->steps;
    job->channels = given->channels ? given->channels : job->channels;
    job->low_frequency = given->low_frequency > 0 ? given->low_frequency : job->low_frequency;
    job->high_frequency = given->high_frequency > 0 ? given->high_frequency : job->high_frequency;
    job->pixels = given->pixels ? given->pixels : job->pixels;
    job->scale = given->scale > 0 ? given->scale : job->scale;
    job->source_count = chosen->sources < 0 ? job->source_count : chosen->sources;
    job->noise = isnan(given->noise) ? job->noise : given->noise;
    job->flagged = isnan(given->flagged) ? job->flagged : given->flagged;
    job->seed = (uint64_t)chosen->seed;
    return skf_ok();
}

static skf_status run_simulation(session *run, void *memory)
{
    static skf_source sources[SKF_MAX_SOURCES];
    const settings *chosen = memory;
    if (run->layout->rank != 0)
        return skf_ok();
    const char *output = run->operands.words[0];
    char usual_name[PATH_MAX];
    name_beside(output, "-truth.json", usual_name);
    const char *truth = chosen->truth ? chosen->truth : usual_name;
    skf_simulation job;
    int64_t samples;
    SKF_TRY(resolve(chosen, &job));
    job.observer = run->observer;
    SKF_TRY(check_json_output(truth));
    SKF_TRY(check_overwrite(output, "SIMPLE", "skyfold simulate radio", "a simulation"));
    SKF_TRY(skf_simulate_radio(&job, output, sources, &samples));

    json_t *list = json_array();
    for (const skf_source *source = sources; source < sources + job.source_count; source++)
        json_array_append_new(list, json_pack("{sf sI sI sf sf sf sf}", "flux", source->flux, "x",
                                              (json_int_t)source->x, "y", (json_int_t)source->y, "l",
                                              source->l, "m", source->m, "ra_deg", source->ra * DEGREES,
                                              "dec_deg", source->dec * DEGREES));
    json_t *all = json_pack("{si ss sI sf sf sI so}", "schema", 1, "array", job.array, "size",
                            (json_int_t)job.pixels, "scale_asec", job.scale * DEGREES * 3600, "noise",
                            job.noise, "seed", (json_int_t)job.seed, "sources", list);
    const skf_status status = write_json(truth, all);
    json_decref(all);
    SKF_TRY(status);
    say(run, "Wrote %" PRId64 " samples to %s, and the %d sources in them to %s", samples, output,
        job.source_count, truth);
    say(run, "Image it with --size %" PRId64 " --scale %.10gasec", job.pixels, job.scale * DEGREES * 3600);
    return skf_ok();
}

#define AT(field) offsetof(settings, field)

static const option options[] = {
    {"preset", "NAME",
     "sets all below: small (default), dense (many samples), wide (many w planes), large (a large grid), "
     "or survey, lofar or snapshot (pieces of real jobs)",
     parse_choice, AT(preset), presets},
    {"array", "NAME", "dishes (64 in a made-up spiral), mwa, ska-low or lofar", parse_choice, AT(array),
     arrays},
    {"declination", "DEC", "of the phase centre, such as -45deg", parse_declination, AT(given.declination),
     NULL},
    {"hours", "H", "how long it lasts", parse_positive, AT(hours), NULL},
    {"steps", "N", "time steps", parse_count64, AT(given.steps), NULL},
    {"channels", "N", "frequency channels", parse_count64, AT(given.channels), NULL},
    {"low", "FREQUENCY", "the first channel, such as 900MHz", parse_frequency, AT(given.low_frequency), NULL},
    {"high", "FREQUENCY", "the end of the band", parse_frequency, AT(given.high_frequency), NULL},
    {"size", "N", "pixels a side of the image that the sources lie in", parse_count64, AT(given.pixels),
     NULL},
    {"scale", "ANGLE", "its pixel", parse_angle, AT(given.scale), NULL},
    {"sources", "N", "point sources of 0.1 to 2 Jy (default 12)", parse_index, AT(sources), NULL},
    {"noise", "JY", "in each real and imaginary part at weight 1 (default 1)", parse_real, AT(given.noise),
     NULL},
    {"flagged", "FRACTION", "of the samples (default 0.03)", parse_real, AT(given.flagged), NULL},
    {"seed", "N", "of the sources, the noise and the flags (default 1)", parse_index, AT(seed), NULL},
    {"truth", "FILE", "the list of sources (default: OUTPUT's name, ending in -truth.json)", parse_text,
     AT(truth), NULL},
    {0},
};

const command simulate_radio_command = {
    .name = "simulate radio",
    .operands = "OUTPUT",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "make a test observation, and its truth",
    .description =
        "Observes point sources, with noise and flags, on a built-in array. OUTPUT is a Measurement Set if "
        "it ends in .ms, and else UVFITS. The sources lie at the centres of pixels.",
    .examples =
        (const example[]){{"A quick test", "skyfold simulate radio test.uvfits"},
                          {"A benchmark of 1.3 GB", "skyfold simulate radio dense.ms --preset dense"},
                          {"One source and no noise", "skyfold simulate radio one.ms --sources 1 --noise 0"},
                          {0}},
    .options = options,
    .shared = TAKES_QUIET,
    .settings_size = sizeof(settings),
    .set_defaults = set_defaults,
    .run = run_simulation,
};
