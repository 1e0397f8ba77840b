/* Every frame is first compared with one reference. One that matches it poorly, as after a drift, is compared
 * again with the nearest frame that has found its place, and so on in rounds. */
#include "solar/frames/survey.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/numbers.h"
#include "solar/maths/median.h"

enum {
    TRIALS = 4,     /* of a first reference */
    NEIGHBOURS = 4, /* on each side of it, which show how well frames can match */
};

typedef struct surveyor {
    skf_thumbnail own, references[2]; /* the last by channel */
    skf_status status;
} surveyor;

/* Frames are counted from the burst's first. */
typedef struct survey {
    skf_burst *burst;
    skf_recording *recording;
    skf_arena arena;
    int64_t length;
    int channels;
    skf_thumbnail_shape shape;
    surveyor *surveyors;            /* [threads] */
    skf_thumbnail jury[SKF_JURORS]; /* on rank 0 */

    skf_frame_report *reports; /* [channels][length]; places and brightness are against the first reference */
    int64_t *references;       /* [length] */
    bool *is_placed, *sets_standard;
    skf_solar_fault *faults;
    skf_verdicts verdicts[2];
    double firm_match; /* that places a frame */

    /* The round at hand. */
    bool is_first;
    int64_t *tasks, task_count, first_task, own_tasks;
    skf_frame_report *fresh; /* [task_count][channels] */
} survey;

static float *bands_of(const survey *self, int channel, int64_t frame)
{
    return self->burst->bands +
           (channel * self->length + frame) * 2 * (self->recording->height + self->recording->width);
}

/* A narrow band shows another scene, and lies where its twin does. */
static skf_status measure(survey *self, int channel, int64_t frame, int thread, skf_frame_report *report)
{
    surveyor *mine = &self->surveyors[thread];
    const int kind = channel && self->recording->has_narrow_band;
    const int64_t first = self->burst->first, wanted = first + self->references[frame];
    skf_thumbnail *own = &mine->own, *reference = &mine->references[kind];
    if (reference->frame != wanted)
        SKF_TRY(skf_thumbnail_make(reference, kind, wanted, thread, &(skf_frame_report){0}));
    SKF_TRY(skf_thumbnail_make(own, channel, first + frame, thread, report));
    skf_thumbnail_locate(own, reference, report);
    if (kind) {
        report->own_x = report->match > 0 ? report->x : NAN;
        report->own_y = report->y;
        report->x = report[-1].x;
        report->y = report[-1].y;
    }
    skf_thumbnail_compare(own, reference, report);
    if (self->is_first && self->length > 1) {
        float *bands = bands_of(self, channel, frame);
        const bool in_rows = skf_profile_find_bands(&own->rows, &self->shape.of_rows, bands);
        report->is_banded = skf_profile_find_bands(&own->columns, &self->shape.of_columns,
                                                   bands + 2 * self->recording->height) ||
                            in_rows;
    }
    return skf_ok();
}

static void run_task(void *context, int64_t index, int thread)
{
    survey *self = context;
    const int64_t task = self->first_task + index;
    skf_status *status = &self->surveyors[thread].status;
    if (skf_pool_is_interrupted(self->recording->context->pool, thread))
        return;
    for (int channel = 0; channel < self->channels && status->code == SKF_OK; channel++)
        *status =
            measure(self, channel, self->tasks[task], thread, &self->fresh[task * self->channels + channel]);
    if (thread == 0 && self->is_first && self->length == self->recording->frames)
        skf_show_progress(self->recording->context, "survey", (double)index / (double)self->own_tasks);
}

