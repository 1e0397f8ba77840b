/* headers -> survey of whole frames -> tiles, through the scatter -> FITS */
#include <inttypes.h>

#include <skyfold/context.h>

#include "io/fits/output.h"
#include "runtime/numbers.h"
#include "solar/reconstruction.h"

static const skf_method *const methods[] = {
    [SKF_SOLAR_STACK] = &skf_stack_method,
    [SKF_SOLAR_SPECKLE] = &skf_speckle_method,
    [SKF_SOLAR_DIVERSITY] = &skf_diversity_method,
};

void(skf_solar_options_init)(skf_solar_options *options)
{
    SKF_SIZED_START(options, observer);
    options->last_mode = 21;
    options->wavelength = options->diameter = options->obscuration = options->scale = options->defocus = NAN;
}

static skf_status take_options(skf_solar_options *options, const skf_solar_options *given)
{
    SKF_TRY(SKF_SIZED_TAKE(skf_solar_options, options, given));
    if ((unsigned)options->method > SKF_SOLAR_DIVERSITY)
        return skf_fail(SKF_ERROR_ARGUMENT, "there is no method %d", (int)options->method);
    if (options->frame_files < 1 || !options->frames || !options->output)
        return skf_fail(SKF_ERROR_ARGUMENT, "a reconstruction needs frames, and --output");
    if (options->method == SKF_SOLAR_DIVERSITY && (options->defocused_files < 1 || !options->defocused))
        return skf_fail(SKF_ERROR_ARGUMENT, "diversity needs --defocused frames");
    if (options->method != SKF_SOLAR_DIVERSITY && options->defocused_files != 0)
        return skf_fail(SKF_ERROR_ARGUMENT, "--defocused frames are for --method diversity only");
    if (options->tile != 0 && (options->tile < SKF_SOLAR_MIN_TILE || options->tile > SKF_SOLAR_MAX_TILE))
        return skf_fail(SKF_ERROR_ARGUMENT, "--tile is %d, and must be from %d to %d", options->tile,
                        SKF_SOLAR_MIN_TILE, SKF_SOLAR_MAX_TILE);
    if (!(options->keep >= 0 && options->keep <= 1))
        return skf_fail(SKF_ERROR_ARGUMENT, "--keep is %g, and must be a fraction above 0, up to 1",
                        options->keep);
    if (options->last_mode < SKF_SOLAR_FIRST_MODE || options->last_mode > SKF_SOLAR_MAX_MODE)
        return skf_fail(SKF_ERROR_ARGUMENT, "--modes is %d, and must be from %d to %d", options->last_mode,
                        SKF_SOLAR_FIRST_MODE, SKF_SOLAR_MAX_MODE);
    if (options->threads < 0 || options->threads > SKF_MAX_THREADS)
        return skf_fail(SKF_ERROR_ARGUMENT, "--threads is %d, and may be at most %d", options->threads,
                        SKF_MAX_THREADS);
    return skf_ok();
}

static skf_status check_output(const skf_burst *burst, const char *path, int64_t bytes)
{
    bool is_input =
        skf_is_same_file(path, burst->options->dark) || skf_is_same_file(path, burst->options->flat);
    for (int file = 0; file < burst->file_count; file++)
        is_input |= skf_is_same_file(path, skf_burst_path(burst, file));
    if (is_input)
        return skf_fail(SKF_ERROR_ARGUMENT, "%s is an input, and would be overwritten", path);
    return skf_output_check(path, bytes);
}

/* What only rank 0 can tell, and should before the work. */
static skf_status check_on_root(skf_reconstruction *self)
{
    const skf_solar_options *options = &self->options;
    const skf_burst *burst = &self->burst;
    const int enough_for_speckle = 50;
    if (options->method == SKF_SOLAR_SPECKLE && burst->count > 1 && burst->count < enough_for_speckle)
        skf_burst_warn(burst,
                       "%" PRId64 " frames are too few for speckle, which needs %d or more to average the "
                       "seeing; try --method stack",
                       burst->count, enough_for_speckle);
    SKF_TRY(check_output(burst, options->output, burst->width * burst->height * (int64_t)sizeof(float)));
    if (options->preview)
        SKF_TRY(check_output(burst, options->preview, 0));
    if (!self->method->needs_optics)
        return skf_ok();
    return skf_optics_find(options, &burst->header,
                           options->defocused_files ? &burst->defocused_header : NULL, &self->optics);
}

