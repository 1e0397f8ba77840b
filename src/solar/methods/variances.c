#include "solar/methods/variances.h"

enum {
    FIRST_RING = 3, /* those before it hold the window's own spectrum */
    ITERATIONS = 12,
    UNKNOWNS = 3,
};

typedef struct fit {
    skf_point_bursts *bursts;
    const skf_moments *moments;
    double rings; /* up to the cut-off */
    int end;      /* of those that stand above the noise */
    bool is_corrected;
} fit;

static fit start_fit(const skf_workspace *workspace, skf_point_bursts *bursts, const skf_moments *moments)
{
    fit self = {bursts, moments, workspace->setup.cutoff * workspace->fourier.n, FIRST_RING,
                workspace->setup.ao_modes > 0};
    while (self.end < fmin(0.7 * self.rings, workspace->fourier.n / 2.0) &&
           moments->signal[self.end] > moments->noise)
        self.end++;
    return self;
}

/* Shares of a ring's power. */
typedef struct variances {
    double of[2]; /* amplitude and phase */
} variances;

static variances measured(const fit *self, int ring)
{
    const skf_moments *moments = self->moments;
    const double signal = moments->signal[ring], across = moments->across[ring],
                 along = signal - moments->coherent[ring] - across;
    return (variances){{along / signal - moments->wander / 2, across / signal - moments->wander / 2}};
}

/* The window mixes each ring with its neighbours, in proportion to their power. What a warp takes from the
 * mean goes to both variances alike. */
static variances modelled(const fit *self, skf_conditions conditions, int ring)
{
    const float *signal = self->moments->signal + ring;
    const double powers[] = {fmaxf(signal[-1], 0), 4.0 * signal[0], fmaxf(signal[1], 0)};
    variances sum = {{0, 0}};
    for (int near = 0; near < 3; near++) {
        const double frequency = (ring + near - 1) / self->rings,
                     share = powers[near] / (powers[0] + powers[1] + powers[2]);
        const double along = exp(skf_point_curve(self->bursts, conditions, SKF_CURVE_AMPLITUDE, frequency));
        const double across = exp(skf_point_curve(self->bursts, conditions, SKF_CURVE_PHASE, frequency));
        const double lost = fmax(1 - along - across, 0) * (1 - exp(-conditions.warp * frequency * frequency));
        sum.of[0] += share * (along + lost / 2);
        sum.of[1] += share * (across + lost / 2);
    }
    return sum;
}

/* The logarithm of one. Neither is known below a floor that the window and the noise set. */
static double level_of(const fit *self, int ring, variances both, int which)
{
    return log(fmax(both.of[which], 0) + 2e-4 + 0.1 * self->moments->noise / self->moments->signal[ring]);
}

static double residual(const fit *self, skf_conditions conditions, int ring, int which)
{
    return level_of(self, ring, measured(self, ring), which) -
           level_of(self, ring, modelled(self, conditions, ring), which);
}

/* The unknowns are in cells of the lattice, and the warp in its logarithm. */
static const double least[UNKNOWNS] = {0, 0, -9},
                    most[UNKNOWNS] = {SKF_POINT_STRENGTHS - 1.1, SKF_CORRECTIONS - 1.1, 4};

static skf_conditions conditions_at(const double unknowns[UNKNOWNS], int nudged, double nudge)
{
    double at[UNKNOWNS] = {unknowns[0], unknowns[1], unknowns[2]};
    at[nudged] += nudge;
    return (skf_conditions){at[0], at[1], exp(at[2])};
}

/* One damped step of Gauss and Newton's method, of at most `reach`. Where the mean is lost in the speckles,
 * its direction is chance, and so are the variances. */
static void improve(const fit *self, double unknowns[UNKNOWNS], double reach)
{
    const double nudge = 0.01, damping = 1e-4, against_warp = 3e-3; /* which the data must then ask for */
    double normal[UNKNOWNS][UNKNOWNS] = {0}, pull[UNKNOWNS] = {0, 0, -against_warp}, step[UNKNOWNS] = {0};
    for (int ring = FIRST_RING; ring < self->end; ring++) {
        if (ring > FIRST_RING + 1 && self->moments->coherent[ring] < 0.1 * self->moments->signal[ring])
            break;
        for (int which = 0; which < 2; which++) {
            const double misfit = residual(self, conditions_at(unknowns, 0, 0), ring, which);
            double slopes[UNKNOWNS];
            for (int i = 0; i < UNKNOWNS; i++)
                slopes[i] =
                    i == 1 && !self->is_corrected
                        ? 0
                        : (misfit - residual(self, conditions_at(unknowns, i, nudge), ring, which)) / nudge;
            for (int i = 0; i < UNKNOWNS; i++) {
                pull[i] += slopes[i] * misfit / ring;
                for (int j = 0; j < UNKNOWNS; j++)
                    normal[i][j] += slopes[i] * slopes[j] / ring;
            }
        }
    }
    /* Gauss and Seidel's sweeps solve for the step within its bounds. */
    for (int sweep = 0; sweep < 200 * UNKNOWNS; sweep++) {
        const int i = sweep % UNKNOWNS;
        double rest = pull[i];
        for (int j = 0; j < UNKNOWNS; j++)
            rest -= j == i ? 0 : normal[i][j] * step[j];
        step[i] = fmax(fmax(-reach, least[i] - unknowns[i]),
                       fmin(rest / (normal[i][i] + damping), fmin(reach, most[i] - unknowns[i])));
    }
    for (int i = 0; i < UNKNOWNS; i++)
        unknowns[i] = fmax(unknowns[i] + step[i], least[i]);
}

skf_conditions skf_fit_variances(const skf_workspace *workspace, skf_point_bursts *bursts,
                                 const skf_moments *moments)
{
    const fit self = start_fit(workspace, bursts, moments);
    if (self.end <= FIRST_RING + 1)
        return (skf_conditions){NAN, NAN, NAN};
    const skf_conditions guess = skf_first_guess(&workspace->setup);
    double unknowns[UNKNOWNS] = {guess.strength, guess.correction, log(guess.warp)};
    for (int i = 0; i < ITERATIONS; i++)
        improve(&self, unknowns, 1 - (double)i / ITERATIONS);
    return conditions_at(unknowns, 0, 0);
}

double skf_variance_misfit(const skf_workspace *workspace, skf_point_bursts *bursts,
                           const skf_moments *moments, skf_conditions conditions)
{
    const fit self = start_fit(workspace, bursts, moments);
    double sum = 0, count = 0;
    for (int ring = FIRST_RING; ring < fmin(self.end, 0.25 * self.rings); ring++) {
        sum += (residual(&self, conditions, ring, 0) - residual(&self, conditions, ring, 1)) / ring;
        count += 1.0 / ring;
    }
    return count > 0 ? sum / count : NAN;
}