static skf_status run_round(survey *self)
{
    skf_context *context = self->recording->context;
    const int64_t count = self->task_count * self->channels;
    self->first_task = skf_part_start(self->task_count, context->layout->ranks, context->layout->rank);
    self->own_tasks = skf_part_start(self->task_count, context->layout->ranks, context->layout->rank + 1) -
                      self->first_task;
    memset(self->fresh, 0, count * sizeof *self->fresh);
    skf_pool_for(context->pool, self->own_tasks, run_task, self);
    skf_status status = skf_ok();
    for (int thread = 0; thread < skf_pool_threads(context->pool) && status.code == SKF_OK; thread++)
        status = self->surveyors[thread].status;
    SKF_TRY(skf_agree(context, status));
    SKF_TRY(skf_allreduce(context->team, self->fresh, self->fresh,
                          count * (int64_t)(sizeof *self->fresh / sizeof(double)), SKF_DOUBLE, SKF_SUM));

    for (int64_t i = 0; i < count; i++) {
        const int64_t frame = self->tasks[i / self->channels];
        skf_frame_report *report = &self->reports[i % self->channels * self->length + frame],
                         fresh = self->fresh[i];
        if (!self->is_first) {
            const skf_frame_report *reference = &self->reports[self->references[frame]];
            fresh.x += reference->x;
            fresh.y += reference->y;
            fresh.brightness *= reference->brightness;
            fresh.is_banded = report->is_banded;
        }
        *report = fresh;
    }
    return skf_ok();
}

/* Whatever the reference is, most frames differ from it alike, and so those of middle rank are of the
 * majority. Returns their number. */
static int list_jurors(const survey *self, int64_t reference, int64_t jurors[SKF_JURORS])
{
    double *mismatches = self->verdicts[0].scratch;
    for (int64_t frame = 0; frame < self->length; frame++)
        mismatches[frame] = self->faults[frame] == SKF_SOUND ? self->reports[frame].mismatch : NAN;
    const double middle = skf_median(mismatches, self->length);
    for (int64_t frame = 0; frame < self->length; frame++)
        mismatches[frame] = self->faults[frame] == SKF_SOUND && frame != reference
                                ? fabs(self->reports[frame].mismatch - middle)
                                : INFINITY;
    for (int count = 0; count < SKF_JURORS; count++) {
        int64_t best = 0;
        for (int64_t frame = 0; frame < self->length; frame++)
            best = mismatches[frame] < mismatches[best] ? frame : best;
        if (!isfinite(mismatches[best]))
            return count;
        mismatches[best] = INFINITY;
        jurors[count] = best;
    }
    return SKF_JURORS;
}

/* The juror that is most like the others, and how it differs from them. */
static skf_status vote(survey *self, const int64_t *jurors, int count, int64_t *winner, skf_unlikeness *least)
{
    skf_frame_report pairs[SKF_JURORS][SKF_JURORS] = {0};
    for (int i = 0; i < count; i++) {
        skf_thumbnail *own = &self->jury[i];
        SKF_TRY(skf_thumbnail_make(own, 0, self->burst->first + jurors[i], 0, &(skf_frame_report){0}));
        for (int j = 0; j < i; j++) {
            skf_thumbnail_locate(own, &self->jury[j], &pairs[i][j]);
            skf_thumbnail_compare(own, &self->jury[j], &pairs[i][j]);
            pairs[j][i] = pairs[i][j];
        }
    }
    for (int i = 0; i < count; i++) {
        pairs[i][i] = pairs[i][count - 1];
        const skf_unlikeness own = skf_usual_unlikeness(pairs[i], count - 1);
        if (i == 0 || own.signs[0] < least->signs[0]) {
            *least = own;
            *winner = jurors[i];
        }
    }
    return skf_ok();
}

/* From about the middle, which a drift leaves nearest to all frames. */
static skf_status propose_reference(survey *self, int64_t *reference)
{
    const int count = (int)skf_min(self->length, SKF_JURORS);
    int64_t jurors[SKF_JURORS];
    for (int i = 0; i < count; i++)
        jurors[i] = self->length / 2 + (i - count / 2) * skf_max(self->length / 10, 1);
    return vote(self, jurors, count, reference, &(skf_unlikeness){0});
}

/* Replaces a reference that differs from the jurors far more than they do from each other. */
static skf_status try_reference(survey *self, int64_t *reference)
{
    int64_t jurors[SKF_JURORS], winner = *reference;
    const int count = list_jurors(self, *reference, jurors);
    skf_frame_report against[SKF_JURORS] = {0};
    skf_unlikeness least = {0};
    for (int i = 0; i < count; i++)
        against[i] = self->reports[jurors[i]];
    SKF_TRY(vote(self, jurors, count, &winner, &least));
    if (self->faults[*reference] != SKF_SOUND || skf_stands_out(skf_usual_unlikeness(against, count), least))
        *reference = winner;
    return skf_ok();
}

