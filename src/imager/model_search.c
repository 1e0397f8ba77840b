#include "imager/model_search.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "io/vis/pol.h"

/* In seconds; NaN if there is no such file. */
static double written_at(const char *path)
{
    struct stat about;
    if (stat(path, &about) != 0 || S_ISDIR(about.st_mode))
        return NAN;
    return (double)about.st_mtim.tv_sec + 1e-9 * (double)about.st_mtim.tv_nsec;
}

static const char *name_file(const char *prefix, skf_naming naming, skf_part part, skf_pol pol,
                             char name[PATH_MAX])
{
    skf_make_name(prefix, naming, part, pol, "model.fits", name);
    return name;
}

/* Lists the polarisations that have a first file under this naming. */
static int find_pols(const char *prefix, skf_naming naming, skf_pol *pols)
{
    char name[PATH_MAX];
    int count = 0;
    for (int i = 0; i < (naming.has_pol ? SKF_KNOWN_POLS : 1) && count < SKF_MAX_POLS; i++)
        if (!isnan(written_at(name_file(prefix, naming, (skf_part){0, 0}, skf_known_pols[i], name))))
            pols[count++] = skf_known_pols[i];
    return count;
}

/* The naming that the options suggest goes first. Gives the number of polarisations, or 0 if there is no
 * file. */
static int choose_naming(const skf_observation *observation, skf_edition edition, skf_naming *chosen,
                         skf_pol *pols)
{
    const skf_image_options *options = &observation->options;
    const unsigned suggested = options->cube << 3 | (options->intervals_out > 1) << 2 |
                               (options->channels_out > 1 && !options->cube) << 1 | (options->pol_count > 1);
    /* To WSClean, no count means 1, so files of several channels or intervals are not its model. */
    const bool is_strict = observation->inputs->selection.counts_as_wsclean;
    char first[PATH_MAX], other[PATH_MAX];
    int count = 0;
    for (unsigned change = 0; change < (is_strict ? 2U : 16U); change++) {
        const unsigned pieces = suggested ^ change;
        const skf_naming naming = {pieces & 4, pieces & 2, pieces & 1, pieces & 8, edition};
        skf_pol found[SKF_MAX_POLS];
        if (count == 0) {
            count = find_pols(options->model, *chosen = naming, pols);
        } else if (!is_strict && !suggested && !options->clean &&
                   find_pols(options->model, naming, found) > 0 &&
                   written_at(name_file(options->model, naming, (skf_part){0, 0}, found[0], other)) >
                       written_at(name_file(options->model, *chosen, (skf_part){0, 0}, pols[0], first))) {
            skf_warn_user(observation,
                          "the model is taken from %s, which may be of an earlier run: %s is newer", first,
                          other);
            break;
        }
    }
    return count;
}

/* Solutions call for the newer of the editions in true flux, and facets can do with whichever there is. */
static int choose_edition(const skf_observation *observation, skf_naming *chosen, skf_pol *pols)
{
    const skf_image_options *options = &observation->options;
    int count = options->solutions ? 0 : choose_naming(observation, SKF_PLAIN, chosen, pols);
    if (count > 0 || !options->facets)
        return count;
    double newest = -INFINITY;
    for (skf_edition edition = SKF_PB; edition <= SKF_FPB; edition++) {
        char name[PATH_MAX];
        skf_naming naming;
        skf_pol found[SKF_MAX_POLS] = {0};
        const int more = choose_naming(observation, edition, &naming, found);
        const double time =
            more ? written_at(name_file(options->model, naming, (skf_part){0, 0}, found[0], name)) : NAN;
        if (time >= newest) {
            newest = time;
            count = more;
            *chosen = naming;
            memcpy(pols, found, sizeof found);
        }
    }
    if (count == 0)
        return choose_naming(observation, SKF_PLAIN, chosen, pols);
    char name[PATH_MAX];
    skf_naming plain = *chosen;
    plain.edition = SKF_PLAIN;
    if (written_at(name_file(options->model, plain, (skf_part){0, 0}, pols[0], name)) > newest + 1)
        skf_warn_user(observation,
                      "the model is taken from its -%spb files, which may be of an earlier run: %s is newer",
                      chosen->edition == SKF_FPB ? "f" : "", name);
    return count;
}

/* A run writes its intervals and channels in rising order, so a file that falls back is from an earlier one
 * with more of them. A user who wrote equal headers for all, or gives the count, means every file. */
static skf_status count_files(const skf_observation *observation, skf_naming naming, skf_pol pol,
                              bool in_time, int *count)
{
    const skf_image_options *options = &observation->options;
    const int given = in_time ? options->intervals_out : options->channels_out;
    double first = NAN, before = NAN;
    char name[PATH_MAX];
    for (*count = 0; !given || *count < given; ++*count) {
        name_file(options->model, naming, in_time ? (skf_part){*count, 0} : (skf_part){0, *count}, pol, name);
        if (isnan(written_at(name)))
            break;
        skf_model_header header;
        SKF_TRY(skf_model_file_describe(name, &header));
        const double place = in_time ? header.start : header.comb.first + fabs(header.comb.step) / 2;
        if (!given && place <= before + (in_time ? 0 : fabs(header.comb.step) / 100) && before != first) {
            skf_warn_user(observation, "%s and any after it are left out, as of an earlier run: its %s", name,
                          in_time ? "date is not after the one before"
                                  : "band does not reach above the one before");
            break;
        }
        first = *count == 0 ? place : first;
        before = place;
    }
    return skf_ok();
}

