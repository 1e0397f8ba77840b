#include "imager/facets/solutions.h"

#include <unistd.h>

#include "clean/options.h"
#include "io/vis/pol.h"

_Static_assert((int)SKF_GAIN_WINDOW == (int)SKF_MOST_RESAMPLED, "a window's gains serve whole tracks");

/* Up to this, solutions are read once, and beyond it a window at a time. */
static const int64_t room_for_whole = 64 << 20;

static const char *copy_text(skf_arena *arena, const char *text, size_t length)
{
    char *copy = SKF_TAKE(arena, (int64_t)length + 1, char);
    return copy ? memcpy(copy, text, length) : NULL;
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

/* FILE[,FILE][:TABLES], where the name of a single file may have colons and commas of its own. */
static skf_status open_sources(skf_solutions *self, skf_arena *arena, const skf_outlines *outlines)
{
    const skf_image_options *options = &self->observation->options;
    const char *files = options->solutions, *tables = options->solution_tables;
    const char *colon = tables || exists(files) ? NULL : strrchr(files, ':');
    files = copy_text(arena, files, colon ? (size_t)(colon - files) : strlen(files));
    tables = colon ? colon + 1 : tables;
    self->sources = SKF_TAKE(arena, options->input_count, skf_gains *);
    SKF_TRY(skf_arena_status(arena, "the solutions"));
    int count = 1;
    for (const char *comma = exists(files) ? "" : files; (comma = strchr(comma, ',')); comma++)
        count++;
    if (count != 1 && count != options->input_count)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "there are %d files of solutions for %d inputs; give one, or one for each", count,
                        options->input_count);
    for (size_t length; self->count < count; files += length + 1) {
        length = count > 1 ? strcspn(files, ",") : strlen(files);
        const char *path = copy_text(arena, files, length);
        SKF_TRY(skf_arena_status(arena, "the solutions"));
        skf_gains **source = &self->sources[self->count++];
        SKF_TRY(skf_h5parm_open(path, tables, (const void *)outlines->directions, outlines->count,
                                room_for_whole / count, source));
        const int directions = (*source)->direction_count;
        if (self->observation->inputs->selection.counts_as_wsclean && !options->any_directions &&
            directions > 0 && directions != outlines->count)
            return skf_fail(
                SKF_ERROR_INPUT,
                "%s has %d directions, but %s has %d facets; -no-solution-directions-check gives each "
                "facet the nearest",
                path, directions, outlines->path, outlines->count);
        self->bytes += (*source)->bytes;
    }
    return skf_ok();
}

static skf_status match_input(skf_solutions *self, skf_arena *arena, int index)
{
    const skf_image_options *options = &self->observation->options;
    const skf_input *input = &self->observation->inputs->inputs[index];
    int named = self->count > 1 ? index : 0; /* those before it may have been passed over */
    while (self->count > 1 && options->inputs[named] != input->path)
        named++;
    struct skf_input_gains *own = &self->inputs[index];
    *own = (struct skf_input_gains){self->sources[named], SKF_TAKE(arena, input->antenna_count, int)};
    SKF_TRY(skf_arena_status(arena, "the solutions"));
    const skf_gains_table *table = own->source->table;
    for (int antenna = 0; antenna < input->antenna_count; antenna++)
        own->antennas[antenna] = table->find_antenna(own->source, input->antenna_names[antenna]);
    SKF_TRY(table->check_cover(own->source, &(skf_gain_window){input->times, .time_count = input->steps},
                               input->path));
    for (const skf_band *band = input->bands; band < input->bands + input->band_count; band++) {
        if (band->dopplers)
            return skf_fail(SKF_ERROR_ARGUMENT,
                            "solutions cannot be applied to channels in another spectral frame");
        SKF_TRY(table->check_cover(
            own->source, &(skf_gain_window){NULL, band->frequencies, 0, band->channels}, input->path));
    }
    return skf_ok();
}

/* With XX, YY = I +- Q, or RR, LL = I +- V, the mean of the corrected hands has a share of that twin. */
static skf_status settle_hands(skf_observation *observation, const skf_gains *diagonal)
{
    skf_image_options *options = &observation->options;
    bool has_i = false;
    for (const skf_pol *pol = options->pols; pol < options->pols + options->pol_count; pol++) {
        has_i |= *pol == SKF_POL_I;
        if (!skf_is_total_intensity(*pol))
            return skf_fail(
                SKF_ERROR_ARGUMENT,
                "%s has a gain for each hand, which can be applied to I, XX, YY, RR and LL, but not to %s",
                diagonal->path, skf_plane_name(*pol));
    }
    if (!options->diagonal_visibilities || !has_i)
        return skf_ok();
    if (options->pol_count > 1)
        return skf_fail(SKF_ERROR_ARGUMENT, "diagonal visibilities are for Stokes I by itself");
    const bool is_linear =
        skf_inputs_check_pols(observation->inputs, (skf_pol[]){SKF_POL_XX}, 1).code == SKF_OK;
    options->pols[1] = is_linear ? SKF_POL_Q : SKF_POL_V;
    observation->has_twin = true;
    return skf_inputs_check_pols(
        observation->inputs,
        is_linear ? (skf_pol[]){SKF_POL_XX, SKF_POL_YY} : (skf_pol[]){SKF_POL_RR, SKF_POL_LL}, 2);
}

