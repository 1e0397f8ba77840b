#include "imager/products.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "imager/announce.h"
#include "plan/plan.h"
#include "runtime/arrays.h"
#include "runtime/numbers.h"

enum {
    PREVIEW_BYTES = 32 << 20,
    BEAM_SIDE = 1025, /* the pixels of a distributed PSF in which its beam is sought */
};

/* How many files of a product each part has. */
static int count_files(const skf_products *products, skf_product product)
{
    const skf_image_options *options = &products->observation->options;
    const bool is_made[SKF_PRODUCT_COUNT] = {
        [SKF_PRODUCT_DIRTY] = !options->no_dirty,
        [SKF_PRODUCT_MODEL] = options->clean,
        [SKF_PRODUCT_RESIDUAL] = options->clean,
        [SKF_PRODUCT_RESTORED] = options->clean || options->always_restored,
    };
    if (products->left_out >> product & 1)
        return 0;
    if (product == SKF_PRODUCT_PSF)
        return options->psf;
    return is_made[product] && !options->psf_only ? options->pol_count : 0;
}

/* How many images of a product are summed over channels. One that is restored is made of the others, and
 * where nothing is cleaned, it is the dirty image. */
static int count_sums(const skf_products *products, skf_product product)
{
    const skf_observation *observation = products->observation;
    if (observation->channels.count == 1 || product == SKF_PRODUCT_RESTORED)
        return 0;
    if (product == SKF_PRODUCT_DIRTY && !observation->options.clean)
        return (int)skf_max(count_files(products, product), count_files(products, SKF_PRODUCT_RESTORED));
    return count_files(products, product);
}

int64_t skf_raster_bytes(const skf_plan_options *geometry)
{
    return geometry->pixels_x * geometry->pixels_y * skf_real_bytes(geometry->precision);
}

int64_t skf_products_bytes(const skf_products *products)
{
    const skf_observation *observation = products->observation;
    const skf_plan_options *geometry = products->geometry;
    int64_t bytes = observation->options.preview ? skf_min(PREVIEW_BYTES, 2 * skf_raster_bytes(geometry)) : 0;
    for (skf_product product = 0; product < SKF_PRODUCT_COUNT; product++)
        bytes += count_sums(products, product) * skf_held_bytes(observation->context, geometry);
    return bytes;
}

void skf_name_product(const skf_observation *observation, const char *prefix, skf_part part,
                      skf_product product, int pol, skf_edition edition, char name[PATH_MAX])
{
    static const char *const suffixes[] = {"dirty.fits", "psf.fits", "model.fits", "residual.fits",
                                           "image.fits"};
    const skf_image_options *options = &observation->options;
    const skf_naming naming = {observation->intervals.count > 1, observation->channels.count > 1,
                               options->pol_count > 1 && product != SKF_PRODUCT_PSF, options->cube, edition};
    skf_make_name(prefix, naming, part, options->pols[pol], suffixes[product], name);
}

static void name_file(const skf_products *products, skf_part part, skf_product product, int pol,
                      char name[PATH_MAX])
{
    skf_name_product(products->observation, products->prefix, part, product, pol,
                     products->plain ? SKF_PB : SKF_PLAIN, name);
}

/* What the disk gets back when a file of `bytes` is written to `name`. A device or a pipe takes no room. */
static int64_t bytes_regained(const char *name, int64_t bytes)
{
    struct stat about;
    if (stat(name, &about) != 0)
        return 0;
    return S_ISREG(about.st_mode) ? (int64_t)about.st_blocks * 512 : bytes;
}

/* The disk needs room for all parts, and the files of each exist beside any earlier ones until all are whole.
 */
static skf_status check_files(const skf_products *products, int64_t bytes)
{
    const skf_observation *observation = products->observation;
    char name[PATH_MAX], first[PATH_MAX] = "";
    double growth = 0, peak = 0;
    for (skf_part part = {0}; part.interval < observation->intervals.count; part.interval++)
        for (part.channel = observation->channels.count > 1 ? SKF_MFS : 0;
             part.channel < observation->channels.count; part.channel++) {
            double beside = growth;
            for (skf_product product = 0; product < SKF_PRODUCT_COUNT; product++)
                for (int pol = 0; pol < count_files(products, product); pol++) {
                    name_file(products, part, product, pol, name);
                    const bool is_plane = observation->options.cube && part.channel != SKF_MFS;
                    if (!is_plane || part.channel == 0)
                        SKF_TRY(skf_output_check(name, 0));
                    beside += (double)bytes;
                    growth += (double)(bytes - (is_plane ? 0 : bytes_regained(name, bytes)));
                    if (!first[0] && part.channel == 0)
                        memcpy(first, name, sizeof name);
                }
            peak = fmax(peak, beside);
        }
    if (!first[0])
        return skf_fail(SKF_ERROR_ARGUMENT, "the options leave no image to write");
    return skf_output_check(first, (int64_t)fmin(peak, 0x1p62));
}

