/* A burst through the scatter, and each of its tiles through the method. */
#include "runtime/numbers.h"
#include "solar/reconstruction.h"

/* A default is for Nyquist's sampling, and grows where pixels are finer. */
skf_status skf_choose_tile(skf_reconstruction *self)
{
    const double cutoff = self->method->needs_optics ? skf_optics_cutoff(&self->optics) : 0.5;
    const int64_t side = skf_min(self->recording.width, self->recording.height);
    self->tile = self->options.tile ? self->options.tile : self->method->default_tile;
    if (!self->options.tile && cutoff <= 0.4)
        self->tile = skf_fourier_fast_length((int)(self->tile * 0.4 / cutoff));
    if (self->tile > side)
        for (self->tile = (int)side; skf_fourier_fast_length(self->tile) != self->tile;)
            self->tile--;
    self->border = self->method->mirrors_edges ? (int)(self->method->margin * self->tile) : 0;
    const int least = 8; /* samples across the pupil */
    if (self->tile * cutoff < least - 1e-6)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "tiles of %d pixels are too small for these optics, which need %.0f or more",
                        self->tile, ceil(least / cutoff - 1e-6));
    return skf_ok();
}

static bool is_empty(const skf_reconstruction *self, const skf_burst *burst)
{
    return burst->used < (self->options.method == SKF_SOLAR_SPECKLE ? 2 : 1);
}

/* A burst that has lost frames leaves the scatter's last ones unused. */
static skf_status read_burst(skf_reconstruction *self, int64_t number, int64_t frame, int64_t first_row,
                             int64_t rows, float *pixels, int thread)
{
    const skf_burst *burst = skf_burst_at(self, number);
    return frame < burst->count ? skf_burst_read(burst, frame, self->border, first_row, rows, pixels, thread)
                                : skf_ok();
}

static skf_status read_rows(void *context, int64_t frame, int64_t first_row, int64_t rows, float *pixels,
                            int thread)
{
    return read_burst(context, ((skf_reconstruction *)context)->at, frame, first_row, rows, pixels, thread);
}

static skf_status read_next_rows(void *context, int64_t frame, int64_t first_row, int64_t rows, float *pixels,
                                 int thread)
{
    return read_burst(context, ((skf_reconstruction *)context)->at + 1, frame, first_row, rows, pixels,
                      thread);
}

/* The next burst has been surveyed. This fetches one more of the frames that this rank will survey of the one
 * after. */
static bool foresee_frame(void *context)
{
    skf_reconstruction *self = context;
    const skf_team_layout *layout = self->context->layout;
    const int64_t length = self->bursts[0].length,
                  frame = skf_part_start(length, layout->ranks, layout->rank) + self->foreseen++;
    if (self->at + 2 >= self->burst_count || frame >= skf_part_start(length, layout->ranks, layout->rank + 1))
        return false;
    skf_recording_foresee(&self->recording, (self->at + 2) * length + frame);
    return true;
}

static skf_status prepare_workspace(const skf_reconstruction *self, skf_workspace *workspace)
{
    workspace->setup = self->setup;
    SKF_TRY(skf_fourier_init(&workspace->fourier, &workspace->arena, self->tile));
    return self->method->prepare(workspace);
}

static skf_status start_workspace(const skf_reconstruction *self, skf_workspace *workspace, skf_team *team)
{
    return self->method->start ? self->method->start(workspace, team) : skf_ok();
}

/* Each thread has a workspace like the first, and a copy of its tile in every frame to fill gaps in. */
static skf_status reserve_workspaces(skf_reconstruction *self)
{
    self->workspaces = SKF_TAKE(&self->arena, self->threads, skf_workspace);
    self->gaps = SKF_TAKE(&self->arena, self->threads, skf_gaps);
    skf_status status = skf_arena_status(&self->arena, "the threads' workspaces");
    if (status.code == SKF_OK)
        status = prepare_workspace(self, self->workspaces);
    SKF_TRY(skf_agree(self->context, status));
    SKF_TRY(start_workspace(self, self->workspaces, self->context->team));
    const int64_t copy = ((int64_t)self->setup.channels * self->setup.frames + 4) * self->tile * self->tile *
                         (int64_t)sizeof(float);
    return skf_reserve(self->context,
                       self->threads * (self->workspaces->arena.bytes + copy) + self->recording.arena.bytes +
                           self->series.arena.bytes,
                       &self->reserved);
}

static void leave_empty(const skf_reconstruction *self, float *result, double *estimates)
{
    for (int64_t i = 0; i < (int64_t)self->images * self->planes * self->tile * self->tile; i++)
        result[i] = NAN;
    for (int i = 0; i < self->estimate_count; i++)
        estimates[i] = NAN;
}

