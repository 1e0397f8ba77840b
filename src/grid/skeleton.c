#include "grid/skeleton.h"

#include <string.h>

#include "grid/coverage.h"
#include "grid/fit.h"
#include "runtime/arrays.h"
#include "runtime/memory.h"

enum {
    MOST_EQUATIONS = 160
};

/* The error is largest at the ends of the delays, by up to this many times its rms over their nodes. */
static const double peak_over_rms = 2;

/* Two samples for each turn, and a term that grows as the logarithms do. */
double skf_guess_kept(double turns, double error)
{
    return 2 * turns - log(error) * (0.42 + 0.11 * log(1 + 2 * turns));
}

typedef struct work {
    double fringes[SKF_MOST_RESAMPLED][MOST_EQUATIONS], left[SKF_MOST_RESAMPLED][MOST_EQUATIONS];
    double q[SKF_MOST_RESAMPLED * MOST_EQUATIONS], r[SKF_MOST_RESAMPLED * SKF_MOST_RESAMPLED];
    int place[SKF_MOST_RESAMPLED]; /* of each channel among the fit's columns, or -1 */
} work;

/* The cosine and the sine of each channel at Chebyshev nodes of the positive delays. Returns how many. */
static int sample_fringes(work *w, const double *frequencies, int channels, double delay, double error)
{
    double least, most;
    skf_frequency_range(&(skf_block){.channels = channels, .frequencies = frequencies}, &least, &most);
    const int nodes =
        (int)fmin(M_PI / 2 * (most - least) * delay - 0.6 * log(error) + 4, MOST_EQUATIONS / 2.0);
    for (int node = 0; node < nodes; node++) {
        const double per_hz = 2 * M_PI * delay * skf_chebyshev_node(node, 2 * nodes);
        for (int j = 0; j < channels; j++) {
            const double phase = per_hz * (frequencies[j] - (least + most) / 2);
            w->fringes[j][2 * node] = cos(phase);
            w->fringes[j][2 * node + 1] = sin(phase);
        }
    }
    return 2 * nodes;
}

/* Keeps the channel that those kept so far give worst, until they give all within `error`. */
static void pick_channels(work *w, skf_fit *fit, int channels, double error)
{
    memcpy(w->left, w->fringes, sizeof w->left);
    memset(w->place, -1, sizeof w->place);
    for (int worst = 0; worst >= 0;) {
        memcpy(skf_fit_next_column(fit), w->fringes[worst], fit->rows * sizeof(double));
        w->place[worst] = fit->columns;
        skf_fit_take_column(fit);
        worst = -1;
        double most = pow(error / peak_over_rms, 2) * fit->rows / 2;
        for (int j = 0; j < channels; j++) {
            if (w->place[j] >= 0)
                continue;
            skf_fit_project(fit, fit->columns - 1, w->left[j]);
            const double squares = skf_fit_squares(fit, w->left[j]);
            if (squares > most) {
                most = squares;
                worst = j;
            }
        }
    }
}

void skf_find_skeleton(skf_skeleton *s, const double *frequencies, int channels, double delay, double error,
                       skf_precision precision)
{
    work *w = skf_alloc(1, sizeof *w);
    if (!w)
        return;
    skf_fit fit = {sample_fringes(w, frequencies, channels, delay, error), SKF_MOST_RESAMPLED, w->q,
                   .r = w->r};
    pick_channels(w, &fit, channels, error);
    s->channels = channels;
    int columns[SKF_MOST_RESAMPLED] = {0};
    for (int j = 0; j < channels; j++)
        if (w->place[j] >= 0) {
            columns[s->kept] = w->place[j];
            s->frequencies[s->kept++] = frequencies[j];
        }

    const int pitch = skf_matrix_pitch(s->kept), transposed_pitch = skf_matrix_pitch(channels);
    const int64_t first_bytes = skf_real_bytes(precision) * channels * pitch;
    s->bytes = first_bytes + skf_real_bytes(precision) * s->kept * transposed_pitch;
    char *matrices = s->matrices[SKF_TO_IMAGE] = skf_alloc(s->bytes, 1);
    for (int j = 0; j < channels && matrices; j++) {
        double factors[SKF_MOST_RESAMPLED] = {0};
        if (w->place[j] >= 0)
            factors[w->place[j]] = 1;
        else
            skf_fit_solve(&fit, w->fringes[j], factors);
        s->matrices[SKF_FROM_IMAGE] = matrices + first_bytes;
        for (int i = 0; i < 2 * s->kept; i++) {
            const double factor = factors[columns[i / 2]];
            skf_set_real(matrices, j * pitch + i, factor, precision);
            skf_set_real(matrices + first_bytes, i / 2 * transposed_pitch + 2 * j + i % 2, factor, precision);
        }
    }
    skf_free(w);
}
