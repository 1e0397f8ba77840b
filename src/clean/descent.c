#include "clean/descent.h"

#include <string.h>

#include "clean/round.h"
#include "runtime/arrays.h"
#include "runtime/numbers.h"

enum {
    MOST_NEAR = 16 /* lattice points, which bounds the work for each component */
};

/* A turn that leaves more of the peak than this is idle. */
static const double progress = 0.999;

/* A scale whose PSF is this much lower than a point's was not observed. */
static const double least_psf_peak = 1e-5;

/* Where to clean. */

/* A Gaussian stays half its size from the edges, beyond which the residual is unknown. */
static float factor_at(const skf_cycle *cycle, const skf_scale *scale, int x, int y)
{
    const skf_clean_problem *problem = &cycle->cleaner->problem;
    const int column = skf_column_of(cycle->cleaner, scale, x), row = skf_row_of(cycle->cleaner, scale, y);
    const int border = (int)(scale->size / 2);
    if (column < border || column >= problem->width - border || row < border ||
        row >= problem->height - border || !problem->mask[(int64_t)row * problem->width + column])
        return 0;
    return (float)scale->bias * skf_noise_factor(&cycle->noise, column, row);
}

typedef struct opening {
    const skf_cycle *cycle;
    const skf_scale *scale;
} opening;

static void set_row_of_factors(void *context, int64_t y, int thread)
{
    (void)thread;
    const skf_cycle *cycle = ((const opening *)context)->cycle;
    const skf_scale *scale = ((const opening *)context)->scale;
    for (int x = 0; x < scale->lattice.width; x++)
        scale->factors[y * scale->lattice.pitch + x] = factor_at(cycle, scale, x, (int)y);
}

static void open_around(const skf_cycle *cycle, const skf_component *found, skf_clean_region where)
{
    const skf_scale *scale = &cycle->cleaner->scales[found->scale];
    const skf_lattice *lattice = &scale->lattice;
    const double near =
        fmin(cycle->cleaner->problem.beam.major + 2 * scale->sigma, MOST_NEAR * lattice->stride);
    const int reach = where == SKF_NEAR_COMPONENTS ? (int)ceil(near / lattice->stride) : 0;
    for (int y = (int)skf_max(0, found->y - reach); y <= skf_min(found->y + reach, lattice->height - 1); y++)
        for (int x = (int)skf_max(0, found->x - reach); x <= skf_min(found->x + reach, lattice->width - 1);
             x++)
            if (scale->factors[y * lattice->pitch + x] == 0)
                scale->factors[y * lattice->pitch + x] = factor_at(cycle, scale, x, y);
}

static void set_factors(skf_cycle *cycle, skf_clean_region where)
{
    const skf_cleaner *cleaner = cycle->cleaner;
    const skf_components *components = &cycle->model->components;
    for (int i = cleaner->first_scale; i < cleaner->scale_count; i++) {
        const skf_scale *scale = &cleaner->scales[i];
        if (where != SKF_ANYWHERE)
            skf_copy_array(cleaner->problem.pool, scale->factors, NULL,
                           scale->lattice.floats * (int64_t)sizeof(float));
        else if (scale->psf_peak > least_psf_peak * fabs(cleaner->scales[0].psf_peak))
            skf_pool_for(cleaner->problem.pool, scale->lattice.height, set_row_of_factors,
                         &(opening){cycle, scale});
    }
    for (int64_t i = 0; where != SKF_ANYWHERE && i < components->count; i++)
        open_around(cycle, skf_component_at(components, i), where);
}

/* Cleaning. */

void skf_subtract_components(skf_cycle *cycle)
{
    skf_cleaner_subtract(cycle->cleaner, skf_components_from(&cycle->model->components, cycle->subtracted));
    cycle->subtracted = cycle->model->components.count;
}

/* What is known of each scale's peak. Cleaning mostly lowers them, so one that is out of date is measured
 * again only when it is the highest: most rounds then need the FFTs of one or two scales. */
typedef struct peaks {
    double heights[SKF_MAX_SCALES + 1];
    bool is_measured[SKF_MAX_SCALES + 1];
} peaks;

static peaks unknown_peaks(void)
{
    peaks known = {0};
    for (int i = 0; i < SKF_COUNT_OF(known.heights); i++)
        known.heights[i] = INFINITY;
    return known;
}

/* The scale with the highest peak but for `other`, or -1. */
static int highest(const skf_cleaner *cleaner, const peaks *known, int other)
{
    int top = -1;
    for (int i = cleaner->first_scale; i < cleaner->scale_count; i++)
        if (i != other && (top < 0 || known->heights[i] > known->heights[top]))
            top = i;
    return top;
}

