#include "solar/frames/faults.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/numbers.h"
#include "solar/maths/median.h"

#define FIELD(name) offsetof(skf_frame_report, name)

static double field_of(const skf_verdicts *verdicts, int64_t frame, size_t field)
{
    return *(const double *)((const char *)&verdicts->reports[frame] + field);
}

/* A quantile of a report's field, or of its distance from `centre` unless that is NaN. */
static double quantile_of(const skf_verdicts *verdicts, size_t field, double centre, double share)
{
    for (int64_t i = 0; i < verdicts->count; i++) {
        const bool counts =
            field < FIELD(x) ? verdicts->faults[i] > SKF_SOLAR_SATURATED && verdicts->reports[i].clipped < 1
                             : verdicts->sets_standard[i];
        const double value = counts ? field_of(verdicts, i, field) : NAN;
        verdicts->scratch[i] = isnan(centre) ? value : fabs(value - centre);
    }
    return skf_quantile(verdicts->scratch, verdicts->count, share);
}

static double usual(const skf_verdicts *verdicts, size_t field)
{
    return quantile_of(verdicts, field, NAN, 0.5);
}

static void blame(const skf_verdicts *verdicts, int64_t frame, skf_solar_fault fault)
{
    if (verdicts->faults[frame] == SKF_SOUND)
        verdicts->faults[frame] = fault;
}

void skf_note_light(const skf_frame_report *report, double *lit_level)
{
    if (report->structure > 0.5 && report->level > 0.1 * report->spread)
        *lit_level = fmax(*lit_level, report->level);
}

/* Spoilt frames may be the greater part. So each step learns what is usual from those that the last has left.
 */
void skf_judge_exposures(skf_verdicts *verdicts)
{
    const skf_frame_report *reports = verdicts->reports;
    for (int64_t frame = 0; frame < verdicts->count; frame++)
        skf_note_light(&reports[frame], verdicts->lit_level);
    const double lit = *verdicts->lit_level;
    for (int64_t frame = 0; frame < verdicts->count; frame++)
        if (lit > 0 && reports[frame].level < lit / 2 && reports[frame].structure < 0.1)
            blame(verdicts, frame, SKF_SOLAR_BLANK);

    const double most_clipped = quantile_of(verdicts, FIELD(clipped), NAN, 0.1) + 0.05;
    for (int64_t frame = 0; frame < verdicts->count; frame++)
        if (reports[frame].clipped < 1 && reports[frame].clipped > most_clipped)
            blame(verdicts, frame, SKF_SOLAR_SATURATED);

    const double level = usual(verdicts, FIELD(level));
    verdicts->usual_clipped = usual(verdicts, FIELD(clipped));
    verdicts->has_brightness = level > 0.1 * usual(verdicts, FIELD(spread));
    for (int64_t frame = 0; frame < verdicts->count; frame++) {
        const skf_frame_report *report = &reports[frame];
        const bool is_dark = verdicts->has_brightness && report->level < 0.25 * level;
        if (report->clipped == 1 && report->level > (isnan(level) ? 0 : level))
            blame(verdicts, frame, SKF_SOLAR_SATURATED);
        else if (report->clipped == 1 || is_dark || report->spread == 0)
            blame(verdicts, frame, SKF_SOLAR_BLANK);
    }
}

/* Seeing moves light about too, and the more the smaller a block is. */
static void find_shaded(const skf_verdicts *verdicts)
{
    const struct {
        size_t field;
        double least;
    } signs[] = {{FIELD(shades[0]), 0.03}, {FIELD(shades[1]), 0.15}, {FIELD(jump), 0.15}};
    for (int i = 0; i < SKF_COUNT_OF(signs); i++) {
        const double limit = 4 * usual(verdicts, signs[i].field);
        for (int64_t frame = 0; frame < verdicts->count; frame++) {
            const double value = field_of(verdicts, frame, signs[i].field);
            if (value > limit && value > signs[i].least)
                blame(verdicts, frame, SKF_SOLAR_SHADED);
        }
    }
}

/* Bad seeing weakens the likeness of all regions alike, and never to nothing. Only those tell that have
 * structure. */
static void find_torn(const skf_verdicts *verdicts)
{
    double typical[SKF_REGIONS], least[SKF_REGIONS];
    for (int region = 0; region < SKF_REGIONS; region++) {
        const size_t field = FIELD(likeness) + region * sizeof(double);
        typical[region] = usual(verdicts, field);
        least[region] = typical[region] - 7 * quantile_of(verdicts, field, typical[region], 0.5);
    }
    for (int64_t frame = 0; frame < verdicts->count; frame++) {
        const double *likeness = verdicts->reports[frame].likeness;
        double best = 0, worst = INFINITY;
        for (int region = 0; region < SKF_REGIONS; region++)
            if (typical[region] > 0.3) {
                best = fmax(best, likeness[region] / typical[region]);
                worst = likeness[region] < least[region] ? fmin(worst, likeness[region] / typical[region])
                                                         : worst;
            }
        if (worst < fmax(0.4 * fmin(best, 1), 0.2))
            blame(verdicts, frame, SKF_SOLAR_TORN);
    }
}

