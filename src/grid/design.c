#include "grid/design.h"

#include <math.h>
#include <string.h>

#include "grid/fit.h"
#include "runtime/numbers.h"

const skf_design skf_designs[] = {
#include "grid/designs.inc"
};
const int skf_design_count = SKF_COUNT_OF(skf_designs);

const skf_design skf_single_plane = {.support = 1, .oversampling = 1, .gain = 1, .peak = 1};

/* The taps are fitted at these many values of x > 0, each giving a real and an imaginary equation. */
enum {
    NODES = 24,
    EQUATIONS = 2 * NODES,
};

/* The share of a design's error that each polynomial may add. */
static const double polynomial_share = 0.1;

static void list_nodes(double *nodes, int count)
{
    for (int i = 0; i < count; i++)
        nodes[i] = skf_chebyshev_node(i, count);
}

/* Turns values at the Chebyshev nodes into the polynomial through them, by way of Newton's form. */
static void interpolate(long double *values, const double *nodes, int terms)
{
    long double power[SKF_MAX_CORRECTION_TERMS] = {0};
    for (int order = 1; order < terms; order++)
        for (int i = terms - 1; i >= order; i--)
            values[i] = (values[i] - values[i - 1]) / ((long double)nodes[i] - nodes[i - order]);
    for (int i = terms - 1; i >= 0; i--)
        for (int k = terms - 1 - i; k >= 0; k--)
            power[k] = (k > 0 ? power[k - 1] : values[i]) - nodes[i] * power[k];
    for (int k = 0; k < terms; k++)
        values[k] = power[terms - 1 - k];
}

static double exact_correction(const skf_design *design, double x)
{
    if (design->beta == 0)
        return 1;
    const double reach = M_PI * design->support * x, s = sqrt(design->beta * design->beta - reach * reach);
    return s / sinh(s) * sinh(design->beta) / design->beta;
}

static void fit_correction(skf_gridding_kernel *kernel)
{
    const skf_design *design = &kernel->design;
    const double edge = 0.5 / design->oversampling;
    for (int terms = 2; terms <= SKF_MAX_CORRECTION_TERMS; terms++) {
        long double values[SKF_MAX_CORRECTION_TERMS];
        double nodes[SKF_MAX_CORRECTION_TERMS];
        list_nodes(nodes, terms);
        for (int i = 0; i < terms; i++)
            values[i] = exact_correction(design, edge * sqrt((nodes[i] + 1) / 2));
        interpolate(values, nodes, terms);
        kernel->correction_terms = terms;
        for (int k = 0; k < terms; k++)
            kernel->correction[k] = (double)values[k];
        /* The relative error peaks where h is least. */
        if (fabs(skf_kernel_correction(kernel, 0) - 1) < polynomial_share * design->error)
            return;
    }
}

/* The taps are linear in exp(2 pi i x offset), so they need as many terms as it does at the edge. */
static int count_tap_terms(const skf_design *design)
{
    int terms = 0;
    for (double error = 2; error > polynomial_share * design->error && terms < SKF_MAX_TAP_TERMS;)
        error *= M_PI / (4 * design->oversampling) / ++terms;
    return terms;
}

static void fill_column(double *column, const double *x, double cells, const double *factors)
{
    for (int i = 0; i < NODES; i++) {
        const double phase = 2 * M_PI * x[i] * cells;
        column[2 * i] = (factors ? factors[i] : 1) * cos(phase);
        column[2 * i + 1] = (factors ? factors[i] : 1) * sin(phase);
    }
}

double skf_tap_position(const skf_design *design, int tap)
{
    if (design->beta == 0)
        return -0.5 * skf_chebyshev_node(tap, design->support);
    return tap - (design->support - 1) / 2.0;
}

static void factorise(skf_fit *fit, const skf_design *design, const double *x)
{
    double h[NODES];
    for (int i = 0; i < NODES; i++)
        h[i] = exact_correction(design, x[i]);
    for (int t = 0; t < design->support; t++) {
        fill_column(skf_fit_next_column(fit), x, skf_tap_position(design, t), h);
        skf_fit_take_column(fit);
    }
}

static void fit_taps(skf_gridding_kernel *kernel)
{
    const skf_design *design = &kernel->design;
    const int terms = kernel->tap_terms = count_tap_terms(design);
    double q[SKF_MAX_SUPPORT * EQUATIONS], r[SKF_MAX_SUPPORT * SKF_MAX_SUPPORT], wanted[EQUATIONS];
    skf_fit fit = {EQUATIONS, SKF_MAX_SUPPORT, q, .r = r};
    double x[NODES], offsets[SKF_MAX_TAP_TERMS];
    for (int i = 0; i < NODES; i++)
        x[i] = 0.5 / design->oversampling * skf_chebyshev_node(i, 2 * NODES);
    list_nodes(offsets, terms);
    factorise(&fit, design, x);
    for (int i = 0; i < terms; i++) {
        fill_column(wanted, x, offsets[i] / 2, NULL);
        skf_fit_solve(&fit, wanted, kernel->taps[i]);
    }
    for (int t = 0; t < design->support; t++) {
        long double values[SKF_MAX_TAP_TERMS];
        for (int i = 0; i < terms; i++)
            values[i] = kernel->taps[i][t];
        interpolate(values, offsets, terms);
        for (int k = 0; k < terms; k++)
            kernel->taps[k][t] = (double)values[k];
    }
}

/* Interpolation at n Chebyshev nodes, in both the offset and x, errs by 4 (phase / 4)^n / n!, where the phase
 * is the most that 2 pi x offset can be. Larger phases would need more terms than a tap may have. */
skf_design skf_slab_design(int planes, double error)
{
    const double phase = fmin(4 * pow(error * tgamma(planes + 1) / 4, 1.0 / planes), 4.4);
    return (skf_design){planes, M_PI / (2 * phase), .error = error, .gain = 1, .peak = 1};
}

void skf_fit_kernel(skf_gridding_kernel *kernel, const skf_design *design)
{
    *kernel = (skf_gridding_kernel){*design, .tap_terms = 1, .correction_terms = 1, .taps = {{1}},
                                    .correction = {1}};
    if (design->support > 1) {
        fit_taps(kernel);
        fit_correction(kernel);
    }
}

double skf_kernel_tap(const skf_gridding_kernel *kernel, int tap, double z)
{
    double sum = 0;
    for (int k = 0; k < kernel->tap_terms; k++)
        sum = sum * z + kernel->taps[k][tap];
    return sum;
}

double skf_kernel_correction(const skf_gridding_kernel *kernel, double x)
{
    const double reach = 2 * kernel->design.oversampling * x, z = 2 * reach * reach - 1;
    double sum = 0;
    for (int k = 0; k < kernel->correction_terms; k++)
        sum = sum * z + kernel->correction[k];
    return sum;
}
