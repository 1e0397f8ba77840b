#include "solar/frames/banding.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "runtime/numbers.h"
#include "solar/maths/median.h"

enum {
    BANDS = 8,          /* of frequency */
    SHORTEST_LINE = 96, /* pixels; in a shorter one, the quarters share much of the scene */
};

void skf_profile_init(skf_profile *profile, skf_arena *arena, int length, int across)
{
    *profile = (skf_profile){length,
                             across,
                             .own = SKF_TAKE(arena, length, float),
                             .expected = SKF_TAKE(arena, length, float),
                             .band = SKF_TAKE(arena, length, float),
                             .scratch = SKF_TAKE(arena, length, double)};
    for (int quarter = 0; quarter < SKF_QUARTERS; quarter++)
        profile->quarters[quarter] = SKF_TAKE(arena, length, float);
}

double skf_profile_jump(const skf_profile *profile)
{
    float jump = 0;
    for (int quarter = 0; quarter < SKF_QUARTERS; quarter += 2)
        for (int i = 1; i < profile->length; i++) {
            const float *left = profile->quarters[quarter] + i, *right = profile->quarters[quarter + 1] + i;
            const float step = fabsf(left[0] - left[-1] + right[0] - right[-1]) / 2;
            jump = step > jump ? step : jump;
        }
    return jump;
}

/* The quarters become the spectra of their mean, of the halves' difference, and of two differences that no
 * offset reaches. The scene and the pixels' noise give all four the same power. Returns the unit that they
 * are then in. */
static float transform(skf_profile *profile, const skf_cosine *cosine)
{
    float *const *parts = profile->quarters, unit = FLT_MIN;
    for (int quarter = 0; quarter < SKF_QUARTERS; quarter++) {
        skf_fill_from_neighbours(parts[quarter], profile->length, 1);
        if (isnan(parts[quarter][0]))
            memset(parts[quarter], 0, profile->length * sizeof(float));
        for (int i = 0; i < profile->length; i++)
            unit = fabsf(parts[quarter][i]) > unit ? fabsf(parts[quarter][i]) : unit;
    }
    for (int i = 0; i < profile->length; i++) {
        const float a = parts[0][i] / unit, b = parts[1][i] / unit, c = parts[2][i] / unit,
                    d = parts[3][i] / unit;
        parts[0][i] = (a + b + c + d) / 4;
        parts[1][i] = (a + b - c - d) / 4;
        parts[2][i] = (a - b - c + d) / 4;
        parts[3][i] = (a - b + c - d) / 4;
    }
    for (int quarter = 0; quarter < SKF_QUARTERS; quarter++) {
        skf_cosine_forward(cosine, parts[quarter]);
        parts[quarter][0] = 0;
    }
    return unit;
}

/* The mean power of two spectra about each frequency, but no less than rounding's. */
static void smooth_power(const skf_profile *profile, const float *first, const float *second, float *power)
{
    const int n = profile->length, reach = 4 + n / 64;
    double *sums = profile->scratch; /* from each frequency up */
    for (int k = n - 1; k >= 0; k--)
        sums[k] = (k < n - 1 ? sums[k + 1] : 0) + (first[k] * first[k] + second[k] * second[k]) / 2;
    for (int k = 0; k < n; k++) {
        const int64_t low = skf_max(k - reach, 1), end = skf_min(k + reach + 1, n);
        power[k] = (float)((sums[low] - (end < n ? sums[end] : 0)) / (double)(end - low) + 1e-12 * n);
    }
}

/* A triangle about a band's middle. */
static float weight_in(int band, int k, int n)
{
    const float weight = 1 - fabsf((float)k * BANDS / (float)n - (float)band);
    return weight > 0 ? weight : 0;
}

/* A spectrum's power in a band over what is expected. By the median along the profile, since the limb raises
 * the mean; but only if the mean, which costs less, is above `least`. */
static double excess_in(skf_profile *profile, const skf_cosine *cosine, const float *spectrum, int band,
                        double least)
{
    const int n = profile->length;
    const double median_of_normal = 0.6745;
    double power = 0, weights = 0;
    memset(profile->band, 0, n * sizeof(float));
    for (int k = n * (band - 1) / BANDS; k < skf_min(n * (band + 1) / BANDS, n); k++) {
        const float weight = weight_in(band, k, n),
                    value = weight * spectrum[k] / sqrtf(profile->expected[k]);
        profile->band[k] = value;
        power += value * value;
        weights += weight * weight;
    }
    if (!(power > least * weights))
        return 0;
    skf_cosine_inverse(cosine, profile->band);
    double squares = 0;
    for (int i = 0; i < n; i++) {
        profile->scratch[i] = fabsf(profile->band[i]);
        squares += pow(profile->scratch[i], 2) / n;
    }
    const double usual = pow(skf_median(profile->scratch, n) / median_of_normal, 2);
    return usual > 0.25 * squares ? power / weights * fmin(usual / squares, 1) : 0;
}

/* Wiener's filter leaves the offsets in a spectrum: all the excess in bands where that is plain, and
 * elsewhere as much as most frequencies have. Returns false, with the spectrum at 0, if it is plain in none.
 */
static bool keep_offsets(skf_profile *profile, const skf_cosine *cosine, float *spectrum)
{
    const int n = profile->length;
    const double least = fmax(exp(27 / sqrt(n)), 4); /* six standard deviations */
    bool is_plain[BANDS + 2] = {0}, is_banded = false;
    for (int band = profile->across < SHORTEST_LINE ? BANDS - 1 : 1; band <= BANDS; band++)
        is_banded |= is_plain[band] = excess_in(profile, cosine, spectrum, band, least) > least;
    if (!is_banded) {
        memset(spectrum, 0, n * sizeof(float));
        return false;
    }
    const float *own = profile->own, *expected = profile->expected;
    smooth_power(profile, spectrum, spectrum, profile->own);
    for (int k = 0; k < n; k++)
        profile->scratch[k] = own[k] - expected[k];
    const double white = fmax(skf_quantile(profile->scratch, n, 0.4), 0);
    for (int k = 0; k < n; k++) {
        const int band = (k * BANDS + n / 2) / n;
        const double excess = is_plain[band] && own[k] > 3 * expected[k] ? own[k] - expected[k] : 0;
        spectrum[k] *= (float)fmin(fmax(excess, white) / own[k], 1);
    }
    skf_cosine_inverse(cosine, spectrum);
    return true;
}

bool skf_profile_find_bands(skf_profile *profile, const skf_cosine *cosine, float *offsets)
{
    const float unit = transform(profile, cosine);
    float *whole = profile->quarters[0], *split = profile->quarters[1];
    smooth_power(profile, profile->quarters[2], profile->quarters[3], profile->expected);
    const bool in_whole = keep_offsets(profile, cosine, whole),
               in_split = keep_offsets(profile, cosine, split);
    for (int i = 0; i < profile->length; i++) {
        offsets[i] = unit * (whole[i] + split[i]);
        offsets[profile->length + i] = unit * (whole[i] - split[i]);
    }
    return in_whole || in_split;
}
