/* headers -> for each burst: survey of whole frames -> tiles, through the scatter -> whole images -> FITS */
#include <inttypes.h>
#include <string.h>

#include "runtime/numbers.h"
#include "solar/frames/calibration.h"
#include "solar/methods/halo.h"
#include "solar/reconstruction.h"

static const skf_method *const methods[] = {
    [SKF_SOLAR_STACK] = &skf_stack_method,
    [SKF_SOLAR_SPECKLE] = &skf_speckle_method,
    [SKF_SOLAR_DIVERSITY] = &skf_diversity_method,
};

static bool is_root(const skf_reconstruction *self)
{
    return self->context->layout->rank == 0;
}

/* A burst's time is that of its middle, or of its start where only that is known. Files without a date may
 * each count from their own start, and then nothing tells how far apart they are. */
static void find_times(skf_reconstruction *self)
{
    const int64_t length = self->bursts[0].length;
    const bool is_wanted = is_root(self) && self->options.burst;
    double latest = NAN;
    bool runs_back = false, is_dated = true;
    for (int64_t i = 0; i < self->burst_count; i++) {
        const double start = is_wanted ? skf_recording_time(&self->recording, i * length) : NAN;
        const double end = is_wanted ? skf_recording_time(&self->recording, (i + 1) * length - 1) : NAN;
        self->record[i] =
            (skf_solar_burst){.first = i * length, .time = end >= start ? (start + end) / 2 : start};
        runs_back |= start < latest || end < start;
        is_dated &= !(start < SKF_UNIX_EPOCH / 2);
        latest = fmax(latest, fmax(start, end));
    }
    if (runs_back)
        skf_recording_warn(&self->recording, "the frames' times run backwards%s",
                           is_dated ? "; are the files named in the order in which they were taken?"
                                    : ", so the bursts get none; each file needs a DATE-OBS");
    for (int64_t i = 0; runs_back && !is_dated && i < self->burst_count; i++)
        self->record[i].time = NAN;
}

static skf_status open_inputs(skf_reconstruction *self)
{
    skf_context *context = self->context;
    const skf_solar_options *options = &self->options;
    skf_recording *recording = &self->recording;
    SKF_TRY(skf_recording_open(recording, context, options));
    SKF_TRY(skf_load_calibration(recording));
    const int64_t length = options->burst ? options->burst : recording->frames;
    self->burst_count = recording->frames / length;
    self->images = 1 + recording->has_narrow_band;
    SKF_TRY(skf_agree(context, is_root(self) ? skf_solar_check_job(self) : skf_ok()));
    SKF_TRY(skf_team_broadcast(context->team, &self->optics, sizeof self->optics, 0));
    SKF_TRY(skf_choose_tile(self));

    for (int i = 0; i < skf_min(self->burst_count, 2); i++)
        skf_burst_init(&self->bursts[i], recording, length);
    skf_status status = skf_arena_status(&recording->arena, "the list of frames");
    if (status.code == SKF_OK && is_root(self) && options->burst)
        status = skf_series_init(&self->series, recording->width, recording->height);
    return skf_agree(context, status);
}

/* After the last survey, what they all found is told. */
static skf_status survey(skf_reconstruction *self, int64_t number)
{
    skf_burst *burst = skf_burst_at(self, number);
    skf_stage(self->context, "survey");
    SKF_TRY(skf_burst_survey(burst, number * burst->length, &self->tally));
    self->most_used = skf_max(self->most_used, burst->used);
    if (number < self->burst_count - 1)
        return skf_ok();
    if (self->most_used == 0)
        return skf_fail(
            SKF_ERROR_INPUT, "every frame is blank or saturated, in %s%s", self->options.frames[0],
            self->options.frame_files > 1 || self->recording.channel_count > 1 ? " and the other files" : "");
    skf_tally_warn(&self->tally, &self->recording);
    if (self->most_used == 1 && self->options.method == SKF_SOLAR_SPECKLE)
        return skf_fail(
            SKF_ERROR_INPUT,
            "a single frame is too few for speckle, which averages over many; try --method stack");
    return skf_ok();
}

/* The border comes off a plane of the scatter's image, and the frames' unit goes back on, in place. */
static float *crop_plane(skf_reconstruction *self, int64_t plane)
{
    const int64_t width = self->recording.width, height = self->recording.height, border = self->border;
    const float unit = skf_burst_at(self, self->at)->unit;
    float *image = skf_scatter_image(self->scatter) + plane * (width + 2 * border) * (height + 2 * border);
    for (int64_t y = 0; y < height; y++) {
        float *row = memmove(image + y * width, image + (y + border) * (width + 2 * border) + border,
                             width * sizeof(float));
        for (int64_t x = 0; x < width; x++)
            row[x] *= unit;
    }
    return image;
}

