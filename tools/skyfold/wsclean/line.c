/* Reads a WSClean command line, in which each option is honoured, accepted or refused. */
#include <ctype.h>
#include <string.h>

#include <skyfold/units.h>

#include "dialect.h"

enum {
    MOST_VALUES = 3
};

/* clang-format off */

/* An older spelling, and the one in the tables. */
static const char *const spellings[][2] = {
    {"threshold", "abs-threshold"}, {"absmem", "abs-mem"}, {"v", "verbose"},
    {"mfs-weighting", "mf-weighting"}, {"mfsweighting", "mf-weighting"},
    {"no-mfs-weighting", "no-mf-weighting"}, {"nomfsweighting", "no-mf-weighting"},
    {"channelsout", "channels-out"}, {"channelrange", "channel-range"}, {"intervalsout", "intervals-out"},
    {"datacolumn", "data-column"}, {"joinchannels", "join-channels"},
    {"joinpolarizations", "join-polarizations"}, {"nonegative", "no-negative"},
    {"stopnegative", "stop-negative"}, {"cleanborder", "clean-border"}, {"fitsmask", "fits-mask"},
    {"casamask", "casa-mask"}, {"makepsf", "make-psf"}, {"beamsize", "beam-size"},
    {"beamshape", "beam-shape"}, {"fitbeam", "fit-beam"}, {"nofitbeam", "no-fit-beam"},
    {"circularbeam", "circular-beam"}, {"ellipticalbeam", "elliptical-beam"},
    {"rms-background", "local-rms"}, {"rms-background-window", "local-rms-window"},
    {"rms-background-method", "local-rms-method"}, {"tempdir", "temp-dir"}, {"gridmode", "grid-mode"},
    {"gkernelsize", "kernel-size"}, {"smallinversion", "small-inversion"},
    {"nosmallinversion", "no-small-inversion"}, {"superweight", "super-weight"},
    {"theoreticbeam", "theoretic-beam"}, {"diagonal-solutions", "diagonal-visibilities"},
};

/* A name, and a word for each value. */
static const char *const accepted[] = {
    /* They tune WSClean's gridders, or trade their accuracy for time. */
    "gridder NAME", "use-wgridder", "use-idg", "idg-mode MODE", "direct-ft", "direct-ft-precision TYPE",
    "padding FACTOR", "baseline-averaging WAVELENGTHS", "small-inversion", "no-small-inversion",
    "min-grid-resolution", "no-min-grid-resolution", "nwlayers N", "nwlayers-factor FACTOR",
    "nwlayers-for-size WIDTH HEIGHT", "grid-mode NAME", "kernel-size N", "oversampling N",
    "wstack-nwlayers N", "wstack-nwlayers-factor FACTOR", "wstack-nwlayers-for-size WIDTH HEIGHT",
    "wstack-grid-mode NAME", "wstack-kernel-size N", "wstack-oversampling N", "wtowers-accuracy E",
    "wtowers-subgrid-size N", "wtowers-kernel-size N", "wtowers-w-kernel-size N", "wtowers-support N",
    "wtowers-w-support N", "wtowers-padding FACTOR", "wtowers-w-padding FACTOR", "sinc-window-size N",
    /* They tune its reading, its storage and its sharing of work. */
    "reorder", "no-reorder", "save-reordered", "in-memory", "sort-ms", "temp-dir FOLDER",
    "model-storage-manager NAME", "parallel-gridding N", "parallel-reordering N", "no-work-on-master",
    "channel-to-node LIST", "max-mpi-message-size SIZE", "compound-tasks", "shared-facet-reads",
    "shared-facet-writes",
    /* They tune its minor cycles, or name its default. */
    "parallel-deconvolution PIXELS", "deconvolution-threads N", "no-fast-subminor",
    "no-multiscale-fast-subminor", "multiscale-convolution-padding FACTOR", "fit-beam-with-negatives",
    /* They are settings of primary beams, screens and algorithms, which cannot be switched on. */
    "facet-beam-update SECONDS",
    "reuse-primary-beam", "use-differential-lofar-beam", "primary-beam-limit LEVEL", "scalar-beam",
    "mwa-path FOLDER", "pb-grid-size PIXELS", "pb-undersampling FACTOR", "beam-model NAME", "beam-mode MODE",
    "beam-normalisation-mode MODE", "beam-aterm-update SECONDS", "aterm-kernel-size SIZE", "save-aterms",
    "iuwt-snr-test", "no-iuwt-snr-test", "moresane-arg WORDS", "moresane-sl LIST",
    NULL,
};