void skf_judge_comparisons(skf_verdicts *verdicts)
{
    const int fewest = 3; /* from which to tell what is usual */
    int64_t standards = 0;
    for (int64_t frame = 0; frame < verdicts->count; frame++)
        standards += verdicts->sets_standard[frame];
    if (standards < fewest)
        return;
    find_torn(verdicts);
    if (verdicts->has_brightness)
        find_shaded(verdicts);
}

skf_unlikeness skf_usual_unlikeness(const skf_frame_report *reports, int count)
{
    double signs[SKF_SIGNS][SKF_JURORS] = {0};
    for (int i = 0; i < count; i++) {
        signs[0][i] = reports[i].mismatch;
        signs[1][i] = reports[i].shades[0];
        signs[2][i] = reports[i].shades[1];
        for (int region = 0; region < SKF_REGIONS; region++)
            signs[3][i] = fmax(signs[3][i], 1 - reports[i].likeness[region]);
    }
    skf_unlikeness medians;
    for (int sign = 0; sign < SKF_SIGNS; sign++)
        medians.signs[sign] = skf_median(signs[sign], count);
    return medians;
}

/* A false alarm costs only a second survey. */
bool skf_stands_out(skf_unlikeness own, skf_unlikeness usual)
{
    const double factors[SKF_SIGNS] = {1.9, 3.5, 3.5, 3.5};
    bool stands_out = false;
    for (int sign = 0; sign < SKF_SIGNS; sign++)
        stands_out |= own.signs[sign] > factors[sign] * usual.signs[sign];
    return stands_out;
}

/* The median difference between the two bands' steps from frame to frame. */
static double slip_at(const skf_verdicts channels[2], int lag)
{
    const int64_t first = skf_max(-lag, 0) + 1, count = channels->count - abs(lag) - 1;
    for (int64_t i = 0; i < count; i++) {
        const skf_frame_report *broad = channels[0].reports + first + i,
                               *narrow = channels[1].reports + first + i + lag;
        channels->scratch[i] = hypot(broad->x - broad[-1].x - (narrow->own_x - narrow[-1].own_x),
                                     broad->y - broad[-1].y - (narrow->own_y - narrow[-1].own_y));
    }
    return skf_median(channels->scratch, count);
}

/* Frames that were exposed together jitter together. */
int skf_find_lag(const skf_verdicts channels[2])
{
    const int reach = (int)skf_min((channels->count - 16) / 2, 10);
    double least = slip_at(channels, 0) / 2;
    int best = 0;
    for (int lag = -reach; lag <= reach; lag++) {
        const double slip = slip_at(channels, lag);
        if (slip < least) {
            least = slip;
            best = lag;
        }
    }
    return best;
}

void skf_tally_warn(const skf_frame_tally *tally, const skf_recording *recording)
{
    static const char *const names[SKF_SOLAR_FAULTS] = {[SKF_SOLAR_BLANK] = "blank",
                                                        [SKF_SOLAR_SATURATED] = "saturated",
                                                        [SKF_SOLAR_SHADED] = "clouded or partly lost",
                                                        [SKF_SOLAR_TORN] = "torn or unrelated",
                                                        [SKF_SOLAR_ADRIFT] = "far drifted"};
    const skf_camera_channel *channel = &recording->channels[0];
    for (int fault = 0; fault < SKF_SOLAR_FAULTS; fault++) {
        const int64_t count = tally->left_out[fault], first = tally->first_left_out[fault];
        const int file = skf_recording_file(recording, 0, first);
        if (count > 0)
            skf_recording_warn(recording,
                               "%" PRId64 " %s %s left out, of %" PRId64 "; the first is number %" PRId64
                               " (from 0) in %s%s",
                               count, names[fault], count > 1 ? "frames are" : "frame is", tally->surveyed,
                               first - channel->files[file].first, channel->paths[file],
                               recording->channel_count > 1 ? ", or its twin" : "");
    }
    if (tally->lag)
        skf_recording_warn(
            recording,
            "the narrow band is out of step, so its image is wrong: its frame n%+d moves as frame n "
            "of the broad band does; each pair must be exposed together",
            tally->lag);
    if (tally->clipped > 0.01)
        skf_recording_warn(recording,
                           "the frames look saturated: %.0f%% of their pixels have the greatest value",
                           100 * tally->clipped);
    if (tally->missing > 0)
        skf_recording_warn(
            recording,
            "%.0f pixels are NaN, blank or dead in the flat; other frames or neighbours stand in for them",
            tally->missing);
    if (tally->largest_shift > (double)skf_min(recording->width, recording->height) / 4)
        skf_recording_warn(
            recording,
            "the scene drifts by up to %.0f pixels from its mean place, so the image's edges rest on fewer "
            "frames; --burst would cut the frames into shorter runs",
            tally->largest_shift);
}