static skf_rows rows_of(const skf_products *products, const void *pixels)
{
    return skf_rows_of(products->observation->context, products->geometry, pixels);
}

static int64_t count_facets(const skf_products *products)
{
    return products->map ? products->map->outlines->count + 1 : 0;
}

static skf_status open_on_holder(skf_products *products)
{
    const skf_observation *observation = products->observation;
    const int64_t bytes = skf_held_bytes(observation->context, products->geometry);
    const skf_rows rows = rows_of(products, NULL);
    const bool checks = !observation->options.no_files && observation->context->layout->rank == 0;
    SKF_TRY(skf_agree_among(&rows,
                            checks ? check_files(products, skf_raster_bytes(products->geometry)) : skf_ok()));
    if (rows.holders) {
        char name[PATH_MAX];
        name_file(products, (skf_part){0}, SKF_PRODUCT_DIRTY, 0, name);
        SKF_TRY(skf_check_common_folder(&rows, name));
    }
    for (skf_product product = 0; product < SKF_PRODUCT_COUNT; product++) {
        const int count = count_sums(products, product);
        if (count > 0)
            products->mfs[product] = skf_alloc(count, bytes);
        if (count > 0 && !products->mfs[product])
            return skf_no_memory("the images");
    }
    products->mfs_weights =
        skf_alloc(observation->options.pol_count * count_facets(products), sizeof(double));
    return products->mfs_weights ? skf_ok() : skf_no_memory("the images");
}

skf_status skf_products_open(skf_products *products)
{
    const skf_context *context = products->observation->context;
    products->cubes = (skf_cubes){products->observation, .geometry = products->geometry};
    return skf_agree(context,
                     skf_holds_pixels(context, products->geometry) ? open_on_holder(products) : skf_ok());
}

void skf_products_close(skf_products *products)
{
    skf_cubes_close(&products->cubes, skf_fail(SKF_ERROR_OUTPUT, "the run has failed"));
    for (skf_product product = 0; product < SKF_PRODUCT_COUNT; product++)
        skf_free(products->mfs[product]);
    skf_free(products->mfs_weights);
}

/* Writing files. */

typedef struct image_file {
    char name[PATH_MAX];
    skf_product product;
    int pol;
    skf_image_label label;
    skf_raster raster; /* its pixels are those of the rows */
    skf_rows rows;
    skf_output output;
    skf_status status;
} image_file;

skf_raster skf_raster_of(const skf_plan_options *geometry, const void *pixels)
{
    return (skf_raster){pixels,
                        geometry->precision == SKF_PRECISION_DOUBLE,
                        4,
                        {geometry->pixels_x, geometry->pixels_y, 1, 1}};
}

static void write_pixels(void *context, int64_t index, int thread)
{
    (void)thread;
    image_file *file = (image_file *)context + index;
    file->status = skf_fits_write_pixels(&file->output, &file->raster);
}

/* No file takes its place until all are whole, so that a full disk leaves an earlier set as it was. */
static skf_status write_files(const skf_products *products, image_file *files, int count)
{
    sigset_t mask;
    if (files->rows.holders)
        skf_hold_endings(&mask);
    skf_status status = skf_ok();
    int opened = 0;
    while (opened < count && status.code == SKF_OK && products->observation->context->layout->rank == 0) {
        image_file *file = &files[opened];
        status = skf_output_open(file->name, &file->output);
        if (status.code != SKF_OK)
            break;
        opened++;
        status = skf_write_image_header(&file->output, &file->raster, products->observation,
                                        products->geometry, &file->label);
    }
    status = skf_agree_among(&files->rows, status);
    if (status.code == SKF_OK && !files->rows.holders)
        skf_pool_for(products->observation->context->pool, count, write_pixels, files);
    for (int i = 0; i < count && status.code == SKF_OK; i++)
        status =
            files->rows.holders ? skf_write_rows(&files[i].rows, &mask, &files[i].output) : files[i].status;
    while (opened > 0)
        status = skf_output_close(&files[--opened].output, status);
    status = skf_agree_among(&files->rows, status);
    if (files->rows.holders)
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return status;
}

