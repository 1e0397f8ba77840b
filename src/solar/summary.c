/* What the tiles found, over the field and over the bursts. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/numbers.h"
#include "solar/maths/median.h"
#include "solar/reconstruction.h"

/* One allocation, which the summary's pointers point into. */
typedef struct stored_summary {
    skf_solar_summary summary;
    skf_scatter_info scatter;
    double medians[SKF_SOLAR_MAX_MODE];
    double numbers[]; /* centres, scratch for one estimate of every tile, mean estimates, and the bursts */
} stored_summary;

static int64_t count_tiles(const skf_reconstruction *self)
{
    const skf_scatter_info *info = skf_scatter_get_info(self->scatter);
    return info->tiles_x * info->tiles_y;
}

skf_status skf_summary_start(skf_reconstruction *self)
{
    const int counts[] = {[SKF_SOLAR_SPECKLE] = SKF_SPECKLE_ESTIMATES,
                          [SKF_SOLAR_DIVERSITY] = self->options.last_mode - SKF_SOLAR_FIRST_MODE + 1};
    const int count = self->estimate_count = counts[self->options.method];
    const int64_t tiles = count_tiles(self);
    stored_summary *stored = calloc(1, sizeof *stored + tiles * (3 + count) * sizeof(double) +
                                           self->burst_count * sizeof *self->record);
    if (!stored)
        return skf_no_memory("the summary");
    double *centres = stored->numbers;
    self->summary = &stored->summary;
    self->medians = stored->medians;
    self->sums = centres + 3 * tiles;
    self->record = (skf_solar_burst *)(self->sums + count * tiles);
    const double to_centre = (self->tile - 1) / 2.0 - self->border;
    for (int64_t tile = 0; tile < tiles; tile++) {
        int64_t x, y;
        skf_scatter_locate(self->scatter, tile, &x, &y);
        centres[2 * tile] = (double)x + to_centre;
        centres[2 * tile + 1] = (double)y + to_centre;
    }
    stored->summary = (skf_solar_summary){
        .width = self->recording.width,
        .height = self->recording.height,
        .frames = self->recording.frames,
        .scatter = &stored->scatter,
        .centres = centres,
        .median_r0 = NAN,
        .ao_efficiency = NAN,
        .burst_count = self->burst_count,
        .bursts = self->record,
    };
    if (self->options.method == SKF_SOLAR_DIVERSITY) {
        stored->summary.modes = count;
        stored->summary.wavefronts = self->sums;
        stored->summary.median_wavefront = stored->medians;
    }
    self->estimates = SKF_TAKE(&self->arena, tiles * count, double);
    self->weights = SKF_TAKE(&self->arena, tiles * count, double);
    return skf_arena_status(&self->arena, "the tiles' estimates");
}

/* The mirrored border looks like worse seeing, so tiles that reach into it count only if no other can. */
static void find_medians(skf_reconstruction *self, const double *estimates)
{
    const int64_t tiles = count_tiles(self);
    const double half = (self->tile - 1) / 2.0, *centres = self->summary->centres;
    double *scratch = self->sums - tiles;
    for (int i = 0; i < self->estimate_count; i++) {
        self->medians[i] = NAN;
        for (int any = 0; any <= 1 && isnan(self->medians[i]); any++) {
            for (int64_t tile = 0; tile < tiles; tile++) {
                const double x = centres[2 * tile], y = centres[2 * tile + 1];
                const bool is_inside = fmin(x, (double)self->recording.width - 1 - x) >= half &&
                                       fmin(y, (double)self->recording.height - 1 - y) >= half;
                scratch[tile] = any || is_inside ? estimates[tile * self->estimate_count + i] : NAN;
            }
            self->medians[i] = skf_median(scratch, tiles);
        }
    }
    if (self->options.method == SKF_SOLAR_SPECKLE)
        self->summary->median_r0 = self->medians[SKF_SPECKLE_R0] * self->optics.diameter;
    if (self->options.ao_modes)
        self->summary->ao_efficiency = self->medians[SKF_SPECKLE_EFFICIENCY];
}