/* A frame and its twin stand or fall together. */
static void judge(survey *self, void (*rule)(skf_verdicts *))
{
    for (int channel = 0; channel < self->channels; channel++)
        rule(&self->verdicts[channel]);
}

static void judge_exposures(survey *self)
{
    for (int64_t frame = 0; frame < self->length; frame++)
        self->faults[frame] = SKF_SOUND;
    judge(self, skf_judge_exposures);
}

static skf_status compare_all_with(survey *self, int64_t reference)
{
    self->is_first = true;
    for (self->task_count = 0; self->task_count < self->length; self->task_count++) {
        self->tasks[self->task_count] = self->task_count;
        self->references[self->task_count] = reference;
    }
    memset(self->burst->bands, 0, (bands_of(self, self->channels, 0) - self->burst->bands) * sizeof(float));
    SKF_TRY(run_round(self));
    self->is_first = false;
    judge_exposures(self);

    double matches[2 * NEIGHBOURS + 1];
    for (int64_t i = 0, frame = reference - NEIGHBOURS; i <= 2 * (int64_t)NEIGHBOURS; i++, frame++) {
        const bool counts =
            frame >= 0 && frame < self->length && frame != reference && self->faults[frame] == SKF_SOUND;
        matches[i] = counts ? self->reports[frame].match : NAN;
    }
    self->firm_match = fmax(0.75 * skf_median(matches, 2 * NEIGHBOURS + 1), 0);
    return skf_ok();
}

static skf_status find_reference(survey *self, int64_t *reference)
{
    skf_context *context = self->recording->context;
    int64_t next = *reference = -1;
    for (int trial = 0; trial < TRIALS; trial++) {
        skf_status status = skf_ok();
        if (context->layout->rank == 0)
            status = trial == 0 ? propose_reference(self, &next) : try_reference(self, &next);
        SKF_TRY(skf_agree(context, status));
        SKF_TRY(skf_team_broadcast(context->team, &next, sizeof next, 0));
        if (next == *reference)
            break;
        SKF_TRY(compare_all_with(self, *reference = next));
    }
    return skf_ok();
}

/* Lists the frames that a placed one has come nearer to, by at least this factor. */
static void list_tasks(survey *self, int64_t factor)
{
    self->task_count = 0;
    for (int64_t frame = 0, before = -1, after = 0; frame < self->length; frame++) {
        while (after < self->length && (after < frame || !self->is_placed[after]))
            after++;
        before = self->is_placed[frame] ? frame : before;
        const bool takes_after = after < self->length && (before < 0 || after - frame < frame - before);
        const int64_t other = takes_after ? after : before;
        if (other >= 0 && other != frame && self->faults[frame] > SKF_SOLAR_SATURATED &&
            factor * llabs(other - frame) < llabs(self->references[frame] - frame)) {
            self->references[frame] = other;
            self->tasks[self->task_count++] = frame;
        }
    }
}

/* A frame is read again only when its reference would be twice as near, until no other is left to try. */
static skf_status follow_drift(survey *self, int64_t reference)
{
    for (;;) {
        judge_exposures(self);
        for (int64_t frame = 0; frame < self->length; frame++)
            self->sets_standard[frame] = frame != reference && self->faults[frame] == SKF_SOUND &&
                                         self->reports[frame].match >= self->firm_match;
        judge(self, skf_judge_comparisons);
        for (int64_t frame = 0; frame < self->length; frame++)
            self->is_placed[frame] |=
                frame == reference || (self->sets_standard[frame] && self->faults[frame] == SKF_SOUND);
        list_tasks(self, 2);
        if (self->task_count == 0)
            list_tasks(self, 1);
        if (self->task_count == 0)
            return skf_ok();
        SKF_TRY(run_round(self));
    }
}

