#include "imager/source_files.h"

#include <inttypes.h>

#include "imager/sources/placement.h"
#include "imager/sources/source.h"

/* Sets a component's `flux` in each deconvolution channel, over the mean gain of its facet there. */
static const float *find_true_flux(const skf_channel_set *set, const skf_component *component, float *flux)
{
    const skf_cleaner *cleaner = &set->cleaner;
    const skf_scale *scale = &cleaner->scales[component->scale];
    const int64_t x = skf_column_of(cleaner, scale, component->x),
                  y = skf_row_of(cleaner, scale, component->y);
    const int facet =
        skf_facet_at(&set->gains.facets->map, skf_min(skf_max(x, 0), set->geometry->pixels_x - 1),
                     skf_min(skf_max(y, 0), set->geometry->pixels_y - 1));
    memset(flux, 0, cleaner->joining.channels * sizeof *flux);
    for (int channel = 0; channel < set->channels; channel++) {
        const int lender = (int)skf_max(skf_find_lender(&set->gains, channel, 0, facet), 0);
        flux[skf_joined_channel(cleaner, channel)] +=
            (float)(skf_share_of_channel(cleaner, channel) * skf_gains_of(&set->gains, lender, 0)[facet]);
    }
    for (int i = 0; i < cleaner->joining.channels; i++)
        flux[i] = flux[i] > 0 ? component->flux[i] / flux[i] : 0;
    return flux;
}

/* Appends to `count` sources, and gives their new number. They are named as by WSClean, by scale and number.
 * They are in true flux if there is `room` to find that in. */
static int64_t describe_sources(const skf_channel_set *set, const skf_components *components, float *room,
                                skf_sky_source *sources, int64_t count)
{
    const skf_cleaner *cleaner = &set->cleaner;
    const double pixel = set->geometry->scale_x;
    for (int64_t i = 0; i < components->count; i++) {
        const skf_component *component = skf_component_at(components, i);
        const skf_scale *scale = &cleaner->scales[component->scale];
        const skf_sky_point place =
            skf_point_at(set->observation->centre,
                         (cleaner->problem.zenith_x - skf_column_of(cleaner, scale, component->x)) * pixel,
                         (skf_row_of(cleaner, scale, component->y) - cleaner->problem.zenith_y) * pixel);
        const double fwhm = scale->sigma / SKF_SIGMA_PER_FWHM * pixel;
        skf_sky_source *source = &sources[count];
        *source = (skf_sky_source){.ra = place.ra,
                                   .dec = place.dec,
                                   .term_count = cleaner->fit.terms,
                                   .is_logarithmic = cleaner->fit.is_logarithmic,
                                   .major = fwhm,
                                   .minor = fwhm};
        snprintf(source->name, sizeof source->name, "s%dc%" PRId64, component->scale, count);
        skf_fit_spectrum(&cleaner->fit, room ? find_true_flux(set, component, room) : component->flux,
                         source->terms);
        count += source->terms[0] != 0;
    }
    return count;
}

static skf_status write_edition(const skf_channel_set *set, skf_edition edition)
{
    const skf_observation *observation = set->observation;
    const struct skf_axis_part *band = &observation->channels.parts[set->facts->part.channel];
    const skf_naming naming = {observation->intervals.count > 1, observation->channels.count > set->channels,
                               .edition = edition};
    char name[PATH_MAX];
    skf_make_name(observation->options.name, naming, set->facts->part, SKF_POL_I, "sources.txt", name);
    skf_sky_source *sources = skf_alloc(set->earlier.count + set->models->components.count, sizeof *sources);
    float *room = edition == SKF_PLAIN ? NULL : skf_alloc(set->channels, sizeof *room);
    skf_status status =
        sources && (room || edition == SKF_PLAIN) ? skf_ok() : skf_no_memory("the source list");
    if (status.code == SKF_OK) {
        const int64_t count = describe_sources(set, &set->models->components, room, sources,
                                               describe_sources(set, &set->earlier, room, sources, 0));
        status = skf_source_list_write(name, sources, count,
                                       set->model_count > 0 ? set->cleaner.fit.reference
                                                            : (band->low + band->high) / 2);
    }
    skf_free(sources);
    skf_free(room);
    if (status.code == SKF_OK)
        skf_tell_user(observation, "wrote %s", name);
    return status;
}

skf_status skf_write_sources(const skf_channel_set *set)
{
    skf_edition last = SKF_PLAIN;
    if (set->observation->options.solutions)
        last = skf_writes_fpb(set->observation) ? SKF_FPB : SKF_PB;
    for (skf_edition edition = SKF_PLAIN; edition <= last; edition++)
        SKF_TRY(write_edition(set, edition));
    return skf_ok();
}