static skf_status add_to_cubes(skf_products *products, const image_file *files, int count)
{
    const skf_observation *observation = products->observation;
    for (const image_file *file = files; file < files + count; file++)
        SKF_TRY(skf_cubes_add(&products->cubes, SKF_PRODUCT_COUNT * observation->options.pol_count,
                              file->name, &file->raster, &file->label));
    const bool is_last = files->label.part.channel == observation->channels.count - 1 &&
                         (!observation->options.clean || files->product == SKF_PRODUCT_RESTORED);
    return is_last ? skf_cubes_close(&products->cubes, skf_ok()) : skf_ok();
}

/* The image that the user is after gets more than its name. */
static skf_status announce(const skf_products *products, const image_file *file)
{
    const skf_observation *observation = products->observation;
    const bool is_restored = observation->options.clean || observation->options.always_restored;
    if (!observation->options.cube || file->label.part.channel == SKF_MFS)
        skf_tell_user(observation, "wrote %s", file->name);
    if (file->product != (is_restored ? SKF_PRODUCT_RESTORED : SKF_PRODUCT_DIRTY))
        return skf_ok();
    return skf_announce_image(observation, products->geometry, file->name, &file->rows, &file->label);
}

static skf_status hand_over(const skf_products *products, const image_file *file)
{
    const skf_image_options *options = &products->observation->options;
    char *header;
    SKF_TRY(skf_format_image_header(&file->raster, products->observation, products->geometry, &file->label,
                                    &header));
    const skf_made_image image = {file->product,
                                  file->label.part.interval,
                                  file->label.part.channel,
                                  file->pol,
                                  file->raster.pixels,
                                  skf_raster_bytes(products->geometry),
                                  header,
                                  products->plain};
    const skf_status status = options->receive(options->tell_context, &image);
    free(header);
    return status;
}

static skf_status deliver(skf_products *products, image_file *files, int count, skf_part part)
{
    const skf_observation *observation = products->observation;
    for (int i = 0; i < count && observation->options.receive; i++)
        SKF_TRY(hand_over(products, &files[i]));
    if (observation->options.no_files)
        return skf_ok();
    const bool are_planes = observation->options.cube && part.channel != SKF_MFS;
    SKF_TRY(are_planes ? add_to_cubes(products, files, count) : write_files(products, files, count));
    for (int i = 0; i < count && (!are_planes || observation->channels.count == 1); i++)
        SKF_TRY(announce(products, &files[i]));
    return skf_ok();
}

/* WSClean has since renamed the model in true flux, and pipelines know one name or the other. Gives how many
 * files it has appended. */
static int double_models(const skf_products *products, image_file *files, int count)
{
    const skf_observation *observation = products->observation;
    int more = 0;
    for (int i = 0; i < count && products->plain && skf_writes_fpb(observation); i++)
        if (files[i].product == SKF_PRODUCT_MODEL) {
            image_file *copy = &files[count + more++];
            *copy = files[i];
            skf_name_product(observation, products->prefix, copy->label.part, copy->product, copy->pol,
                             SKF_FPB, copy->name);
        }
    return more;
}

/* `images` has the pixels of some products, and NULL for the others. */
static skf_status write_set(skf_products *products, const skf_part_facts *facts,
                            const char *const images[SKF_PRODUCT_COUNT])
{
    const skf_observation *observation = products->observation;
    image_file *files = skf_alloc((int64_t)SKF_PRODUCT_COUNT * observation->options.pol_count, sizeof *files);
    const skf_rows rows = rows_of(products, NULL);
    skf_status status = skf_agree_among(&rows, files ? skf_ok() : skf_no_memory("writing the images"));
    if (!files || status.code != SKF_OK) {
        skf_free(files);
        return status;
    }
    int count = 0;
    for (skf_product product = 0; product < SKF_PRODUCT_COUNT; product++)
        for (int pol = 0; images[product] && pol < count_files(products, product); pol++) {
            image_file *file = &files[count++];
            name_file(products, facts->part, product, pol, file->name);
            file->product = product;
            file->pol = pol;
            file->label = (skf_image_label){facts->part,
                                            observation->options.pols[pol],
                                            facts->weight_sums[pol],
                                            facts->visibility_weight_sums[pol],
                                            facts->beam,
                                            .is_model = product == SKF_PRODUCT_MODEL};
            const char *pixels =
                images[product] + pol * skf_held_bytes(observation->context, products->geometry);
            file->raster = skf_raster_of(products->geometry, pixels);
            file->rows = rows_of(products, pixels);
        }
    count += double_models(products, files, count);
    status = count > 0 ? deliver(products, files, count, facts->part) : skf_ok();
    skf_free(files);
    return status;
}