void skf_summary_add(skf_reconstruction *self)
{
    for (int64_t i = 0; i < count_tiles(self) * self->estimate_count; i++)
        if (!isnan(self->estimates[i])) {
            self->sums[i] += self->estimates[i];
            self->weights[i]++;
        }
    find_medians(self, self->estimates);
    skf_solar_burst *burst = &self->record[self->at];
    burst->used = self->setup.kept > 0 ? skf_burst_at(self, self->at)->used : 0;
    burst->r0 = self->summary->median_r0;
    self->summary->frames_used += burst->used;
    self->summary->frames_kept = skf_max(self->summary->frames_kept, self->setup.kept);
}

static void warn_of_misfit(const skf_reconstruction *self)
{
    const skf_recording *recording = &self->recording;
    const int modes = self->options.ao_modes;
    const double misfit = self->medians[SKF_SPECKLE_MISFIT], limit = 0.4, weak = 0.65;
    if (misfit > limit && !modes)
        skf_recording_warn(
            recording,
            "the frames do not vary as under uncorrected seeing, so r0 and the contrast are wrong; "
            "behind adaptive optics, give --ao-modes; elsewhere the cause may be faint light, or hot pixels "
            "that --dark would remove");
    else if (fabs(misfit) > limit)
        skf_recording_warn(
            recording,
            "the frames do not vary as the model of the seeing has it, so the contrast is uncertain; "
            "check %s--wavelength, --diameter and --scale",
            modes ? "--ao-modes, " : "");
    else if (self->summary->ao_efficiency < weak)
        skf_recording_warn(
            recording,
            "adaptive optics seems to remove only %.0f%% of its modes' amplitude, which is hard to tell from "
            "better seeing, so the contrast may be off by a tenth or more; if the frames are not corrected, "
            "leave out --ao-modes",
            100 * self->summary->ao_efficiency);
}

void skf_summary_finish(skf_reconstruction *self)
{
    skf_solar_summary *summary = self->summary;
    const int64_t tiles = count_tiles(self);
    for (int64_t i = 0; i < tiles * self->estimate_count; i++)
        self->sums[i] = self->weights[i] > 0 ? self->sums[i] / self->weights[i] : NAN;
    find_medians(self, self->sums);
    if (self->options.method == SKF_SOLAR_SPECKLE) {
        for (int64_t tile = 0; tile < tiles; tile++)
            self->sums[tile] =
                self->sums[tile * SKF_SPECKLE_ESTIMATES + SKF_SPECKLE_R0] * self->optics.diameter;
        summary->r0 = self->sums;
        warn_of_misfit(self);
    }
    ((stored_summary *)summary)->scatter = *skf_scatter_get_info(self->scatter);
    summary->largest_shift = self->tally.largest_shift;
    summary->frames_banded = self->tally.banded;
    memcpy(summary->left_out, self->tally.left_out, sizeof summary->left_out);

    int64_t empty = 0;
    for (int64_t i = 0; i < self->burst_count; i++)
        empty += self->record[i].used == 0;
    if (empty > 0)
        skf_recording_warn(&self->recording,
                           "%" PRId64 " of the %" PRId64
                           " bursts had too few sound frames, and their planes are NaN",
                           empty, self->burst_count);
    if (self->unmatched > 0)
        skf_recording_warn(&self->recording,
                           "the series is not aligned at %" PRId64
                           " of its bursts, the first being number %" PRId64
                           " (from 0): they match the one before nowhere, and are taken not to have moved",
                           self->unmatched, self->first_unmatched);
    if (self->estimate_count > 0 && isnan(self->medians[0]))
        skf_recording_warn(
            &self->recording,
            "no tile shows enough structure above the noise for %s, so the image is only the frames' mean",
            self->method->name);
}

void skf_solar_summary_free(skf_solar_summary *summary)
{
    free(summary);
}
