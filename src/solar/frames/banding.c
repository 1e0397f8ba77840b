#include "solar/frames/banding.h"

#include <math.h>
#include <string.h>

#include "runtime/numbers.h"
#include "solar/maths/median.h"

void skf_profile_init(skf_profile *profile, skf_arena *arena, int length)
{
    *profile = (skf_profile){length,
                             {SKF_TAKE(arena, length, float), SKF_TAKE(arena, length, float)},
                             SKF_TAKE(arena, length, double)};
}

double skf_profile_jump(const skf_profile *profile)
{
    float jump = 0;
    for (int half = 0; half < 2; half++)
        for (int i = 1; i < profile->length; i++) {
            const float step = fabsf(profile->halves[half][i] - profile->halves[half][i - 1]);
            jump = step > jump ? step : jump;
        }
    return jump;
}

/* Of the white noise in (one half + sign x the other) / 2. Fourth differences hold little of the scene, and
 * their median nothing of the limb. */
static double white_variance(const skf_profile *profile, double sign)
{
    const double weights[] = {1, -4, 6, -4, 1}, sum_of_squares = 70, median_of_normal = 0.6745;
    const int count = profile->length - 4;
    for (int i = 0; i < count; i++) {
        double sum = 0;
        for (int j = 0; j < 5; j++)
            sum += weights[j] * (profile->halves[0][i + j] + sign * profile->halves[1][i + j]) / 2;
        profile->scratch[i] = fabs(sum);
    }
    return pow(skf_median(profile->scratch, count) / median_of_normal, 2) / sum_of_squares;
}

/* Both halves of a line share its offset, and not their noise. A Wiener filter parts that from the scene. */
bool skf_profile_find_bands(skf_profile *profile, const skf_cosine *cosine, float *offsets)
{
    const int n = profile->length, reach = 4 + n / 64;
    const double common = white_variance(profile, 1), apart = white_variance(profile, -1);
    if (!(common > apart * exp(18 / sqrt(n)))) /* five standard deviations */
        return false;

    float *line = profile->halves[0];
    for (int i = 0; i < n; i++)
        line[i] = (line[i] + profile->halves[1][i]) / 2;
    skf_fill_from_neighbours(line, n, 1);
    skf_cosine_forward(cosine, line);
    double *power = profile->scratch; /* up to each frequency */
    power[0] = line[0] = 0;
    for (int k = 1; k < n; k++)
        power[k] = power[k - 1] + (double)line[k] * line[k] / (2 * n);
    for (int k = 1; k < n; k++) {
        const int64_t low = skf_max(k - reach - 1, 0), high = skf_min(k + reach, n - 1);
        line[k] *= (float)fmin((common - apart) * (double)(high - low) / (power[high] - power[low]), 1);
    }
    skf_cosine_inverse(cosine, line);
    memcpy(offsets, line, n * sizeof(float));
    return true;
}