skf_status skf_solutions_open(skf_solutions *solutions, skf_arena *arena, skf_observation *observation,
                              const skf_outlines *outlines)
{
    const skf_inputs *inputs = observation->inputs;
    *solutions =
        (skf_solutions){observation, .inputs = SKF_TAKE(arena, inputs->count, struct skf_input_gains)};
    SKF_TRY(open_sources(solutions, arena, outlines));
    const skf_gains *diagonal = NULL;
    int64_t rows = 0;
    for (int i = 0; i < inputs->count; i++) {
        SKF_TRY(match_input(solutions, arena, i));
        const skf_gains *source = solutions->inputs[i].source;
        diagonal = source->hands == 2 ? source : diagonal;
        rows = skf_max(rows, inputs->inputs[i].antenna_count *
                                 skf_min(inputs->inputs[i].steps, SKF_GAIN_WINDOW) * source->hands *
                                 skf_min(outlines->count, SKF_FACET_BATCH));
    }
    const int64_t row_bytes = SKF_GAIN_ROW * skf_real_bytes(observation->options.precision);
    solutions->table = skf_arena_take(arena, rows, row_bytes, NULL);
    solutions->bytes += rows * row_bytes;
    SKF_TRY(skf_arena_status(arena, "the solutions"));
    return diagonal ? settle_hands(observation, diagonal) : skf_ok();
}

void skf_solutions_close(skf_solutions *solutions)
{
    for (int i = 0; i < solutions->count; i++)
        if (solutions->sources[i])
            solutions->sources[i]->table->close(solutions->sources[i]);
}

skf_status skf_check_antenna(const skf_solutions *solutions, int input, int antenna)
{
    const skf_input *own = &solutions->observation->inputs->inputs[input];
    if (solutions->inputs[input].antennas[antenna] >= 0)
        return skf_ok();
    return skf_fail(SKF_ERROR_INPUT,
                    "the solutions %s lack the antenna '%s', or have it twice; it is number %d of %s",
                    solutions->inputs[input].source->path, own->antenna_names[antenna], antenna, own->path);
}

static int count_antennas(const skf_solutions *self)
{
    return self->observation->inputs->inputs[self->input].antenna_count;
}

static char *gains_of(const skf_solutions *self, int64_t facet_and_antenna, int epoch)
{
    return (char *)self->table + (facet_and_antenna * self->epoch_count + epoch) * self->hands *
                                     SKF_GAIN_ROW * skf_real_bytes(self->observation->options.precision);
}

/* A sample is flagged, by a gain of 0, if either of its hands is. */
static void tabulate_antenna(void *context, int64_t index, int thread)
{
    (void)thread;
    const skf_solutions *self = context;
    const skf_gains *source = self->inputs[self->input].source;
    const skf_precision precision = self->observation->options.precision;
    const int antenna = self->inputs[self->input].antennas[index % count_antennas(self)];
    for (int epoch = 0; epoch < self->epoch_count && antenna >= 0; epoch++) {
        double complex gains[2][SKF_GAIN_WINDOW] = {0};
        for (int hand = 0; hand < self->hands; hand++)
            source->table->gain(source, antenna, self->facets[index / count_antennas(self)],
                                self->starts[epoch], self->first_hand + hand, gains[hand]);
        char *out = gains_of(self, index, epoch);
        for (int channel = 0; channel < SKF_GAIN_WINDOW; channel++) {
            const bool is_flagged = !isfinite(creal(gains[0][channel] + gains[1][channel]));
            for (int hand = 0; hand < self->hands; hand++) {
                const double complex gain = is_flagged ? 0 : gains[hand][channel];
                skf_set_real(out, hand * SKF_GAIN_ROW + channel, creal(gain), precision);
                skf_set_real(out, hand * SKF_GAIN_ROW + SKF_GAIN_WINDOW + channel, cimag(gain), precision);
            }
        }
    }
}

skf_status skf_tabulate_gains(skf_solutions *solutions, int input, const skf_gain_window *window, skf_pol pol,
                              const int *facets, int count)
{
    skf_gains *source = solutions->inputs[input].source;
    SKF_TRY(source->table->prepare(source, window, solutions->epochs));
    solutions->input = input;
    solutions->first_hand = source->hands == 2 && (pol == SKF_POL_YY || pol == SKF_POL_LL);
    solutions->hands = pol == SKF_POL_I ? source->hands : 1;
    solutions->facets = facets;
    solutions->epoch_count = solutions->epochs[window->time_count - 1] + 1;
    for (int step = (int)window->time_count - 1; step >= 0; step--)
        solutions->starts[solutions->epochs[step]] = (uint8_t)step;
    skf_pool_for(solutions->observation->context->pool, (int64_t)count * count_antennas(solutions),
                 tabulate_antenna, solutions);
    return skf_ok();
}

void skf_give_gains(const skf_solutions *solutions, int index, const uint16_t antennas[2], int step, int term,
                    skf_track_job *job)
{
    job->hands = solutions->hands;
    job->shares[0] = solutions->hands == 2 ? 0.5 : 1 - term;
    job->shares[1] = term == 0 ? 0.5 : -0.5;
    for (int i = 0; i < 2; i++)
        job->gains[i] = gains_of(solutions, (int64_t)index * count_antennas(solutions) + antennas[i], 0);
    job->epoch_pitch = solutions->hands * SKF_GAIN_ROW;
    job->epochs = solutions->epochs + step;
}