static skf_status reconstruct_tile(void *context, const skf_scatter_tile *tile)
{
    skf_reconstruction *self = context;
    const skf_burst *burst = skf_burst_at(self, self->at);
    skf_workspace *workspace = &self->workspaces[tile->thread];
    double *estimates = self->estimates + tile->index * self->estimate_count;
    if (is_empty(self, burst)) {
        leave_empty(self, tile->result, estimates);
        return skf_ok();
    }
    if (!workspace->state) { /* at a thread's first tile, so that the memory lies near it */
        SKF_TRY(prepare_workspace(self, workspace));
        SKF_TRY(start_workspace(self, workspace, NULL));
    }
    workspace->setup.kept = self->setup.kept;

    /* A shifted frame has no values along an edge. */
    const int64_t x = tile->x - self->border, y = tile->y - self->border;
    const int64_t to_edge = skf_min(skf_min(x, self->recording.width - x - tile->width),
                                    skf_min(y, self->recording.height - y - tile->height));
    workspace->observed = (skf_tile_part){{(int)skf_max(-x, 0), (int)skf_max(-y, 0)},
                                          {(int)skf_min(self->recording.width - x, self->tile),
                                           (int)skf_min(self->recording.height - y, self->tile)}};
    const bool may_have_gaps = burst->has_gaps || (double)to_edge <= burst->largest_shift + 1;
    skf_gaps *gaps = &self->gaps[tile->thread];
    skf_tile_view view = {tile->pixels, tile->row_stride, tile->frame_stride, (int)burst->used};
    if (may_have_gaps)
        SKF_TRY(skf_gaps_fill(gaps, workspace, &view));
    self->method->run(workspace, &view, tile->result, estimates);
    for (int plane = 0; may_have_gaps && plane < self->images * self->planes; plane++)
        skf_gaps_mark_voids(gaps, workspace, tile->result + plane * workspace->fourier.pixels);
    return skf_ok();
}

/* Collective. Whether stacking on the CPU would take longer than a GPU takes to start. */
static skf_status repays_gpu(const skf_reconstruction *self, bool *repays)
{
    const skf_context *context = self->context;
    const double seconds_a_pixel = 2e-8; /* on one core */
    const double pixels =
        (double)self->recording.frames * (double)(self->recording.width * self->recording.height);
    skf_gpu_settings settings;
    SKF_TRY(skf_agree(context, skf_gpu_read_settings(&settings)));
    int64_t own = seconds_a_pixel * pixels / (context->layout->ranks * self->threads) >
                  skf_devices_delay(&context->devices, settings.start_seconds);
    SKF_TRY(skf_combine_counts(context, &own, 1, SKF_MIN));
    *repays = own;
    return skf_ok();
}

/* Stack's default is a tenth, but enough frames to bring the noise down. */
static int count_kept(const skf_solar_options *options, int64_t frames)
{
    if (options->method != SKF_SOLAR_STACK)
        return (int)frames;
    if (options->keep == 0)
        return (int)skf_max(frames / 10, skf_min(frames, 8));
    return (int)skf_min(skf_max(llround(options->keep * (double)frames), 1), frames);
}

skf_status skf_prepare_tiles(skf_reconstruction *self)
{
    const skf_solar_options *options = &self->options;
    const int64_t frames = self->burst_count > 1 ? self->bursts[0].length : self->bursts[0].used;
    self->setup = (skf_method_setup){
        .frames = (int)frames,
        .channels = self->recording.channel_count,
        .kept = count_kept(options, frames),
        .cutoff = self->method->needs_optics ? skf_optics_cutoff(&self->optics) : 0,
        .obscuration = self->optics.obscuration,
        .defocus = self->optics.defocus,
        .last_mode = options->last_mode,
        .ao_modes = options->ao_modes,
    };
    bool may_take_gpu = options->method == SKF_SOLAR_STACK;
    if (may_take_gpu && options->backend == SKF_BACKEND_AUTO)
        SKF_TRY(repays_gpu(self, &may_take_gpu));
    const skf_device_job *device_job =
        may_take_gpu ? skf_device_stack_job(&self->device_stack, &self->setup, self->tile) : NULL;
    const skf_scatter_options tiling = {
        .size = sizeof tiling,
        .width = self->recording.width + 2 * (int64_t)self->border,
        .height = self->recording.height + 2 * (int64_t)self->border,
        .frames = frames * self->setup.channels,
        .tile = self->tile,
        .overlap = (int64_t)(self->method->overlap * self->tile),
        .margin = (int64_t)(self->method->margin * self->tile),
        .mode = options->scatter,
        .backend = options->backend,
        .any_rank_reads = true,
    };
    SKF_TRY(reserve_workspaces(self));
    return skf_scatter_create_in(self->context, &tiling, self->images * self->planes, device_job,
                                 &self->scatter);
}

skf_status skf_reconstruct_tiles(skf_reconstruction *self)
{
    const skf_burst *burst = skf_burst_at(self, self->at);
    const skf_scatter_info *info = skf_scatter_get_info(self->scatter);
    const int64_t estimates = info->tiles_x * info->tiles_y * self->estimate_count;
    for (int64_t i = 0; i < estimates; i++)
        self->estimates[i] = 0;
    self->setup.kept = is_empty(self, burst) ? 0 : count_kept(&self->options, burst->used);
    self->device_stack.is_idle = burst->used != self->setup.frames;
    self->foreseen = 0;
    if (self->at + 1 < self->burst_count)
        skf_scatter_expect(self->scatter, &(skf_scatter_sequel){self, read_next_rows, foresee_frame});
    SKF_TRY(skf_scatter_run(self->scatter, read_rows, reconstruct_tile, self));
    return skf_allreduce(self->context->team, self->estimates, self->estimates, estimates, SKF_DOUBLE,
                         SKF_SUM);
}
