#include "imager/facets/gains.h"

#include "plan/options.h"

static int64_t count_facets(const skf_mean_gains *gains)
{
    return gains->facets->outlines.count + 1;
}

static char *image_of(const skf_mean_gains *gains, char *images, int channel, int pol)
{
    const int64_t bytes = skf_held_bytes(gains->facets->observation->context, &gains->facets->map.geometry);
    return images + ((int64_t)channel * gains->pols + pol) * bytes;
}

skf_mean_gains skf_make_mean_gains(skf_arena *arena, const skf_facets *facets, int channels)
{
    const skf_image_options *options = &facets->observation->options;
    if (!facets->are_used || options->psf_only)
        return (skf_mean_gains){0};
    skf_mean_gains gains = {facets, channels, .pols = options->pol_count};
    gains.values = SKF_TAKE(arena, count_facets(&gains) * channels * gains.pols, double);
    return gains;
}

const double *skf_gains_of(const skf_mean_gains *gains, int channel, int pol)
{
    return gains->values ? gains->values + ((int64_t)channel * gains->pols + pol) * count_facets(gains)
                         : NULL;
}

void skf_note_gains(skf_mean_gains *gains, int channel, int output_channel)
{
    const skf_facets *facets = gains->facets;
    if (!facets)
        return;
    double *own = (double *)skf_gains_of(gains, channel, 0);
    int blank = 0, first = 0;
    for (int64_t i = gains->pols * count_facets(gains) - 1; i >= 0; i--) {
        const int64_t facet = i % count_facets(gains);
        const bool is_imaged = facet < facets->outlines.count && facets->outlines.list[facet].is_selected &&
                               facets->map.boxes[facet].end[0] > 0;
        own[i] = facets->solutions.count ? facets->gains[i] : is_imaged;
        if (i == facet && is_imaged && own[i] == 0) {
            blank++;
            first = (int)facet;
        }
    }
    if (blank > 0 && output_channel >= 0)
        skf_warn_user(
            facets->observation,
            "in output channel %d, all solutions are flagged for %d of the facets, such as %s; they are "
            "blank there",
            output_channel, blank, facets->outlines.list[first].name);
}

void skf_apply_gains(const skf_mean_gains *gains, int channel, char *images, int power)
{
    for (int pol = 0; pol < gains->pols; pol++)
        skf_scale_facets(&gains->facets->map, image_of(gains, images, 0, pol),
                         skf_gains_of(gains, channel, pol), power);
}

int skf_find_lender(const skf_mean_gains *gains, int channel, int pol, int facet)
{
    for (int step = 0; step < 2 * gains->channels; step++) {
        const int other = channel + (step % 2 ? -(step + 1) / 2 : step / 2);
        if (other >= 0 && other < gains->channels && skf_gains_of(gains, other, pol)[facet] > 0)
            return other;
    }
    return -1;
}

static bool is_always_blank(const skf_mean_gains *gains, int facet, int first_pol, int end_pol)
{
    for (int pol = first_pol; pol < end_pol; pol++)
        if (skf_find_lender(gains, 0, pol, facet) >= 0)
            return false;
    return true;
}

void skf_lend_facets(const skf_mean_gains *gains, char *images)
{
    for (int pol = 0; pol < gains->pols; pol++)
        for (int facet = 0; facet < gains->facets->outlines.count; facet++)
            for (int channel = 0; channel < gains->channels && !is_always_blank(gains, facet, pol, pol + 1);
                 channel++) {
                const int lender = skf_find_lender(gains, channel, pol, facet);
                if (lender != channel)
                    skf_copy_facet(&gains->facets->map, facet, image_of(gains, images, channel, pol),
                                   image_of(gains, images, lender, pol));
            }
}

void skf_mask_blank_facets(const skf_mean_gains *gains, uint8_t *blank, uint8_t *mask)
{
    const skf_facet_map *map = &gains->facets->map;
    for (const struct skf_facet_span *span = map->spans; span < map->spans + map->span_count; span++) {
        const size_t pixels =
            (size_t)(span->end - span->first); /* Spans follow each other through the image. */
        if (is_always_blank(gains, span->facet, 0, gains->pols)) {
            memset(blank, 1, pixels);
            memset(mask, 0, pixels);
        }
        blank += pixels;
        mask += pixels;
    }
}