/* Of the main frames that are sound, with their size as `level` and their median `brightness`. Returns their
 * number. */
static int64_t average_reports(const survey *self, skf_frame_report *mean)
{
    int64_t count = 0;
    for (int64_t frame = 0; frame < self->length; frame++)
        count += self->faults[frame] == SKF_SOUND;
    *mean = (skf_frame_report){0};
    double *brightness = self->verdicts[0].scratch;
    for (int64_t frame = 0; frame < self->length; frame++) {
        const skf_frame_report *report = &self->reports[frame];
        brightness[frame] = self->faults[frame] == SKF_SOUND ? report->brightness : NAN;
        if (self->faults[frame] != SKF_SOUND)
            continue;
        mean->x += report->x / (double)count;
        mean->y += report->y / (double)count;
        mean->level += hypot(report->level, report->spread) / (double)count;
    }
    mean->brightness = skf_median(brightness, self->length);
    return count;
}

/* A frame that covers little of the image would be mostly stand-ins. */
static void drop_drifted(survey *self)
{
    skf_frame_report mean;
    average_reports(self, &mean);
    for (int64_t frame = 0; frame < self->length; frame++) {
        const double across = 1 - fabs(self->reports[frame].x - mean.x) / (double)self->recording->width;
        const double down = 1 - fabs(self->reports[frame].y - mean.y) / (double)self->recording->height;
        if (self->faults[frame] == SKF_SOUND && fmax(across, 0) * fmax(down, 0) < 1 / 3.0)
            self->faults[frame] = SKF_SOLAR_ADRIFT;
    }
}

/* Carries what rounding leaves to the next frame, so that shifts whose sum is 0 keep it, and the image its
 * coordinates. */
static int64_t round_carrying(double shift, double *carry)
{
    const int64_t whole = llround(shift + *carry);
    *carry += shift - (double)whole;
    return whole;
}

/* The image lies where the main frames do on average, and is as bright as their median. */
static void place_frames(survey *self, skf_frame_tally *tally)
{
    skf_burst *burst = self->burst;
    skf_frame_report mean;
    burst->used = average_reports(self, &mean);
    burst->unit =
        burst->used > 0 ? (float)exp2(floor(log2(mean.level))) : 1; /* a power of two changes no digit */
    double carry_x = 0, carry_y = 0;
    for (int64_t i = 0; i < self->channels * self->length; i++) {
        const int channel = (int)(i / self->length);
        const int64_t frame = i % self->length;
        const skf_frame_report *report = &self->reports[i];
        if (self->faults[frame] != SKF_SOUND)
            continue;
        skf_burst_frame *placed = &burst->frames[burst->count++];
        if (channel && self->recording->has_narrow_band) {
            *placed = placed[-burst->used];
        } else {
            placed->shift_x = round_carrying(report->x - mean.x, &carry_x);
            placed->shift_y = round_carrying(report->y - mean.y, &carry_y);
            placed->gain =
                (self->verdicts[0].has_brightness ? (float)(mean.brightness / report->brightness) : 1) /
                burst->unit;
            burst->largest_shift = fmax(burst->largest_shift, hypot(report->x - mean.x, report->y - mean.y));
        }
        placed->channel = channel;
        placed->number = burst->first + frame;
        placed->bands = report->is_banded ? bands_of(self, channel, frame) : NULL;
        burst->has_gaps |= report->missing > 0;
        tally->missing += report->missing;
        tally->banded += placed->bands != NULL;
    }
}

static void count_faults(const survey *self, skf_frame_tally *tally)
{
    for (int64_t frame = 0; frame < self->length; frame++)
        if (self->faults[frame] != SKF_SOUND && tally->left_out[self->faults[frame]]++ == 0)
            tally->first_left_out[self->faults[frame]] = self->burst->first + frame;
    tally->surveyed += self->length;
    tally->clipped =
        fmax(tally->clipped, fmax(self->verdicts[0].usual_clipped, self->verdicts[1].usual_clipped));
    tally->largest_shift = fmax(tally->largest_shift, self->burst->largest_shift);
}

