/* skyfold wsclean */
#include <dlfcn.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dialect.h"

typedef skf_status files_job(skf_team *team, const skf_image_options *options, skf_image_result *result);

/* Pipelines take the third word of the second line. */
static void print_version(void)
{
    puts("\nWSClean version " WSCLEAN_VERSION " (its command line, spoken by Skyfold)\n"
         "This is Skyfold " SKF_VERSION ", not WSClean.\n");
}

static void print_wsclean_help(const command *self)
{
    print_version();
    print_help(self);
    print_accepted_options();
}

/* The folder is found from that of libskyfold, or in a wheel of the program that has it linked in. The places
 * are those after an install, in a build folder and in a wheel. */
static skf_status print_path(void)
{
    static const char *const places[] = {"skyfold/compat", "../compat", "../lib/skyfold/compat"};
    Dl_info library;
    char file[PATH_MAX];
    const void *symbol = dlsym(RTLD_DEFAULT, "skf_summary_destroy");
    const char *holder = symbol && dladdr(symbol, &library) ? library.dli_fname : "/proc/self/exe";
    const char *slash = realpath(holder, file) ? strrchr(file, '/') : NULL;
    for (size_t i = 0; slash && i < sizeof places / sizeof *places; i++) {
        char path[PATH_MAX], folder[PATH_MAX], program[PATH_MAX + 16];
        snprintf(path, sizeof path, "%.*s/%s", (int)(slash - file), file, places[i]);
        if (!realpath(path, folder))
            continue;
        snprintf(program, sizeof program, "%s/wsclean", folder);
        if (access(program, X_OK) == 0) {
            puts(folder);
            return skf_ok();
        }
    }
    return skf_fail(SKF_ERROR_UNAVAILABLE, "skyfold/compat/wsclean is not installed beside libskyfold");
}

__attribute__((format(printf, 2, 3))) static void warn(session *run, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    run->observer.warn(run->observer.context, line);
}

/* Collective. Runs the job within -mem and -abs-mem. WSClean goes beyond them when it must, so a limit that
 * proves too small grows until the job fits. Once gridding has begun, the job is run again only once, with
 * no limit, and only if it does not overwrite what it started from. */
static skf_status run_within_memory(session *run, const wsclean_settings *settings, files_job *work,
                                    skf_image_options *job, skf_image_result *result)
{
    double total = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    SKF_TRY(skf_allreduce(run->team, &total, &total, 1, SKF_DOUBLE, SKF_MIN));
    double limit = total;
    if (settings->memory_percent > 0)
        limit = fmin(limit, total * settings->memory_percent / 100);
    if (settings->memory_gibibytes > 0)
        limit = fmin(limit, settings->memory_gibibytes * 0x1p30);
    const double asked = limit;
    const skf_clean_options *clean = job->clean;
    const bool can_repeat =
        !clean || !(clean->continues || (clean->saves_model && job->selection->subtract_column));
    for (;;) {
        job->memory = limit < total ? (int64_t)ceil(limit) : 0;
        skf_image_result_init(result);
        const skf_status status = work(run->team, job, result);
        double gridding = monitor_seconds_in(&run->monitor, "grid");
        SKF_TRY(skf_allreduce(run->team, &gridding, &gridding, 1, SKF_DOUBLE, SKF_MAX));
        if (status.code != SKF_ERROR_MEMORY || job->memory == 0 || (gridding > 0 && !can_repeat))
            return status;
        if (limit == asked)
            warn(run, "the job does not fit in the %.0f MiB of -mem or -abs-mem, so it takes more: %s",
                 asked / 0x1p20, status.message);
        limit = gridding > 0 ? total : fmax(1.5 * limit, 64 * 0x1p20);
    }
}

static skf_status image(session *run, const wsclean_settings *settings)
{
    skf_image_options job = imaging_job(run, &settings->imaging);
    skf_selection selection = *job.selection;
    skf_clean_options clean = settings->imaging.clean;
    job.selection = &selection;
    job.mf_weighting |= clean.join_channels && !settings->no_mf_weighting;
    job.clean = !job.psf_only && (clean.niter > 0 || clean.continues) ? &clean : NULL;
    job.psf |= job.psf_only || job.clean;
    if (!job.psf)
        job.reuse_psf = NULL;
    /* The model that -continue takes off is the one in the column. */
    if (settings->subtracts_model && !clean.continues)
        selection.subtract_column = job.column;
    if (settings->casa_mask)
        clean.mask = settings->casa_mask;
    if (!clean.join_channels) {
        clean.squared_channel_joining = false;
        clean.deconvolution_channels = 0;
    }
    clean.mgain = fmin(clean.mgain, 1);
    clean.saves_model = clean.niter > 0 && clean.mgain < 1 && !settings->keeps_model_column;
    if (clean.niter == 0) /* -continue then only restores the earlier model */
        clean.threshold = FLT_MAX;

    skf_image_result result;
    SKF_TRY(run_within_memory(run, settings, skf_image_files, &job, &result));
    return report_imaging(run, &job, &result, "gridded");
}

static skf_status predict(session *run, const wsclean_settings *settings)
{
    skf_image_options job = imaging_job(run, &settings->imaging);
    job.model = job.name;
    job.clean = NULL;
    skf_image_result result;
    SKF_TRY(run_within_memory(run, settings, skf_predict_files, &job, &result));
    return report_imaging(run, &job, &result, "predicted");
}

