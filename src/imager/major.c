#include "imager/major.h"

#include "imager/announce.h"
#include "imager/editions.h"
#include "imager/source_files.h"
#include "imager/sources/mask.h"
#include "plan/plan.h"
#include "runtime/numbers.h"

typedef struct job {
    skf_imager *imager;
    skf_context *context;
    const skf_image_options *options;
    skf_editions editions;
    skf_channel_set set; /* zeros on ranks that hold no pixels */
    skf_part first;      /* of that set */
    int channels;        /* in it */
} job;

/* Collective. The ranks that hold pixels make the call, as a stage, and all ranks get its status. */
#define ON_HOLDERS(self, stage, call)                                                                        \
    (skf_stage((self)->context, stage),                                                                      \
     end_on_holders(self, skf_holds_pixels((self)->context, &(self)->imager->geometry) ? (call) : skf_ok()))

static skf_status end_on_holders(const job *self, skf_status status)
{
    status = skf_agree(self->context, status);
    skf_stage(self->context, NULL);
    return status;
}

/* Takes an earlier run's files in place of a channel's PSF or dirty images. Their weights count where none
 * have been summed. */
static skf_status reuse(job *self, int channel, const char *prefix, skf_product product)
{
    const skf_channel_set *set = &self->set;
    skf_part_facts *facts = &set->facts[channel];
    char *pixels = product == SKF_PRODUCT_PSF ? skf_psf_of(set, channel) : skf_residuals_of(set, channel);
    for (int pol = 0; prefix && pol < (product == SKF_PRODUCT_PSF ? 1 : self->options->pol_count); pol++) {
        char name[PATH_MAX];
        double sum;
        skf_name_product(set->observation, prefix, facts->part, product, pol, SKF_PLAIN, name);
        SKF_TRY(skf_read_earlier_image(set->observation, set->geometry, name,
                                       pixels + pol * skf_raster_bytes(set->geometry), &sum));
        if (facts->weight_sums[pol] == 0)
            facts->weight_sums[pol] = sum >= 0 ? sum : 1;
    }
    return skf_ok();
}

static skf_status write_dirty(job *self, int channel, bool is_gridded)
{
    const skf_imager_info *info = &self->imager->info;
    skf_channel_set *set = &self->set;
    skf_part_facts *facts = &set->facts[channel];
    for (int pol = 0; pol < info->pol_count; pol++) {
        facts->weight_sums[pol] = is_gridded ? info->weight_sums[pol] : 0;
        facts->visibility_weight_sums[pol] = is_gridded ? info->visibility_weight_sums[pol] : NAN;
    }
    SKF_TRY(reuse(self, channel, self->options->reuse_dirty, SKF_PRODUCT_DIRTY));
    SKF_TRY(reuse(self, channel, self->options->reuse_psf, SKF_PRODUCT_PSF));
    skf_note_gains(&set->gains, channel, facts->weight_sums[0] > 0 ? facts->part.channel : -1);
    facts->gains = skf_gains_of(&set->gains, channel, 0);
    return skf_publish_dirty(&self->editions, set, channel);
}

static skf_status make_dirty(job *self, int channel)
{
    const skf_image_options *options = self->options;
    const bool makes_psf = options->psf && !options->reuse_psf, grids = makes_psf || !options->reuse_dirty;
    if (grids)
        SKF_TRY(skf_imager_dirty_and_cells(
            self->imager, (skf_part){self->first.interval, self->first.channel + channel},
            skf_residuals_of(&self->set, channel), makes_psf ? skf_psf_of(&self->set, channel) : NULL,
            self->editions.psfs));
    return ON_HOLDERS(self, "write", write_dirty(self, channel, grids));
}

static skf_status write_cleaned(job *self)
{
    skf_channel_set *set = &self->set;
    skf_image_result *result = &self->imager->result;
    for (const skf_clean_model *model = set->models; model < set->models + set->model_count; model++) {
        result->components += model->now.iterations;
        result->stopped_by = (skf_clean_stop)skf_max(result->stopped_by, model->stopped_by);
    }
    if (self->options->clean->source_list)
        SKF_TRY(skf_write_sources(set));
    for (int channel = 0; channel < set->channels; channel++) {
        SKF_TRY(skf_draw_model(set, channel));
        if (self->options->clean->continues)
            SKF_TRY(skf_add_earlier_model(set, channel));
        SKF_TRY(skf_publish_cleaned(&self->editions, set, channel));
    }
    return skf_ok();
}

