#include "imager/editions.h"

#include "plan/plan.h"

typedef struct skf_cell {
    skf_products products;
    skf_plan_options geometry;
    char prefix[PATH_MAX];
} skf_cell;

static bool has_corrected(const skf_image_options *options)
{
    return options->solutions && !options->psf_only;
}

/* As in WSClean, a dirty image has this edition only where it is the run's last word. */
static skf_products outline_corrected(const skf_products *plain)
{
    const skf_image_options *options = &plain->observation->options;
    skf_products corrected = *plain;
    corrected.plain = plain;
    corrected.left_out = 1U << SKF_PRODUCT_PSF | (options->clean || options->always_restored)
                                                     << SKF_PRODUCT_DIRTY;
    return corrected;
}

int64_t skf_editions_bytes(const skf_observation *observation, const skf_plan_options *geometry)
{
    const skf_image_options *options = &observation->options;
    const skf_products plain = {observation, .geometry = geometry}, corrected = outline_corrected(&plain);
    const int64_t image = skf_held_bytes(observation->context, geometry);
    int64_t bytes = skf_products_bytes(&plain);
    if (has_corrected(options))
        bytes += skf_products_bytes(&corrected) + (options->clean ? options->pol_count * image : 0);
    return bytes + (skf_count_cells(options) ? 2 * image : 0);
}

static skf_status allocate(skf_editions *self)
{
    const skf_observation *observation = self->plain.observation;
    const skf_image_options *options = &observation->options;
    const skf_plan_options *geometry = self->plain.geometry;
    const int64_t image = skf_held_bytes(observation->context, geometry);
    const int cells = skf_count_cells(options);
    if (cells &&
        (options->psf_cells[0] > geometry->pixels_x / 2 || options->psf_cells[1] > geometry->pixels_y / 2))
        return skf_fail(SKF_ERROR_ARGUMENT, "the image is too small for a grid of %d x %d PSFs",
                        options->psf_cells[0], options->psf_cells[1]);
    self->cells = skf_alloc(cells, sizeof *self->cells);
    self->residual = skf_alloc(has_corrected(options) && options->clean ? options->pol_count : 0, image);
    if (!self->cells || !self->residual || (cells && image && !(self->psfs = skf_alloc(1, image))))
        return skf_no_memory("the images");
    return skf_ok();
}

skf_status skf_editions_open(skf_editions *editions, const skf_facets *facets,
                             const skf_plan_options *geometry, skf_image_result *result)
{
    const skf_observation *observation = facets->observation;
    const skf_image_options *options = &observation->options;
    *editions =
        (skf_editions){.plain = {observation, geometry, options->name, .result = result,
                                 .map = facets->are_used && !options->psf_only ? &facets->map : NULL}};
    if (has_corrected(options))
        editions->corrected = outline_corrected(&editions->plain);
    SKF_TRY(skf_agree(observation->context, allocate(editions)));
    SKF_TRY(skf_products_open(&editions->plain));
    while (editions->cell_count < skf_count_cells(options)) {
        const int index = editions->cell_count++;
        skf_cell *cell = &editions->cells[index];
        snprintf(cell->prefix, sizeof cell->prefix, "%s-d%04d", options->name, index);
        cell->geometry = skf_geometry_of_cell(geometry, options->psf_cells, index);
        cell->products =
            (skf_products){observation, &cell->geometry, cell->prefix, .left_out = ~(1U << SKF_PRODUCT_PSF)};
        SKF_TRY(skf_products_open(&cell->products));
    }
    return editions->corrected.plain ? skf_products_open(&editions->corrected) : skf_ok();
}

void skf_editions_close(skf_editions *editions)
{
    skf_products_close(&editions->plain);
    skf_products_close(&editions->corrected);
    for (int i = 0; i < editions->cell_count; i++)
        skf_products_close(&editions->cells[i].products);
    skf_free(editions->cells);
    skf_free(editions->psfs);
    skf_free(editions->residual);
}

skf_status skf_publish_dirty(skf_editions *editions, const skf_channel_set *set, int channel)
{
    skf_part_facts *facts = &set->facts[channel];
    char *dirty = skf_residuals_of(set, channel);
    SKF_TRY(skf_write_dirty(&editions->plain, facts, dirty, skf_psf_of(set, channel)));
    for (int i = 0; i < editions->cell_count; i++) {
        skf_part_facts own = *facts;
        SKF_TRY(skf_write_dirty(&editions->cells[i].products, &own, NULL,
                                editions->psfs + i * skf_raster_bytes(&editions->cells[i].geometry)));
    }
    if (!editions->corrected.plain)
        return skf_ok();
    if (!set->observation->options.clean)
        skf_apply_gains(&set->gains, channel, dirty, -1);
    return skf_write_dirty(&editions->corrected, facts, dirty, NULL);
}

skf_status skf_publish_cleaned(skf_editions *editions, const skf_channel_set *set, int channel)
{
    const skf_part_facts *facts = &set->facts[channel];
    char *residual = skf_residuals_of(set, channel);
    skf_apply_gains(&set->gains, channel, set->model, 0);
    skf_apply_gains(&set->gains, channel, residual, 0);
    if (!editions->corrected.plain)
        return skf_write_cleaned(&editions->plain, facts, set->model, residual);
    skf_copy_array(set->observation->context->pool, editions->residual, residual,
                   set->observation->options.pol_count * skf_raster_bytes(set->geometry));
    SKF_TRY(skf_write_cleaned(&editions->plain, facts, set->model, residual));
    skf_apply_gains(&set->gains, channel, set->model, -1);
    skf_apply_gains(&set->gains, channel, editions->residual, -1);
    return skf_write_cleaned(&editions->corrected, facts, set->model, editions->residual);
}