static skf_status find_by_prefix(const skf_observation *observation, skf_model_files *files)
{
    const skf_image_options *options = &observation->options;
    skf_pol pols[SKF_MAX_POLS];
    const int pol_count = choose_edition(observation, &files->naming, pols);
    if (pol_count == 0)
        return skf_fail(SKF_ERROR_INPUT,
                        "cannot find the model: there is no file %s, nor %s-model.fits or the like",
                        options->model, options->model);
    const skf_naming naming = files->naming;
    if (naming.has_interval)
        SKF_TRY(count_files(observation, naming, pols[0], true, &files->intervals));
    if (naming.has_channel)
        SKF_TRY(count_files(observation, naming, pols[0], false, &files->channels));

    char name[PATH_MAX];
    SKF_TRY(skf_model_file_describe(name_file(options->model, naming, (skf_part){0, 0}, pols[0], name),
                                    &files->header));
    if (naming.has_pol) {
        files->header.pol_count = pol_count;
        memcpy(files->header.pols, pols, (size_t)pol_count * sizeof *pols);
    } else if (observation->inputs->selection.counts_as_wsclean && options->pol_count == 1 &&
               files->header.pol_count == 1) {
        files->header.pols[0] = options->pols[0]; /* WSClean does not look at the header's */
    }
    return skf_ok();
}

bool skf_model_is_own_prefix(const skf_observation *observation)
{
    const skf_image_options *options = &observation->options;
    return options->model == options->name &&
           (options->clean || observation->inputs->selection.counts_as_wsclean);
}

skf_status skf_model_find_files(const skf_observation *observation, skf_model_files *files)
{
    const skf_image_options *options = &observation->options;
    if (!options->model || strlen(options->model) > PATH_MAX - 64)
        return skf_fail(SKF_ERROR_ARGUMENT, "the name of the model is missing or too long");
    files->is_prefix = skf_model_is_own_prefix(observation) || isnan(written_at(options->model));
    return files->is_prefix ? find_by_prefix(observation, files)
                            : skf_model_file_describe(options->model, &files->header);
}

skf_status skf_model_compare_parts(const skf_observation *observation, const skf_model_files *files)
{
    const skf_input *input = observation->inputs->inputs;
    const bool may_count_otherwise =
        !observation->inputs->selection.counts_as_wsclean && input->steps < input->stored_steps;
    const double last = observation->intervals.parts[observation->intervals.count - 1].high;
    char name[PATH_MAX];
    skf_model_header header;
    for (int i = 1; i < files->intervals; i++) {
        name_file(observation->options.model, files->naming, (skf_part){i, 0}, files->header.pols[0], name);
        SKF_TRY(skf_model_file_describe(name, &header));
        const struct skf_axis_part *part = &observation->intervals.parts[i];
        const bool is_dated = header.start > files->header.start && header.start < last + 1 &&
                              header.start > observation->intervals.parts->first;
        if ((header.start > part[-1].high && header.start < part->first + 1) ||
            !(is_dated || may_count_otherwise))
            continue;
        skf_warn_user(
            observation, "%s is not dated at the start of interval %d of %d; %s", name, i, files->intervals,
            may_count_otherwise ? "WSClean, and skyfold wsclean -predict, cut them from all steps of the set"
                                : "if later files are of an earlier run, give --intervals-out");
        break;
    }
    const char *frame = files->header.spectral_frame;
    if (files->channels > 1 && frame[0] && input->bands->frame[0] && strcmp(frame, input->bands->frame) != 0)
        skf_warn_user(observation,
                      "the model's channels are in the frame %s, but the data's in %s; see --frame", frame,
                      input->bands->frame);
    for (int i = 1; i < files->channels; i++) {
        const struct skf_axis_part *part = &observation->channels.parts[i];
        name_file(observation->options.model, files->naming, (skf_part){0, i}, files->header.pols[0], name);
        SKF_TRY(skf_model_file_describe(name, &header));
        const bool says_nothing =
            !(fabs(header.comb.step) > 1) || header.comb.first == files->header.comb.first;
        if (says_nothing ||
            fabs(header.comb.first - (part->low + part->high) / 2) <= fabs(header.comb.step) / 2)
            continue;
        skf_warn_user(
            observation, "%s is for %.9g to %.9g MHz, but is taken for the data from %.9g to %.9g MHz", name,
            (header.comb.first - fabs(header.comb.step) / 2) / 1e6,
            (header.comb.first + fabs(header.comb.step) / 2) / 1e6, part->low / 1e6, part->high / 1e6);
        break;
    }
    return skf_ok();
}