/* Likewise. Where the words are not capitals, they are the values with which it does nothing, and passes. */
static const char *const refused[] = {
    "apply-primary-beam", "apply-facet-beam", "grid-with-beam", "aterm-config FILE", "save-psf-pb",
    "super-weight 1", "taper-edge 0", "taper-edge-tukey 0", "use-weights-as-taper", "maxw 0",
    "visibility-weighting-mode normal", "no-normalize-for-weighting", "store-imaging-weights",
    "gap-channel-division", "channel-division-frequencies LIST", "reuse-reordered",
    "simulate-noise JY", "simulate-baseline-noise FILE", "save-weights", "save-uv", "save-first-residual",
    "iuwt", "asp", "moresane-ext FILE", "python-deconvolution FILE", "rm-deconvolution", "fit-rm",
    "component-optimization clean", "abs-auto-mask FLUX", "local-rms-image FILE", "force-spectrum FILE",
    "spectral-correction HZ LIST", "theoretic-beam", "fit-beam-without-negatives",
    NULL,
};

/* clang-format on */

/* What a refusal names. */
typedef struct objections {
    char refused[260], unknown[140];
} objections;

static void note(char *list, size_t size, const char *name)
{
    const size_t used = strlen(list);
    snprintf(list + used, size - used, "%s-%s", used ? ", " : "", name);
}

static const char *todays_spelling(const char *name)
{
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
        if (strcmp(name, spellings[i][0]) == 0)
            return spellings[i][1];
    return name;
}

/* Gives the words after the name, each after a space; NULL if the list lacks it. */
static const char *find_in(const char *const *list, const char *name)
{
    const size_t length = strlen(name);
    for (; *list; list++)
        if (strcspn(*list, " ") == length && strncmp(*list, name, length) == 0)
            return *list + length;
    return NULL;
}

static const option *find_honoured(const char *name, const option_group groups[2], void **field)
{
    for (int i = 0; i < 2; i++)
        for (const option *entry = groups[i].options; entry->name; entry++)
            if (strcmp(name, entry->name) == 0) {
                *field = (char *)groups[i].settings + entry->offset;
                return entry;
            }
    return NULL;
}

static int count_spaces(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += *text == ' ';
    return count;
}

static bool does_nothing(const char *idle_values, char *const *values)
{
    char given[128] = "";
    for (; *values; values++) {
        const size_t used = strlen(given);
        double number;
        if (skf_parse_number(*values, &number).code == SKF_OK)
            snprintf(given + used, sizeof given - used, " %.17g", number);
        else
            snprintf(given + used, sizeof given - used, " %s", *values);
    }
    return idle_values[0] && !isupper(idle_values[1]) && strcmp(given, idle_values) == 0;
}