static int choose_scale(skf_cycle *cycle, peaks *known)
{
    skf_cleaner *cleaner = cycle->cleaner;
    skf_subtract_components(cycle);
    int top;
    while (top = highest(cleaner, known, -1), !known->is_measured[top]) {
        skf_cleaner_update(cleaner, &cleaner->scales[top]);
        known->heights[top] = skf_survey(cleaner, &cleaner->scales[top]);
        known->is_measured[top] = true;
    }
    return top;
}

double skf_peak_in(skf_cycle *cycle, skf_clean_region where)
{
    peaks known = unknown_peaks();
    set_factors(cycle, where);
    const int top = choose_scale(cycle, &known);
    return known.heights[top];
}

static void note_first_peak(skf_cycle *cycle, double peak)
{
    skf_clean_model *model = cycle->model;
    const double boost = (cycle->options->mgain_boosting - 1) * fmax(0, 1 - 0.5 * model->now.cycles);
    const double mgain = cycle->options->mgain, careful = 1 - fmin(mgain, 0.8) / (1 << model->setbacks);
    if (cycle->floor < 0)
        cycle->floor = peak * (model->setbacks > 0 ? careful : pow(1 - mgain, 1 + boost));
    cycle->has_peak = true;
    model->peak = peak;
    if (model->now.cycles == 0 || peak < progress * model->lowest_peak) {
        model->lowest_peak = peak;
        model->cycle_of_progress = model->now.cycles;
    }
}

/* A scale keeps its turn while it is the highest, and until it has fallen by the multi-scale gain. */
static skf_status take_turn(skf_cycle *cycle, int top, double level, peaks *known, skf_round *round)
{
    const skf_clean_options *options = cycle->options;
    skf_clean_model *model = cycle->model;
    const int next = highest(cycle->cleaner, known, top);
    const double rival =
        next < 0 ? 0 : fmin(known->heights[next], (1 - options->multiscale_gain) * known->heights[top]);
    const int64_t budget = (options->niter ? options->niter : INT64_MAX) - model->now.iterations;
    *round = (skf_round){.level = fmax(level, rival), .budget = budget};
    SKF_TRY(skf_run_round(cycle->cleaner, &cycle->cleaner->scales[top], round, &model->components));
    model->now.iterations += budget - round->budget;
    if (round->met_negative)
        skf_stop(model, SKF_STOP_NEGATIVE);
    else if (round->budget == 0)
        skf_stop(model, SKF_STOP_NITER);
    if (round->left_some)
        round->level = known->heights[top];
    known->heights[top] = round->level;
    memset(known->is_measured, 0, sizeof known->is_measured);
    return skf_ok();
}

/* until the goal or the floor: choose the scale -> a round on its highest pixels -> FFT
 *
 * Near the end, scales can lift each other above the level for ever, so their last turns are counted. */
skf_status skf_descend(skf_cycle *cycle, skf_clean_region where, double goal, bool *is_at_goal)
{
    const int patience = 2 * cycle->cleaner->scale_count + 2;
    peaks known = unknown_peaks();
    set_factors(cycle, where);
    double lowest = INFINITY, lowest_level = INFINITY;
    for (int idle_turns = 0, last_turns = 0; idle_turns < patience; idle_turns++) {
        SKF_TRY(skf_unless_interrupted(cycle->cleaner->problem.pool));
        const int top = choose_scale(cycle, &known);
        const double peak = known.heights[top];
        if (!cycle->has_peak)
            note_first_peak(cycle, peak);
        const double level = fmax(goal, cycle->floor);
        *is_at_goal = goal >= cycle->floor;
        if (peak <= level)
            return skf_ok();
        if (!(peak < SKF_RUNAWAY * lowest))
            break;

        skf_round round;
        SKF_TRY(take_turn(cycle, top, level, &known, &round));
        if (cycle->model->is_stopped || round.runs_away)
            break;
        if (peak < progress * lowest || round.level < progress * lowest_level)
            idle_turns = 0;
        lowest = fmin(lowest, peak);
        lowest_level = fmin(lowest_level, round.level);
        last_turns += round.level <= level;
        if (known.heights[highest(cycle->cleaner, &known, -1)] <= level || last_turns == patience)
            return skf_ok();
    }
    *is_at_goal = false;
    cycle->is_stuck = true;
    return skf_ok();
}