static skf_status finish_images(skf_reconstruction *self)
{
    const skf_halo halo = {self->medians + SKF_SPECKLE_HALO, self->setup.cutoff, self->tile};
    float *images[2] = {NULL, NULL};
    for (int64_t i = 0; i < self->images; i++) {
        images[i] = crop_plane(self, i * self->planes);
        if (self->planes == SKF_SPECKLE_PLANES)
            SKF_TRY(skf_halo_remove(&halo, crop_plane(self, i * self->planes + 1), self->recording.width,
                                    self->recording.height, images[i]));
    }
    if (self->options.burst && self->setup.kept > 0) {
        if (!skf_series_follow(&self->series, images[0]) && self->unmatched++ == 0)
            self->first_unmatched = self->at;
        for (int i = 0; i < 2 && images[i]; i++)
            skf_series_move(&self->series, images[i]);
    }
    self->record[self->at].x = self->series.x;
    self->record[self->at].y = self->series.y;
    return skf_product_add(self, images);
}

/* A burst is surveyed one turn early, so that the scatter can read it during the tiles of the one before. */
static skf_status run(skf_reconstruction *self)
{
    skf_context *context = self->context;
    self->method = methods[self->options.method];
    self->planes = self->options.method == SKF_SOLAR_SPECKLE ? SKF_SPECKLE_PLANES : 1;
    self->threads = skf_pool_threads(context->pool);
    skf_stage(context, "survey");
    SKF_TRY(open_inputs(self));
    SKF_TRY(survey(self, 0));
    SKF_TRY(skf_prepare_tiles(self));
    SKF_TRY(skf_agree(context, skf_summary_start(self)));
    find_times(self);
    context->whole = (struct skf_whole){.task = "bursts"};
    for (self->at = 0; self->at < self->burst_count; self->at++) {
        if (self->burst_count > 1)
            skf_advance(context, 1 / (double)self->burst_count);
        if (self->at + 1 < self->burst_count)
            SKF_TRY(survey(self, self->at + 1));
        SKF_TRY(skf_reconstruct_tiles(self));
        skf_stage(context, "write");
        skf_summary_add(self);
        SKF_TRY(skf_agree(context, is_root(self) ? finish_images(self) : skf_ok()));
    }
    skf_summary_finish(self);
    return skf_team_broadcast(context->team, self->record, self->burst_count * sizeof *self->record, 0);
}

static skf_status reconstruct(skf_reconstruction *self, skf_solar_summary **summary)
{
    skf_context *context = self->context;
    const skf_status status = skf_agree(context, skf_product_close(self, run(self)));
    skf_stage(context, NULL);
    context->whole = (struct skf_whole){0};
    if (summary && status.code == SKF_OK)
        *summary = self->summary;
    else
        skf_solar_summary_free(self->summary);
    for (int thread = 0; self->workspaces && thread < self->threads; thread++)
        skf_arena_free(&self->workspaces[thread].arena);
    skf_scatter_destroy(self->scatter);
    skf_recording_close(&self->recording);
    skf_release(context, &self->reserved);
    skf_arena_free(&self->series.arena);
    skf_arena_free(&self->arena);
    return status;
}

skf_status skf_solar_reconstruct_in(skf_context *context, const skf_solar_options *options,
                                    skf_solar_summary **summary)
{
    skf_reconstruction self = {.context = context};
    if (summary)
        *summary = NULL;
    SKF_TRY(skf_agree(context, skf_solar_take_options(&self.options, options)));
    SKF_TRY(skf_agree(
        context, skf_leave_to_context(self.options.threads, self.options.memory, &self.options.observer)));
    return reconstruct(&self, summary);
}

skf_status skf_solar_reconstruct(skf_team *team, const skf_solar_options *options,
                                 skf_solar_summary **summary)
{
    skf_reconstruction self = {0};
    if (summary)
        *summary = NULL;
    SKF_TRY(skf_team_agree(team, skf_solar_take_options(&self.options, options)));
    SKF_TRY(skf_context_for(team, self.options.threads, self.options.memory, false, self.options.observer,
                            &self.context));
    const skf_status status = reconstruct(&self, summary);
    skf_context_destroy(self.context);
    return status;
}