/* Adding up channels. */

static bool ends_with_mfs(const skf_products *products, skf_part part)
{
    return part.channel > 0 && part.channel == products->observation->channels.count - 1;
}

/* With the last channel, the sum becomes the weighted mean. */
static void add_to_mfs(skf_products *products, const skf_part_facts *facts, skf_product product,
                       const char *images)
{
    const skf_plan_options *geometry = products->geometry;
    skf_pool *pool = products->observation->context->pool;
    const int64_t bytes = skf_held_bytes(products->observation->context, geometry),
                  pixels = bytes / skf_real_bytes(geometry->precision);
    for (int pol = 0; pol < count_sums(products, product); pol++) {
        char *mfs = products->mfs[product] + pol * bytes;
        if (facts->part.channel == 0)
            skf_copy_array(pool, mfs, NULL, bytes);
        skf_add_array(pool, mfs, facts->weight_sums[pol], images + pol * bytes, pixels, geometry->precision);
        if (!ends_with_mfs(products, facts->part))
            continue;
        if (products->map && product != SKF_PRODUCT_PSF)
            skf_scale_facets(products->map, mfs, products->mfs_weights + pol * count_facets(products), -1);
        else if (products->mfs_facts.weight_sums[pol] > 0)
            skf_scale_array(pool, mfs, 1 / products->mfs_facts.weight_sums[pol], pixels, geometry->precision);
    }
}

/* The products. */

/* Along the fringes of a few baselines the PSF never falls, and the fit runs into the image's side. */
static skf_beam fit_beam(const skf_observation *observation, skf_part part, const skf_raster *psf)
{
    const skf_image_options *options = &observation->options;
    const skf_beam beam = skf_fit_beam(psf, options->circular_beam, options->beam_fitting_size);
    const double side = 0.9 * (double)skf_max(psf->shape[0], psf->shape[1]);
    if (beam.major < side)
        return beam;
    char name[PATH_MAX];
    skf_name_product(observation, options->name, part, SKF_PRODUCT_PSF, 0, SKF_PLAIN, name);
    if (options->cube && part.channel != SKF_MFS)
        snprintf(name + strlen(name), sizeof name - strlen(name), ", plane %d", part.channel);
    skf_warn_user(observation, "no beam fits %s, whose main lobe is as %s as the image; %s", name,
                  beam.minor < side ? "long" : "wide",
                  beam.minor < side ? "the headers have a round one of its width"
                                    : "try a larger size or scale");
    return (skf_beam){beam.minor, beam.minor, 0};
}

skf_beam skf_beam_of(const skf_observation *observation, const skf_plan_options *geometry, skf_part part,
                     const skf_raster *psf)
{
    const skf_image_options *options = &observation->options;
    const double scale = geometry->scale_x;
    if (options->has_beam)
        return (skf_beam){options->beam_major / scale, options->beam_minor / scale, options->beam_angle};
    if (psf)
        return fit_beam(observation, part, psf);
    const double none =
        options->clean || options->always_restored ? 0 : NAN; /* whose readers need the keys */
    return (skf_beam){none, none, none};
}

static skf_status find_beam(const skf_products *products, skf_part_facts *facts, const char *psf)
{
    const skf_rows rows = rows_of(products, psf);
    const bool fits = psf && facts->weight_sums[0] > 0, gathers = fits && rows.holders;
    skf_raster raster = rows.raster;
    const skf_status status = gathers ? skf_gather_middle(&rows, BEAM_SIDE, &raster) : skf_ok();
    if (status.code == SKF_OK)
        facts->beam =
            skf_beam_of(products->observation, products->geometry, facts->part, fits ? &raster : NULL);
    skf_free(gathers ? (void *)raster.pixels : NULL);
    return status;
}