/* A default is for Nyquist's sampling, and grows where pixels are finer. */
static skf_status choose_tile(skf_reconstruction *self)
{
    const double cutoff = self->method->needs_optics ? skf_optics_cutoff(&self->optics) : 0.5;
    const int64_t side = skf_min(self->burst.width, self->burst.height);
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

static skf_status read_rows(void *context, int64_t frame, int64_t first_row, int64_t rows, float *pixels,
                            int thread)
{
    skf_reconstruction *self = context;
    return skf_burst_read(&self->burst, frame, self->border, first_row, rows, pixels, thread);
}

static skf_status prepare_workspace(const skf_reconstruction *self, skf_workspace *workspace)
{
    workspace->setup = self->setup;
    SKF_TRY(skf_fourier_init(&workspace->fourier, &workspace->arena, self->tile));
    return self->method->prepare(workspace);
}

/* Each thread has a workspace, and a copy of its tile in every frame to fill gaps in. */
static skf_status reserve_workspaces(skf_reconstruction *self)
{
    skf_workspace trial = {0};
    const skf_status status = prepare_workspace(self, &trial);
    const int64_t each =
        trial.arena.bytes + (self->burst.count + 4) * self->tile * self->tile * (int64_t)sizeof(float);
    skf_arena_free(&trial.arena);
    SKF_TRY(skf_agree(self->context, status));
    return skf_reserve(self->context, self->burst.threads * each + self->burst.arena.bytes, &(int64_t){0});
}

static skf_status reconstruct_tile(void *context, const skf_scatter_tile *tile)
{
    skf_reconstruction *self = context;
    const skf_burst *burst = &self->burst;
    skf_workspace *workspace = &self->workspaces[tile->thread];
    if (!workspace->state) /* at a thread's first tile, so that the memory lies near it */
        SKF_TRY(prepare_workspace(self, workspace));

    /* A shifted frame has no values along an edge. */
    const int64_t x = tile->x - self->border, y = tile->y - self->border;
    const int64_t to_edge =
        skf_min(skf_min(x, burst->width - x - tile->width), skf_min(y, burst->height - y - tile->height));
    const bool may_have_gaps = burst->has_gaps || (double)to_edge <= burst->largest_shift + 1;
    skf_gaps *gaps = &self->gaps[tile->thread];
    skf_tile_view view = {tile->pixels, tile->row_stride, tile->frame_stride};
    if (may_have_gaps)
        SKF_TRY(skf_gaps_fill(gaps, workspace, (int)(burst->count / burst->focused), &view));
    self->method->run(workspace, &view, tile->result, self->estimates + tile->index * self->estimate_count);
    if (may_have_gaps)
        skf_gaps_mark_voids(gaps, workspace, tile->result);
    return skf_ok();
}

/* Collective. Whether stacking on the CPU would take longer than a GPU takes to start. */
static skf_status repays_gpu(const skf_reconstruction *self, bool *repays)
{
    const skf_context *context = self->context;
    const double seconds_a_pixel = 2e-8; /* on one core */
    const double pixels = (double)self->burst.count * (double)(self->burst.width * self->burst.height);
    skf_gpu_settings settings;
    SKF_TRY(skf_agree(context, skf_gpu_read_settings(&settings)));
    int64_t own = seconds_a_pixel * pixels / (context->layout->ranks * self->burst.threads) >
                  skf_devices_delay(&context->devices, settings.start_seconds);
    SKF_TRY(skf_combine_counts(context, &own, 1, SKF_MIN));
    *repays = own;
    return skf_ok();
}

/* Runs the method on every tile, and gives all ranks its estimates. */
static skf_status reconstruct_tiles(skf_reconstruction *self)
{
    const skf_solar_options *options = &self->options;
    const skf_burst *burst = &self->burst;
    self->setup = (skf_method_setup){
        .frames = (int)burst->count,
        .kept = (int)burst->focused,
        .cutoff = self->method->needs_optics ? skf_optics_cutoff(&self->optics) : 0,
        .obscuration = self->optics.obscuration,
        .defocus = self->optics.defocus,
        .last_mode = options->last_mode,
    };
    const skf_device_job *device_job = NULL;
    if (options->method == SKF_SOLAR_STACK) {
        /* The default is a tenth, but enough frames to bring the noise down. */
        const int64_t usual = skf_max(burst->focused / 10, skf_min(burst->focused, 8));
        const int64_t asked = skf_max(llround(options->keep * (double)burst->focused), 1);
        self->setup.kept = (int)(options->keep == 0 ? usual : asked);
        bool may_take_gpu = true;
        if (options->backend == SKF_BACKEND_AUTO)
            SKF_TRY(repays_gpu(self, &may_take_gpu));
        device_job =
            may_take_gpu ? skf_device_stack_job(&self->device_stack, &self->setup, self->tile) : NULL;
    } else {
        self->estimate_count =
            options->method == SKF_SOLAR_SPECKLE ? 1 : options->last_mode - SKF_SOLAR_FIRST_MODE + 1;
    }
    const skf_scatter_options tiling = {
        .size = sizeof tiling,
        .width = burst->width + 2 * (int64_t)self->border,
        .height = burst->height + 2 * (int64_t)self->border,
        .frames = burst->count,
        .tile = self->tile,
        .overlap = (int64_t)(self->method->overlap * self->tile),
        .margin = (int64_t)(self->method->margin * self->tile),
        .mode = options->scatter,
        .backend = options->backend,
        .memory = options->memory,
        .any_rank_reads = true,
    };
    SKF_TRY(reserve_workspaces(self));
    SKF_TRY(skf_scatter_create_in(self->context, &tiling, device_job, &self->scatter));

    const skf_scatter_info *info = skf_scatter_get_info(self->scatter);
    const int64_t estimates = info->tiles_x * info->tiles_y * self->estimate_count;
    self->workspaces = SKF_TAKE(&self->arena, burst->threads, skf_workspace);
    self->gaps = SKF_TAKE(&self->arena, burst->threads, skf_gaps);
    self->estimates = SKF_TAKE(&self->arena, estimates, double);
    SKF_TRY(skf_agree(self->context, skf_arena_status(&self->arena, "the tiles' estimates")));
    SKF_TRY(skf_scatter_run(self->scatter, read_rows, reconstruct_tile, self));
    return skf_allreduce(self->context->team, self->estimates, self->estimates, estimates, SKF_DOUBLE,
                         SKF_SUM);
}

static skf_status run(skf_reconstruction *self, skf_team *team, const skf_solar_options *given)
{
    skf_solar_options *options = &self->options;
    SKF_TRY(skf_team_agree(team, take_options(options, given)));
    SKF_TRY(
        skf_context_for(team, options->threads, options->memory, false, options->observer, &self->context));
    skf_context *context = self->context;
    self->method = methods[options->method];

    skf_stage(context, "survey");
    SKF_TRY(skf_burst_open(&self->burst, context, options));
    SKF_TRY(skf_burst_load_calibration(&self->burst));
    SKF_TRY(skf_agree(context, context->layout->rank == 0 ? check_on_root(self) : skf_ok()));
    SKF_TRY(skf_team_broadcast(context->team, &self->optics, sizeof self->optics, 0));
    SKF_TRY(choose_tile(self));
    SKF_TRY(skf_burst_survey(&self->burst));
    if (options->method == SKF_SOLAR_SPECKLE && self->burst.count == 1)
        return skf_fail(
            SKF_ERROR_INPUT,
            "a single frame is too few for speckle, which averages over many; try --method stack");
    skf_stage(context, NULL);

    SKF_TRY(reconstruct_tiles(self));

    skf_stage(context, "write");
    const skf_status status = skf_reconstruction_write(self);
    skf_stage(context, NULL);
    return skf_agree(context, status);
}

skf_status skf_solar_reconstruct(skf_team *team, const skf_solar_options *options,
                                 skf_solar_summary **summary)
{
    skf_reconstruction self = {0};
    const skf_status status = run(&self, team, options);
    if (summary)
        *summary = status.code == SKF_OK ? self.summary : NULL;
    if (!summary || status.code != SKF_OK)
        skf_solar_summary_free(self.summary);
    for (int thread = 0; self.workspaces && thread < self.burst.threads; thread++)
        skf_arena_free(&self.workspaces[thread].arena);
    skf_scatter_destroy(self.scatter);
    skf_burst_close(&self.burst);
    skf_arena_free(&self.arena);
    skf_context_destroy(self.context);
    return status;
}