static skf_status set_up(survey *self, skf_frame_tally *tally)
{
    skf_arena *arena = &self->arena;
    const int threads = skf_pool_threads(self->recording->context->pool);
    const int64_t length = self->length;
    SKF_TRY(skf_thumbnail_shape_init(&self->shape, arena, self->recording));
    self->surveyors = SKF_TAKE(arena, threads, surveyor);
    self->reports = SKF_TAKE(arena, self->channels * length, skf_frame_report);
    self->fresh = SKF_TAKE(arena, self->channels * length, skf_frame_report);
    self->references = SKF_TAKE(arena, length, int64_t);
    self->tasks = SKF_TAKE(arena, length, int64_t);
    self->is_placed = SKF_TAKE(arena, length, bool);
    self->sets_standard = SKF_TAKE(arena, length, bool);
    self->faults = SKF_TAKE(arena, length, skf_solar_fault);
    double *scratch = SKF_TAKE(arena, length, double);
    SKF_TRY(skf_arena_status(arena, "aligning frames"));
    for (int channel = 0; channel < self->channels; channel++)
        self->verdicts[channel] = (skf_verdicts){.count = length,
                                                 .reports = self->reports + channel * length,
                                                 .sets_standard = self->sets_standard,
                                                 .faults = self->faults,
                                                 .scratch = scratch,
                                                 .lit_level = &tally->lit_levels[channel]};
    for (int i = 0; i < SKF_JURORS && self->recording->context->layout->rank == 0; i++)
        skf_thumbnail_init(&self->jury[i], arena, &self->shape);
    for (surveyor *each = self->surveyors; each < self->surveyors + threads; each++) {
        skf_thumbnail_init(&each->own, arena, &self->shape);
        for (int kind = 0; kind <= self->recording->has_narrow_band; kind++)
            skf_thumbnail_init(&each->references[kind], arena, &self->shape);
    }
    return skf_arena_status(arena, "aligning frames");
}

/* A series may begin in the dark, and only later frames can show that. */
static skf_status look_ahead(survey *self, skf_frame_tally *tally)
{
    const int64_t later = self->recording->frames - self->length, samples = skf_min(later, 8);
    for (int64_t i = 0; i < samples * self->channels; i++) {
        const int channel = (int)(i / samples);
        const int64_t frame = self->length - 1 + later * (i % samples + 1) / samples;
        skf_frame_report report = {0};
        SKF_TRY(skf_thumbnail_make(&self->surveyors->own, channel, frame, 0, &report));
        skf_note_light(&report, &tally->lit_levels[channel]);
    }
    return skf_ok();
}

/* one reference -> all frames against it -> those that have drifted -> shifts, gains and bands */
static skf_status run(survey *self, skf_frame_tally *tally)
{
    skf_context *context = self->recording->context;
    int64_t reference = 0;
    skf_status status = set_up(self, tally);
    if (status.code == SKF_OK && self->burst->first == 0)
        status = look_ahead(self, tally);
    SKF_TRY(skf_agree(context, status));
    SKF_TRY(find_reference(self, &reference));
    if (self->recording->has_narrow_band && !tally->lag)
        tally->lag = skf_find_lag(self->verdicts);
    if (self->faults[reference] == SKF_SOUND)
        SKF_TRY(follow_drift(self, reference));
    drop_drifted(self);

    const int64_t banded = tally->banded;
    float *bands = self->burst->bands;
    place_frames(self, tally);
    count_faults(self, tally);
    const int64_t offsets = tally->banded > banded ? bands_of(self, self->channels, 0) - bands : 0;
    return skf_allreduce(context->team, bands, bands, offsets, SKF_FLOAT, SKF_SUM);
}

skf_status skf_burst_survey(skf_burst *burst, int64_t first, skf_frame_tally *tally)
{
    skf_recording *recording = burst->recording;
    *burst = (skf_burst){recording, first, burst->length, .frames = burst->frames, .bands = burst->bands};
    survey self = {burst, recording, .length = burst->length, .channels = recording->channel_count};
    const skf_status status = run(&self, tally);
    skf_arena_free(&self.arena);
    return status;
}
