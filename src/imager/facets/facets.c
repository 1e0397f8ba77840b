#include "imager/facets/facets.h"

#include "grid/dispatch.h"
#include "plan/plan.h"

static skf_status check_inputs(const skf_observation *observation)
{
    const skf_inputs *inputs = observation->inputs;
    for (const skf_input *input = inputs->inputs; input < inputs->inputs + inputs->count; input++)
        if (input->antenna_count == 0)
            return skf_fail(
                SKF_ERROR_INPUT,
                "facets and grids of PSFs need a Measurement Set with an ANTENNA table, which %s is not",
                input->path);
    const char *frame = skf_selected_field(inputs->inputs)->frame;
    if (observation->options.facets && !skf_is_same_frame(frame, "J2000"))
        return skf_fail(SKF_ERROR_INPUT, "facets are in the frame J2000, but %s is in %s; convert it first",
                        inputs->inputs->path, frame);
    return skf_ok();
}

/* Resampling takes its share of epsilon only if a plan can do with the rest. */
static skf_status open_cutters(skf_facets *self)
{
    const skf_image_options *options = &self->observation->options;
    const double least =
        options->precision == SKF_PRECISION_SINGLE ? SKF_LEAST_EPSILON_SINGLE : SKF_LEAST_EPSILON_DOUBLE;
    const double error = SKF_TIME_RESAMPLING_SHARE * options->epsilon;
    const int threads = skf_pool_threads(self->observation->context->pool);
    self->cutters = SKF_TAKE(&self->arena, threads, skf_track_cutter);
    SKF_TRY(skf_arena_status(&self->arena, "the facets"));
    for (skf_track_cutter *cutter = self->cutters; cutter < self->cutters + threads; cutter++) {
        SKF_TRY(skf_pick_kernels(options->precision, &cutter->kernels));
        cutter->precision = options->precision;
        cutter->error = error >= least ? error : 0;
    }
    return skf_ok();
}

static skf_status open_on_rank(skf_facets *self)
{
    skf_observation *observation = self->observation;
    const skf_image_options *options = &observation->options;
    SKF_TRY(check_inputs(observation));
    SKF_TRY(open_cutters(self));
    if (options->facets)
        SKF_TRY(skf_outlines_read(&self->outlines, &self->arena, options->facets, options->selected_facets,
                                  observation->centre));
    const int64_t count = (int64_t)options->pol_count * (self->outlines.count + 1);
    self->sums = SKF_TAKE(&self->arena, count, skf_gain_sums);
    self->gains = SKF_TAKE(&self->arena, count, double);
    SKF_TRY(skf_arena_status(&self->arena, "the facets"));
    return options->solutions
               ? skf_solutions_open(&self->solutions, &self->arena, observation, &self->outlines)
               : skf_ok();
}

skf_status skf_facets_open(skf_facets *facets, skf_observation *observation)
{
    *facets = (skf_facets){observation, .latest = {.threads = skf_pool_threads(observation->context->pool),
                                                   SKF_REDUCE_LOCAL,
                                                   SKF_BACKEND_CPU,
                                                   "none",
                                                   .predict_reduce = SKF_REDUCE_LOCAL}};
    if (!skf_needs_tracks(&observation->options))
        return skf_ok();
    SKF_TRY(skf_agree(observation->context, open_on_rank(facets)));
    return skf_reserve(observation->context, facets->solutions.bytes, &facets->reserved);
}

void skf_facets_close(skf_facets *facets)
{
    if (!facets->observation)
        return;
    for (int i = 0; facets->cutters && i < skf_pool_threads(facets->observation->context->pool); i++)
        skf_cutter_close(&facets->cutters[i]);
    skf_facet_map_close(&facets->map);
    skf_solutions_close(&facets->solutions);
    skf_arena_free(&facets->arena);
    skf_release(facets->observation->context, &facets->reserved);
}

skf_status skf_facets_place(skf_facets *facets, const skf_plan_options *geometry, bool is_of_images)
{
    skf_context *context = facets->observation->context;
    const skf_image_options *options = &facets->observation->options;
    if (!options->facets)
        return skf_ok();
    SKF_TRY(skf_agree(context, skf_facet_map_open(&facets->map, &facets->outlines, geometry, context->pool)));
    facets->are_used =
        options->solutions || options->selected_facets || facets->map.boxes[facets->outlines.count].end[0];
    return is_of_images && !options->selected_facets ? skf_refuse_holes(&facets->map, "the image has pixels")
                                                     : skf_ok();
}

/* What the three kinds of work share. */

typedef struct job {
    skf_facets *facets;
    skf_context *context;
    const skf_facet_map *map; /* NULL for PSFs */
    skf_sweep sweep;
    void *box; /* the pixels of one facet's, on rank 0 */
    int64_t reserved;
} job;

static job start_job(skf_facets *facets, const skf_view *view, int pol, const skf_facet_map *map, int most)
{
    const skf_observation *observation = facets->observation;
    job self = {facets, observation->context, map,
                .sweep = {observation, facets->cutters,
                          map && facets->solutions.count ? &facets->solutions : NULL, view,
                          .pol = observation->options.pols[pol]}};
    self.sweep.subimages = SKF_TAKE(&self.sweep.arena, most, skf_subimage);
    return self;
}