static skf_status restore(session *run, const wsclean_settings *settings)
{
    const skf_image_options *job = &settings->imaging.job;
    skf_restore_options options = settings->restore;
    options.has_beam = job->has_beam;
    options.beam_major = job->beam_major;
    options.beam_minor = job->beam_minor;
    options.beam_angle = job->beam_angle;
    options.threads = run->shared.threads;
    options.history = run->command_line;
    SKF_TRY(skf_restore_files(&options));
    say(run, "wrote %s", options.output);
    return skf_ok();
}

static skf_status draw(session *run, const wsclean_settings *settings)
{
    const skf_image_options *job = &settings->imaging.job;
    skf_draw_options options = settings->draw;
    if (!settings->has_draw_centre) {
        skf_summary *summary;
        SKF_TRY(skf_summarise(NULL, run->operands.words[0], &settings->imaging.selection, &summary));
        options.ra = summary->fields[summary->field]->ra;
        options.dec = summary->fields[summary->field]->dec;
        skf_summary_destroy(summary);
    }
    options.name = job->name;
    options.pixels_x = job->pixels_x;
    options.pixels_y = job->pixels_y;
    options.scale = job->scale;
    options.threads = run->shared.threads;
    options.history = run->command_line;
    SKF_TRY(skf_draw_sources(&options));
    say(run, "wrote %s-term-0.fits%s", options.name, options.terms > 1 ? " and the further terms" : "");
    return skf_ok();
}

/* What the task cannot do without; NULL if all is there. */
static const char *find_missing(const session *run, const wsclean_settings *settings)
{
    const skf_image_options *job = &settings->imaging.job;
    const bool draws = settings->task == TASK_DRAW;
    if (settings->task == TASK_RESTORE)
        return NULL;
    if (run->operands.count == 0 && !(draws && settings->has_draw_centre))
        return draws ? "-draw-centre, or a Measurement Set to take it from" : "a Measurement Set";
    if (settings->task != TASK_PREDICT && (job->pixels_x == 0 || job->scale == 0))
        return "both -size and -scale";
    return draws && settings->draw.frequency == 0 ? "-draw-frequencies" : NULL;
}

static skf_status run_wsclean(session *run, void *given)
{
    wsclean_settings *settings = given;
    skf_image_options *job = &settings->imaging.job;
    const bool is_first = run->layout->rank == 0;
    if (settings->asks_help || settings->asks_version || settings->asks_path) {
        if (is_first && settings->asks_help)
            print_wsclean_help(&wsclean_command);
        else if (is_first && settings->asks_version)
            print_version();
        else if (is_first)
            return print_path();
        return skf_ok();
    }
    const char *missing = find_missing(run, settings);
    if (missing)
        return skf_fail(SKF_ERROR_ARGUMENT, "this call needs %s", missing);

    say(run, "Skyfold " SKF_VERSION ", on the command line of WSClean " WSCLEAN_VERSION);
    if (settings->verbose && settings->accepted[0])
        say(run, "accepted, with no effect: %s", settings->accepted);
    if (job->pixels_x % 2 || job->pixels_y % 2)
        warn(run, "-size is rounded up to even numbers, as WSClean does");
    job->pixels_x += job->pixels_x % 2;
    job->pixels_y += job->pixels_y % 2;
    const cpu_set_t cpus = own_cpus();
    run->shared.threads = settings->threads < CPU_COUNT(&cpus) ? settings->threads : 0;

    if (settings->dry_run)
        return skf_ok();
    switch (settings->task) {
    case TASK_IMAGE:
        return image(run, settings);
    case TASK_PREDICT:
        return predict(run, settings);
    case TASK_RESTORE:
        return is_first ? restore(run, settings) : skf_ok();
    default:
        return is_first ? draw(run, settings) : skf_ok();
    }
}

static const example examples[] = {
    {"clean a field as WSClean would",
     "skyfold wsclean -size 2048 2048 -scale 2asec -niter 100000 -mgain 0.85 -auto-threshold 1 obs.ms"},
    {"have a pipeline's calls of wsclean run by Skyfold", "PATH=$(skyfold wsclean --path):$PATH ./pipeline"},
    {0},
};

static const dialect wsclean_dialect = {
    .parse = parse_wsclean_line,
    .print_help = print_wsclean_help,
    .failure_heading = "An exception occured:", /* pipelines search their logs for WSClean's spelling */
};

const command wsclean_command = {
    .name = "wsclean",
    .operands = "INPUT...",
    .most_operands = INT_MAX,
    .summary = "image, clean or predict, on WSClean's command line",
    .description =
        "Takes the options of WSClean " WSCLEAN_VERSION ", with its defaults, units and file names. They "
        "have one dash or two, and older spellings work too. Those that only tune WSClean are accepted, and "
        "any that Skyfold cannot honour is refused by name before any work.",
    .examples = examples,
    .options = wsclean_options,
    .dialect = &wsclean_dialect,
    .shared = TAKES_BACKEND | TAKES_REPORT | TAKES_QUIET,
    .stages = imaging_stages,
    .settings_size = sizeof(wsclean_settings),
    .set_defaults = set_wsclean_defaults,
    .run = run_wsclean,
};