static skf_status write_dirty(skf_products *products, skf_part_facts *facts, const char *dirty,
                              const char *psf)
{
    if (!products->plain)
        SKF_TRY(find_beam(products, facts, psf));
    else if (facts->part.channel == SKF_MFS)
        facts->beam = products->plain->mfs_facts.beam;
    const char *restored = products->observation->options.clean ? NULL : dirty;
    return write_set(products, facts,
                     (const char *const[SKF_PRODUCT_COUNT]){dirty, psf, [SKF_PRODUCT_RESTORED] = restored});
}

skf_status skf_write_dirty(skf_products *products, skf_part_facts *facts, const char *dirty, const char *psf)
{
    const skf_observation *observation = products->observation;
    skf_part_facts *mfs = &products->mfs_facts;
    if (skf_count_parts(observation) * observation->options.pol_count == 1 && facts->weight_sums[0] == 0)
        return skf_fail(SKF_ERROR_INPUT, "nothing to image: the taper leaves no sample any weight");
    SKF_TRY(write_dirty(products, facts, dirty, psf));

    if (facts->part.channel == 0)
        *mfs = (skf_part_facts){.part = {facts->part.interval, SKF_MFS}};
    for (int pol = 0; pol < observation->options.pol_count; pol++) {
        mfs->weight_sums[pol] += facts->weight_sums[pol];
        mfs->visibility_weight_sums[pol] += facts->visibility_weight_sums[pol];
        for (int64_t i = pol * count_facets(products); i < (pol + 1) * count_facets(products); i++)
            products->mfs_weights[i] = (facts->part.channel > 0 ? products->mfs_weights[i] : 0) +
                                       (facts->gains[i] > 0 ? facts->weight_sums[pol] : 0);
    }
    add_to_mfs(products, facts, SKF_PRODUCT_DIRTY, dirty);
    add_to_mfs(products, facts, SKF_PRODUCT_PSF, psf);
    if (!ends_with_mfs(products, facts->part))
        return skf_ok();
    return write_dirty(products, mfs, products->mfs[SKF_PRODUCT_DIRTY], products->mfs[SKF_PRODUCT_PSF]);
}

static void measure(const skf_products *products, const char *model, const char *residual)
{
    const skf_plan_options *geometry = products->geometry;
    const int64_t pixels = geometry->pixels_x * geometry->pixels_y;
    double flux = 0, squares = 0, peak = 0;
    for (int64_t i = 0; i < pixels; i++) {
        const double left = fabs(skf_real_at(residual, i, geometry->precision));
        flux += skf_real_at(model, i, geometry->precision);
        squares += left * left;
        peak = left > peak ? left : peak;
    }
    products->result->model_flux = flux;
    products->result->residual_rms = sqrt(squares / (double)pixels);
    products->result->residual_peak = peak;
}

static skf_status write_cleaned(skf_products *products, const skf_part_facts *facts, const char *model,
                                char *residual)
{
    const skf_observation *observation = products->observation;
    const skf_plan_options *geometry = products->geometry;
    const int64_t bytes = skf_raster_bytes(geometry);
    if (facts->part.channel == SKF_MFS || observation->channels.count == 1)
        measure(products, model, residual);
    SKF_TRY(write_set(products, facts,
                      (const char *const[SKF_PRODUCT_COUNT]){[SKF_PRODUCT_MODEL] = model, residual}));
    for (int pol = 0; pol < observation->options.pol_count; pol++)
        SKF_TRY(skf_restore(observation->context->pool, facts->beam, geometry->pixels_x, geometry->pixels_y,
                            geometry->precision, model + pol * bytes, residual + pol * bytes));
    return write_set(products, facts,
                     (const char *const[SKF_PRODUCT_COUNT]){[SKF_PRODUCT_RESTORED] = residual});
}

skf_status skf_write_cleaned(skf_products *products, const skf_part_facts *facts, const char *model,
                             char *residual)
{
    add_to_mfs(products, facts, SKF_PRODUCT_MODEL, model);
    add_to_mfs(products, facts, SKF_PRODUCT_RESIDUAL, residual);
    SKF_TRY(write_cleaned(products, facts, model, residual));
    if (!ends_with_mfs(products, facts->part))
        return skf_ok();
    return write_cleaned(products, &products->mfs_facts, products->mfs[SKF_PRODUCT_MODEL],
                         products->mfs[SKF_PRODUCT_RESIDUAL]);
}