static skf_status end_job(job *self, skf_status status)
{
    skf_sweep_close(&self->sweep);
    skf_release(self->context, &self->reserved);
    return status;
}

/* A twin's residuals follow the first polarisation's. */
static void take_values(job *self, bool are_residuals)
{
    const skf_view *view = self->sweep.view;
    self->sweep.values[0] = are_residuals ? view->residuals : view->values;
    if (!self->sweep.observation->has_twin)
        return;
    void **twins = SKF_TAKE(&self->sweep.arena, view->count, void *);
    self->sweep.values[1] = twins;
    for (int64_t b = 0; twins && b < view->count; b++) {
        char *const *own = (char *const *)view->chunks[b]->values;
        const int64_t bytes =
            2 * skf_samples_of(&view->blocks[b]) * skf_real_bytes(self->facets->cutters->precision);
        twins[b] =
            are_residuals ? (char *)view->residuals[b] + bytes : own[1] + ((char *)view->values[b] - own[0]);
    }
}

static void add_subimage(job *self, skf_plan_options geometry, int facet, void *pixels)
{
    geometry.epsilon -= self->facets->cutters->error;
    geometry.psf = false;
    geometry.calls = 1;
    if (self->sweep.subimages)
        self->sweep.subimages[self->sweep.count++] = (skf_subimage){geometry, facet, .pixels = pixels};
}

static void add_facets(job *self)
{
    const skf_facet_map *map = self->map;
    int64_t most = 0;
    for (int facet = 0; facet < map->outlines->count; facet++) {
        const skf_plan_options geometry = skf_geometry_of_box(&map->geometry, map->boxes[facet]);
        if (geometry.pixels_x == 0 || !map->outlines->list[facet].is_selected)
            continue;
        add_subimage(self, geometry, facet, NULL);
        most = skf_max(most, skf_held_bytes(self->context, &geometry));
    }
    self->box = SKF_TAKE(&self->sweep.arena, most, char);
}

static skf_status open_sweep(job *self)
{
    skf_stage(self->context, "sort");
    const skf_status status = skf_arena_status(&self->sweep.arena, "the facets");
    SKF_TRY(skf_agree(self->context, status.code == SKF_OK ? skf_sweep_open(&self->sweep) : status));
    self->facets->latest.samples = 0;
    return skf_reserve(self->context, self->sweep.arena.bytes, &self->reserved);
}

/* Runs one call of a subimage's own plan, as its share of the progress. */
static skf_status transform(job *self, int index, skf_way way, void *pixels, unsigned flags)
{
    const skf_subimage *subimage = &self->sweep.subimages[index];
    struct skf_whole *whole = &self->context->whole;
    const struct skf_whole before = *whole;
    whole->share /= self->sweep.count;
    whole->done += index * whole->share;
    skf_plan *plan;
    skf_status status = skf_plan_create_in(self->context, &subimage->geometry, subimage->blocks,
                                           self->sweep.tracks.band_count, &plan);
    if (status.code == SKF_OK && way == SKF_TO_IMAGE)
        status = skf_plan_image(plan, (const void *const *)subimage->values, pixels, NULL, flags);
    else if (status.code == SKF_OK)
        status = skf_plan_predict(plan, pixels, subimage->values, flags);
    if (status.code == SKF_OK) {
        const int64_t samples = self->facets->latest.samples;
        self->facets->latest = *skf_plan_get_info(plan);
        self->facets->latest.samples += samples;
    }
    skf_plan_destroy(plan);
    whole->done = before.done;
    whole->share = before.share;
    return status;
}

/* tracks -> for each batch: correct, resample in time -> for each of its subimages: plan, grid, FFT
 *
 * Ranks may differ in their batches, but go through the subimages together. */
static skf_status make_images(job *self, void *image, unsigned flags)
{
    skf_sweep *sweep = &self->sweep;
    SKF_TRY(open_sweep(self));
    for (int i = 0; i < sweep->count; i++) {
        skf_stage(self->context, "grid");
        SKF_TRY(skf_agree(self->context, i == sweep->end ? skf_sweep_correct(sweep) : skf_ok()));
        SKF_TRY(transform(self, i, SKF_TO_IMAGE, self->map ? self->box : sweep->subimages[i].pixels, flags));
        if (self->map && self->context->layout->rank == 0)
            skf_add_facet(self->map, sweep->subimages[i].facet, image, self->box);
    }
    return skf_ok();
}

static void start_image(skf_facets *self, int pol, void *image)
{
    const skf_context *context = self->observation->context;
    const int count = self->outlines.count + 1;
    memset(self->sums + pol * count, 0, count * sizeof *self->sums);
    if (context->layout->rank == 0)
        skf_copy_array(context->pool, image, NULL, skf_held_bytes(context, &self->map.geometry));
}

