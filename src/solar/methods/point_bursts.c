#include "solar/methods/point_bursts.h"

#include <string.h>

#include "runtime/numbers.h"
#include "solar/optics/pupil.h"
#include "solar/optics/screen.h"
#include "solar/optics/seeing.h"

enum {
    SCREENS = 256,
    MANY_MODES = 150,
    MOST_STEPS = 2 * SKF_POINT_STEPS,
};

typedef struct curves {
    float is_known; /* a number, so that ranks can sum what they have */
    float values[SKF_CURVES][MOST_STEPS];
} curves;

struct skf_point_bursts {
    int steps; /* of frequency up to the cut-off, and so samples across the pupil */
    int modes;
    skf_fourier fourier;
    skf_pupil pupil;
    skf_point_image point;
    skf_spectra spectra;
    skf_moments moments;
    float *screens,
        *in_modes; /* [SCREENS][pupil.count] radians at D / r0 = 1, and their part in those modes */
    float *phase;
    float
        radii[2 * MOST_STEPS]; /* [rings] the mean of each, which for the first is a fifth above its number */
    float perfect[2 * MOST_STEPS]; /* [rings] |S|^2 */
    curves *lattice; /* [SKF_CORRECTIONS][SKF_POINT_STRENGTHS]; the first of them without modes */
};

/* So that the point stays within reach of the alignment. */
static void remove_tilts(const skf_pupil *pupil, float *phase)
{
    double along_x = 0, along_y = 0, moment = 0;
    for (int i = 0; i < pupil->count; i++) {
        along_x += phase[i] * pupil->points[i].x;
        along_y += phase[i] * pupil->points[i].y;
        moment += pupil->points[i].x * pupil->points[i].x;
    }
    for (int i = 0; i < pupil->count; i++)
        phase[i] -= (float)((along_x * pupil->points[i].x + along_y * pupil->points[i].y) / moment);
}

/* Those from `first`, which is even, up to `end`. */
static skf_status draw_screens(skf_point_bursts *self, skf_arena *arena, int first, int end)
{
    const skf_pupil *pupil = &self->pupil;
    skf_screens screens;
    SKF_TRY(skf_screens_init(&screens, arena, pupil->span, pupil->span, pupil->diameter));
    skf_cfloat *scratch = SKF_TAKE(arena, screens.fourier.pixels, skf_cfloat);
    skf_cfloat *pair = SKF_TAKE(arena, screens.fourier.pixels, skf_cfloat);
    SKF_TRY(skf_arena_status(arena, "phase screens"));
    for (int screen = first; screen < end; screen++) {
        float *phase = self->screens + (int64_t)screen * pupil->count;
        if (screen % 2 == 0)
            skf_screens_draw(&screens, skf_random_for((skf_random){0}, screen), scratch, pair);
        for (int i = 0; i < pupil->count; i++) {
            const skf_cfloat both = pair[pupil->points[i].row * screens.fourier.n + pupil->points[i].column];
            phase[i] = screen % 2 == 0 ? both.re : both.im;
        }
        remove_tilts(pupil, phase);
    }
    return skf_ok();
}

/* Adds to `sum` the part of `values` that lies along a `mode` of length 1, times `factor`. */
static void add_part(const float *mode, const float *values, int count, float factor, float *sum)
{
    double along = 0;
    for (int i = 0; i < count; i++)
        along += mode[i] * values[i];
    for (int i = 0; i < count; i++)
        sum[i] += factor * (float)along * mode[i];
}

/* Modes are made orthogonal on these samples, and with the obscuration, by Gram and Schmidt's method. */
static skf_status project_screens(skf_point_bursts *self, skf_arena *scratch, int first, int end)
{
    const int count = self->pupil.count;
    float *modes = SKF_TAKE(scratch, (int64_t)(self->modes + 1) * count, float);
    SKF_TRY(skf_arena_status(scratch, "the modes of adaptive optics"));
    for (int noll = 1; noll <= self->modes + 1; noll++) {
        float *mode = modes + (int64_t)(noll - 1) * count;
        skf_pupil_mode(&self->pupil, noll, mode);
        for (const float *earlier = modes; earlier < mode; earlier += count)
            add_part(earlier, mode, count, -1, mode);
        double square = 0;
        for (int i = 0; i < count; i++)
            square += mode[i] * mode[i];
        for (int i = 0; i < count; i++)
            mode[i] *= square > 1e-6 * count ? (float)(1 / sqrt(square)) : 0;
        for (int64_t at = (int64_t)first * count; at < (int64_t)end * count; at += count)
            add_part(mode, self->screens + at, count, 1, self->in_modes + at);
    }
    return skf_ok();
}