/* Takes the option at *next with its values, which may start with a dash themselves. */
static skf_status take_option(char *const **next, const option_group groups[2], objections *found)
{
    wsclean_settings *settings = groups[0].settings;
    const char *word = *(*next)++, *spelled = word + (word[1] == '-' ? 2 : 1);
    const char *name = todays_spelling(spelled);
    const char *harmless = find_in(accepted, name), *harmful = find_in(refused, name);
    void *field = NULL;
    const option *entry = find_honoured(name, groups, &field);

    int arity = 0;
    if (strcmp(name, "weight") == 0)
        arity = **next && strcasecmp(**next, "briggs") == 0 ? 2 : 1;
    else if (entry && entry->value)
        arity = 1 + count_spaces(entry->value);
    else if (harmless || harmful)
        arity = count_spaces(harmless ? harmless : harmful);
    char *values[MOST_VALUES + 1] = {NULL};
    for (int i = 0; i < arity; i++) {
        if (!**next)
            return skf_fail(SKF_ERROR_ARGUMENT, "-%s needs %d value%s", spelled, arity, arity > 1 ? "s" : "");
        values[i] = *(*next)++;
    }

    if (entry) {
        const skf_status status = entry->parse(entry, values, field);
        return status.code ? skf_fail(status.code, "-%s: %s", spelled, status.message) : status;
    }
    if (strcmp(name, "help") == 0)
        settings->asks_help = true;
    else if (harmless || (harmful && does_nothing(harmful, values)))
        note(settings->accepted, sizeof settings->accepted, spelled);
    else if (harmful)
        note(found->refused, sizeof found->refused, spelled);
    else if (!found->unknown[0] || !isdigit(spelled[0])) /* else a value of an unknown option */
        note(found->unknown, sizeof found->unknown, spelled);
    return skf_ok();
}

/* Some options can be honoured only without certain others. */
static void note_mixtures(const wsclean_settings *settings, objections *found)
{
    const skf_image_options *job = &settings->imaging.job;
    const skf_clean_options *clean = &settings->imaging.clean;
    const bool images = settings->task == TASK_IMAGE, cleans = images && clean->niter > 0 && !job->psf_only;
    const bool has_psf = cleans || (images && (job->psf || job->psf_only || clean->continues));
    if (cleans && clean->multiscale && settings->has_quadratic_scales)
        note(found->refused, sizeof found->refused, "multiscale-shape tapered-quadratic");
    if (cleans && clean->mask && settings->casa_mask)
        note(found->refused, sizeof found->refused, "casa-mask with -fits-mask");
    if (images && !cleans && clean->source_list)
        note(found->refused, sizeof found->refused, "save-source-list without -niter");
    if (has_psf && settings->no_fitted_beam && !job->has_beam)
        note(found->refused, sizeof found->refused, "no-fit-beam without -beam-size or -beam-shape");
    if (job->facets && settings->feather_size > 0)
        note(found->refused, sizeof found->refused, "feather-size above 0 with facets");
    if (job->facets && settings->smears)
        note(found->refused, sizeof found->refused, "apply-time-frequency-smearing with facets");
    if (settings->task == TASK_DRAW && job->shift)
        note(found->refused, sizeof found->refused, "shift with -draw-model");
}

skf_status parse_wsclean_line(word_list arguments, const option_group groups[2], char **words, session *run)
{
    wsclean_settings *settings = groups[0].settings;
    objections found = {"", ""};
    int count = 0;
    settings->asks_help = arguments.count == 0;
    for (char *const *next = arguments.words; *next;) {
        if ((*next)[0] != '-')
            words[count++] = *next++;
        else
            SKF_TRY(take_option(&next, groups, &found));
        run->shared.log_time = settings->log_time;
    }
    words[count] = NULL;
    run->operands = (word_list){words, count};

    note_mixtures(settings, &found);
    if (settings->asks_help || settings->asks_version || (!found.refused[0] && !found.unknown[0]))
        return skf_ok();
    return skf_fail(SKF_ERROR_ARGUMENT, "%s%s%s%s%s%s-help lists what Skyfold takes of WSClean's options",
                    found.refused[0] ? "cannot honour " : "", found.refused, found.refused[0] ? "; " : "",
                    found.unknown[0] ? "unknown option " : "", found.unknown, found.unknown[0] ? "; " : "");
}

/* Pipelines search the help to learn what they may ask for, so it does not name what is refused. */
void print_accepted_options(void)
{
    puts("\nAccepted, with no effect:");
    for (const char *const *entry = accepted; *entry; entry++)
        printf("  -%s\n", *entry);
    puts("\nAny other option is refused by name, before any work.");
}