skf_status skf_image_facets(skf_facets *facets, const skf_view *view, int pol, bool of_residuals, void *image,
                            unsigned flags)
{
    if (!(flags & SKF_ADD))
        start_image(facets, pol, image);
    job self = start_job(facets, view, pol, &facets->map, facets->outlines.count);
    take_values(&self, of_residuals);
    add_facets(&self);
    const skf_status status = make_images(&self, image, 0);
    for (const skf_subimage *s = self.sweep.subimages; s < self.sweep.subimages + self.sweep.count; s++) {
        skf_gain_sums *sums = &facets->sums[pol * (facets->outlines.count + 1) + s->facet];
        *sums = (skf_gain_sums){sums->power + s->sums.power, sums->weight + s->sums.weight};
    }
    return end_job(&self, status);
}

/* With M = power / weight, the image is the sum over weight sqrt(M). */
skf_status skf_normalise_facets(skf_facets *facets, int pol, double weight_sum, void *image)
{
    const skf_context *context = facets->observation->context;
    const int count = facets->outlines.count + 1;
    skf_gain_sums *sums = facets->sums + pol * count;
    double *gains = facets->gains + pol * count;
    if (weight_sum == 0)
        start_image(facets, pol, image);
    SKF_TRY(skf_allreduce(context->team, sums, sums, 2 * (int64_t)count, SKF_DOUBLE, SKF_SUM));
    for (int i = 0; i < count; i++)
        gains[i] = facets->solutions.count ? sqrt(sums[i].power) * sqrt(sums[i].weight) : weight_sum;
    if (context->layout->rank == 0)
        skf_scale_facets(&facets->map, image, gains, -1);
    for (int i = 0; i < count; i++)
        gains[i] = sums[i].weight > 0 ? sqrt(sums[i].power / sums[i].weight) : 0;
    return skf_ok();
}

skf_plan_options skf_geometry_of_cell(const skf_plan_options *whole, const int cells[2], int index)
{
    const int64_t x = whole->pixels_x * (index % cells[0]) / cells[0],
                  y = whole->pixels_y * (index / cells[0]) / cells[1];
    return skf_geometry_of_box(
        whole, (skf_box){{x, y}, {x + whole->pixels_x / cells[0], y + whole->pixels_y / cells[1]}});
}

skf_status skf_image_cells(skf_facets *facets, const skf_view *view, const skf_plan_options *whole,
                           const int cells[2], void *psfs, unsigned flags)
{
    job self = start_job(facets, view, 0, NULL, cells[0] * cells[1]);
    for (int i = 0; i < cells[0] * cells[1]; i++) {
        const skf_plan_options geometry = skf_geometry_of_cell(whole, cells, i);
        const int64_t bytes = skf_held_bytes(self.context, &geometry);
        add_subimage(&self, geometry, 0, bytes ? (char *)psfs + i * bytes : NULL);
    }
    return end_job(&self, make_images(&self, NULL, flags));
}

/* the model's boxes -> tracks -> for each batch: {for each of its facets: plan, FFT, degrid} -> interpolate
 * in time, corrupt */
static skf_status predict(job *self, skf_facet_map *map, const void *model, double factor)
{
    skf_sweep *sweep = &self->sweep;
    const bool is_root = self->context->layout->rank == 0;
    if (is_root)
        skf_fit_boxes(map, model);
    SKF_TRY(skf_team_broadcast(self->context->team, map->boxes,
                               (map->outlines->count + 1) * sizeof *map->boxes, 0));
    if (!sweep->observation->options.selected_facets)
        SKF_TRY(skf_refuse_holes(map, "the model has flux"));
    add_facets(self);
    SKF_TRY(open_sweep(self));
    for (int i = 0; i < sweep->count; i++) {
        SKF_TRY(skf_agree(self->context, i == sweep->end ? skf_sweep_place(sweep) : skf_ok()));
        if (is_root)
            skf_cut_out_facet(map, sweep->subimages[i].facet, model, self->box);
        SKF_TRY(transform(self, i, SKF_FROM_IMAGE, self->box, 0));
        skf_grid_stage(self->context);
        SKF_TRY(skf_agree(self->context, i + 1 == sweep->end ? skf_sweep_corrupt(sweep, factor) : skf_ok()));
    }
    return skf_ok();
}

skf_status skf_predict_facets(skf_facets *facets, const skf_view *view, int pol,
                              const skf_plan_options *geometry, const void *model, double factor,
                              bool to_residuals)
{
    skf_facet_map map = {0};
    job self = start_job(facets, view, pol, &map, facets->outlines.count);
    skf_pool *pool = self.context->pool;
    take_values(&self, false);
    void *const *data[] = {self.sweep.values[0], self.sweep.values[1]};
    take_values(&self, to_residuals);
    for (int term = 0; term < 2 && to_residuals && data[term] && self.sweep.values[term]; term++)
        for (int64_t b = 0; b < view->count; b++)
            skf_copy_array(pool, self.sweep.values[term][b], data[term][b],
                           2 * skf_samples_of(&view->blocks[b]) * skf_real_bytes(geometry->precision));
    skf_status status = skf_agree(self.context, skf_facet_map_open(&map, &facets->outlines, geometry, pool));
    if (status.code == SKF_OK)
        status = predict(&self, &map, model, factor);
    skf_facet_map_close(&map);
    return end_job(&self, status);
}