static skf_status draw_true_model(skf_channel_set *set, int channel)
{
    SKF_TRY(skf_draw_model(set, channel));
    skf_apply_gains(&set->gains, channel, set->model, -1);
    return skf_ok();
}

/* minor cycles -> for each channel: draw the model -> degrid, subtract, grid -> minor cycles -> ... -> FITS
 */
static skf_status clean(job *self)
{
    skf_channel_set *set = &self->set;
    skf_image_result *result = &self->imager->result;
    double longest;
    SKF_TRY(skf_allreduce(self->context->team, &self->imager->longest_baseline, &longest, 1, SKF_DOUBLE,
                          SKF_MAX));
    self->imager->longest_baseline = 0;
    SKF_TRY(ON_HOLDERS(
        self, "clean",
        skf_start_cleaning(set, (set->channels > 1 ? &self->editions.plain.mfs_facts : set->facts)->beam,
                           longest)));
    for (int cycle = 1;; cycle++) {
        bool goes_on = false;
        SKF_TRY(ON_HOLDERS(self, "clean", skf_clean_residuals(set, &goes_on)));
        SKF_TRY(skf_team_broadcast(self->context->team, &goes_on, sizeof goes_on, 0));
        if (!goes_on)
            break;
        result->major_cycles = (int)skf_max(result->major_cycles, cycle);
        for (int channel = 0; channel < self->channels; channel++) {
            SKF_TRY(ON_HOLDERS(self, "clean", draw_true_model(set, channel)));
            SKF_TRY(skf_imager_residual(self->imager, self->first.interval, self->first.channel + channel,
                                        set->model, skf_residuals_of(set, channel)));
        }
    }
    return ON_HOLDERS(self, "write", write_cleaned(self));
}

/* for each channel: the dirty images and the PSF -> FITS; then clean them together */
static skf_status make_set(job *self)
{
    skf_imager *imager = self->imager;
    SKF_TRY(ON_HOLDERS(self, NULL,
                       skf_channel_set_open(&self->set, &imager->facets, &imager->geometry,
                                            imager->model.files.naming.edition, self->first)));
    for (int channel = 0; channel < self->channels; channel++)
        SKF_TRY(make_dirty(self, channel));
    return self->options->clean ? clean(self) : skf_ok();
}

/* Only rank 0 knows how cleaning went. */
static skf_status share_outcome(const job *self)
{
    skf_image_result *result = &self->imager->result;
    const size_t first = offsetof(skf_image_result, components),
                 end = offsetof(skf_image_result, residual_peak) + sizeof(double);
    return skf_team_broadcast(self->context->team, (char *)result + first, (int64_t)(end - first), 0);
}

skf_status skf_image_and_clean(skf_imager *imager)
{
    const skf_observation *observation = &imager->observation;
    job self = {imager, observation->context, &observation->options,
                .channels = skf_channels_in_set(observation)};
    if (self.options->clean && self.options->clean->saves_model)
        SKF_TRY(skf_check_prediction(observation));
    skf_status status =
        skf_editions_open(&self.editions, &imager->facets, &imager->geometry, &imager->result);
    for (skf_part *first = &self.first; first->interval < imager->info.intervals && status.code == SKF_OK;
         first->interval++)
        for (first->channel = 0; first->channel < imager->info.channels && status.code == SKF_OK;
             first->channel += self.channels) {
            status = make_set(&self);
            skf_channel_set_close(&self.set);
        }
    skf_editions_close(&self.editions);
    if (status.code == SKF_OK)
        skf_announce_inputs(observation);
    if (status.code != SKF_OK || !self.options->clean)
        return status;
    SKF_TRY(share_outcome(&self));
    return self.options->clean->saves_model ? skf_predict_own_model(imager) : skf_ok();
}