skf_status skf_point_bursts_create(skf_workspace *workspace, skf_point_bursts **bursts)
{
    skf_arena *arena = &workspace->arena;
    skf_point_bursts *self = *bursts = SKF_TAKE(arena, 1, skf_point_bursts);
    SKF_TRY(skf_arena_status(arena, "the model of the seeing"));
    skf_fourier *fourier = &self->fourier;
    self->modes = workspace->setup.ao_modes;
    /* The pupil needs some four samples across the finest mode that is corrected. */
    self->steps = self->modes == 0            ? SKF_POINT_STEPS
                  : self->modes <= MANY_MODES ? 3 * SKF_POINT_STEPS / 2
                                              : MOST_STEPS;
    SKF_TRY(skf_fourier_init(fourier, arena, 2 * self->steps));
    SKF_TRY(skf_pupil_init(&self->pupil, arena, fourier, 0.5, workspace->setup.obscuration));
    skf_point_image_init(&self->point, arena, fourier);
    skf_moments_init(&self->moments, arena, fourier);
    self->screens = SKF_TAKE(arena, (int64_t)SCREENS * self->pupil.count, float);
    self->in_modes =
        self->modes ? SKF_TAKE(arena, (int64_t)SCREENS * self->pupil.count, float) : self->screens;
    self->phase = SKF_TAKE(arena, self->pupil.count, float);
    self->lattice =
        SKF_TAKE(arena, (int64_t)(self->modes ? SKF_CORRECTIONS : 1) * SKF_POINT_STRENGTHS, curves);
    SKF_TRY(skf_spectra_init(&self->spectra, arena, fourier, SCREENS, 0));

    skf_pupil_image(&self->pupil, NULL, &self->point);
    for (int64_t bin = 0; bin < fourier->bins; bin++) {
        self->moments.power[bin] = skf_cpower(self->point.transfer[bin]);
        /* A point has no window to hide, but needs an object's falling spectrum for its first alignment. */
        self->spectra.band[bin] = 1 / (1 + powf(fourier->radius[bin] / 0.1F, 3));
    }
    skf_fourier_ring_means(fourier, self->moments.power, self->perfect);
    skf_fourier_ring_means(fourier, fourier->radius, self->radii);
    return skf_ok();
}

static float log_minus_log(double ratio, double least)
{
    return (float)log(-log(fmin(fmax(ratio, least), 1 - 1e-6)));
}

static void observe(skf_point_bursts *self, int strength, int correction)
{
    const float scale = (float)pow(skf_seeing_strength(2 * strength), 5.0 / 6),
                removed = (float)(1 - skf_residual_share(correction));
    for (int screen = 0; screen < SCREENS; screen++) {
        const int64_t first = (int64_t)screen * self->pupil.count;
        for (int i = 0; i < self->pupil.count; i++)
            self->phase[i] = scale * (self->screens[first + i] - removed * self->in_modes[first + i]);
        skf_pupil_image(&self->pupil, self->phase, &self->point);
        memcpy(skf_spectrum(&self->spectra, screen), self->point.transfer,
               self->fourier.bins * sizeof(skf_cfloat));
        self->spectra.states[screen] = (skf_frame_state){.chosen = true};
    }
    skf_moments_measure(&self->moments, &self->spectra, 0.5);
}

static const curves *curves_at(skf_point_bursts *self, int strength, int correction)
{
    curves *node = &self->lattice[correction * SKF_POINT_STRENGTHS + strength];
    if (node->is_known > 0)
        return node;
    const skf_moments *moments = &self->moments;
    observe(self, strength, correction);
    for (int step = 1; step < self->steps; step++) {
        const double signal = moments->signal[step], ratio = moments->coherent[step] / signal,
                     across = moments->across[step] / signal;
        node->values[SKF_CURVE_RATIO][step] = log_minus_log(ratio, 1e-3);
        node->values[SKF_CURVE_AMPLITUDE][step] = (float)log(fmax(1 - ratio - across, 1e-9));
        node->values[SKF_CURVE_PHASE][step] = (float)log(fmax(across, 1e-9));
        node->values[SKF_CURVE_SPECKLE][step] = log_minus_log(signal / self->perfect[step], 1e-9);
    }
    node->is_known = 1;
    return node;
}

static skf_status add_up(skf_team *team, void *numbers, int64_t bytes)
{
    return team ? skf_allreduce(team, numbers, numbers, bytes / (int64_t)sizeof(float), SKF_FLOAT, SKF_SUM)
                : skf_ok();
}

skf_status skf_point_bursts_start(skf_point_bursts *self, skf_team *team, skf_conditions first_needed)
{
    const skf_team_layout *layout = team ? skf_team_get_layout(team) : &(skf_team_layout){.ranks = 1};
    const int first = 2 * (int)skf_part_start(SCREENS / 2, layout->ranks, layout->rank),
              end = 2 * (int)skf_part_start(SCREENS / 2, layout->ranks, layout->rank + 1);
    const int64_t bytes = (int64_t)sizeof(float) * SCREENS * self->pupil.count;
    skf_arena scratch = {0};
    skf_status status = draw_screens(self, &scratch, first, end);
    if (status.code == SKF_OK && self->modes)
        status = project_screens(self, &scratch, first, end);
    skf_arena_free(&scratch);
    SKF_TRY(team ? skf_team_agree(team, status) : status);
    SKF_TRY(add_up(team, self->screens, bytes));
    if (self->modes)
        SKF_TRY(add_up(team, self->in_modes, bytes));

    for (int corner = layout->rank; corner < (self->modes ? 4 : 2); corner += layout->ranks)
        curves_at(self, (int)first_needed.strength + corner % 2, (int)first_needed.correction + corner / 2);
    return add_up(team, self->lattice,
                  (int64_t)sizeof(curves) * (self->modes ? SKF_CORRECTIONS : 1) * SKF_POINT_STRENGTHS);
}

double skf_point_curve(skf_point_bursts *bursts, skf_conditions conditions, skf_curve curve, double frequency)
{
    const double step = frequency * bursts->steps;
    const int below = (int)fmax(1, fmin(step, bursts->steps - 2)), left = (int)conditions.strength,
              top = (int)conditions.correction;
    const double share = log(frequency / 2 / bursts->radii[below]) /
                         log((double)bursts->radii[below + 1] / bursts->radii[below]);
    double sum = 0;
    for (int row = top; row <= top + 1; row++)
        for (int place = left; place <= left + 1; place++) {
            const double weight =
                (1 - fabs(conditions.correction - row)) * (1 - fabs(conditions.strength - place));
            if (weight <= 0)
                continue;
            const float *values = curves_at(bursts, place, row)->values[curve];
            sum += weight * (values[below] + share * (values[below + 1] - values[below]));
        }
    return sum;
}
