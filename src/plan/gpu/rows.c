/* Uploads where the samples lie: the tables that all loads share, and the rows of one. */
#include "plan/gpu/loads.h"
#include "plan/gpu/tables.h"

static void start_upload(skf_loads *l, skf_load_array which, int64_t bytes)
{
    skf_bus_start_upload(&l->bus, skf_load_array_of(l, which, bytes), bytes);
}

static skf_status upload_frequencies(skf_loads *l)
{
    const skf_resampling *r = l->resampling;
    int64_t count = 0;
    for (int64_t b = 0; b < r->block_count; count += r->blocks[b++].channels)
        l->of_block[b].first_frequency = (int32_t)count;
    if (count > INT32_MAX)
        return skf_fail(SKF_ERROR_ARGUMENT, "a rank's blocks have %lld channels in all; a GPU takes %d",
                        (long long)count, INT32_MAX);
    start_upload(l, SKF_FREQUENCIES, count * (int64_t)sizeof(double));
    for (int64_t b = 0; b < r->block_count; b++)
        skf_bus_put(&l->bus, r->blocks[b].frequencies, r->blocks[b].channels * (int64_t)sizeof(double));
    return skf_ok();
}

static void upload_skeletons(skf_loads *l)
{
    const skf_resampling *r = l->resampling;
    const int64_t real_bytes = skf_real_bytes(r->fov->precision);
    int64_t count = 0, bytes = 0;
    for (int64_t b = r->given; b < r->block_count; count += r->roles[b++].groups)
        l->of_block[b].first_skeleton = (int32_t)count;

    start_upload(l, SKF_SKELETONS, count * (int64_t)sizeof(skf_gpu_skeleton));
    for (const skf_block_role *role = r->roles + r->given; role < r->roles + r->block_count; role++)
        for (const skf_skeleton *s = role->skeletons; s < role->skeletons + role->groups;
             bytes += s++->bytes) {
            const int pitch = skf_matrix_pitch(s->kept);
            const skf_gpu_skeleton record = {{bytes / real_bytes, bytes / real_bytes + s->channels * pitch},
                                             {pitch, skf_matrix_pitch(s->channels)},
                                             s->channels,
                                             s->kept};
            skf_bus_put(&l->bus, &record, sizeof record);
        }
    start_upload(l, SKF_MATRICES, bytes);
    for (const skf_block_role *role = r->roles + r->given; role < r->roles + r->block_count; role++)
        for (const skf_skeleton *s = role->skeletons; s < role->skeletons + role->groups; s++)
            skf_bus_put(&l->bus, s->matrices[SKF_TO_IMAGE], s->bytes);
}

skf_status skf_upload_tables(skf_loads *l)
{
    double polynomials[SKF_GPU_MOST_COEFFICIENTS];
    const int64_t bytes = skf_lay_out_taps(&l->problem->geometry, polynomials);
    skf_bus_upload(&l->bus, skf_load_array_of(l, SKF_POLYNOMIALS, bytes), polynomials, bytes);
    upload_skeletons(l);
    return upload_frequencies(l);
}

/* The blocks and sources of gpu/kernels/grid.h, as they are being listed. */
typedef struct listing {
    skf_gpu_block *blocks;
    int32_t *sources;
    int32_t count, samples, given_rows, kept_rows;
} listing;

/* Adds a kept block for each class that a given block has in the load. */
static void list_kept(const skf_loads *l, listing *list, int64_t b, int32_t given)
{
    const skf_resampling *r = l->resampling;
    const skf_load_rows rows = skf_rows_in_load(l, b);
    const uint8_t *classes = r->resampled[b] + rows.first;
    int32_t next[SKF_ROW_CLASSES] = {0};
    for (int64_t row = 0; row < rows.count; row++)
        next[classes[row]]++;
    for (int c = 1; c < SKF_ROW_CLASSES; c++) {
        const int32_t count = next[c];
        if (count == 0)
            continue;
        const int64_t kept = r->roles[b].kept[c] - r->blocks;
        const int32_t channels = (int32_t)r->blocks[kept].channels;
        next[c] = list->kept_rows;
        list->blocks[list->count++] = (skf_gpu_block){list->samples,
                                                      list->kept_rows,
                                                      channels,
                                                      l->of_block[kept].first_frequency,
                                                      given,
                                                      l->of_block[kept].first_skeleton,
                                                      .skeletons = r->roles[kept].groups};
        list->samples += count * channels;
        list->kept_rows += count;
    }
    for (int32_t row = 0; row < rows.count; row++)
        if (classes[row])
            list->sources[next[classes[row]]++] = list->blocks[given].first_row + row;
}

static void list_blocks(skf_loads *l, listing *list)
{
    for (int64_t b = skf_first_block(l); b < skf_end_block(l); b++) {
        const skf_load_rows rows = skf_rows_in_load(l, b);
        if (rows.count > 0)
            list->blocks[list->count++] =
                (skf_gpu_block){list->samples, list->given_rows, (int32_t)l->sorted_with[b].channels,
                                .first_frequency = l->of_block[b].first_frequency};
        list->samples += (int32_t)rows.samples;
        list->given_rows += (int32_t)rows.count;
    }
    l->scalars.given_blocks = list->count;
    l->scalars.given_samples = list->samples;
    for (int64_t b = skf_first_block(l), given = 0; b < skf_end_block(l); b++) {
        if (l->resampling->resampled[b])
            list_kept(l, list, b, (int32_t)given);
        given += skf_rows_in_load(l, b).count > 0;
    }
    l->scalars.blocks = list->count;
    l->scalars.samples = list->samples;
    l->kept_rows = list->kept_rows;
}

static void upload_listed(skf_loads *l, const listing *list)
{
    const int64_t uvw_bytes = 3 * sizeof(double), cell_bytes = l->problem->geometry.cell_bytes;
    start_upload(l, SKF_BLOCKS, list->count * (int64_t)sizeof *list->blocks);
    skf_bus_put(&l->bus, list->blocks, l->bus.total);
    start_upload(l, SKF_SOURCES, list->kept_rows * (int64_t)sizeof *list->sources);
    skf_bus_put(&l->bus, list->sources, l->bus.total);

    start_upload(l, SKF_UVW, list->given_rows * uvw_bytes);
    for (int64_t b = skf_first_block(l); b < skf_end_block(l); b++) {
        const skf_load_rows rows = skf_rows_in_load(l, b);
        if (rows.count > 0)
            skf_bus_put(&l->bus, l->sorted_with[b].uvw + 3 * rows.first, rows.count * uvw_bytes);
    }
    start_upload(l, SKF_RESAMPLED, list->given_rows);
    for (int64_t b = skf_first_block(l); b < skf_end_block(l); b++) {
        const skf_load_rows rows = skf_rows_in_load(l, b);
        if (l->resampling->resampled[b])
            skf_bus_put(&l->bus, l->resampling->resampled[b] + rows.first, rows.count);
        else
            skf_bus_repeat(&l->bus, &(uint8_t){0}, 1, rows.count);
    }
    skf_load_array_of(l, SKF_WORK, l->scalars.given_samples * cell_bytes);
    skf_load_array_of(l, SKF_KEPT, (list->samples - l->scalars.given_samples) * cell_bytes);
}

skf_status skf_upload_rows(skf_loads *l)
{
    int64_t resampled_rows = 0;
    for (int64_t b = skf_first_block(l); b < skf_end_block(l); b++)
        resampled_rows += l->resampling->resampled[b] ? skf_rows_in_load(l, b).count : 0;
    listing list = {skf_alloc(skf_end_block(l) - skf_first_block(l), SKF_ROW_CLASSES * sizeof *list.blocks),
                    .sources = skf_alloc(resampled_rows, sizeof *list.sources)};
    const bool has_memory = list.blocks && list.sources;
    if (has_memory) {
        list_blocks(l, &list);
        upload_listed(l, &list);
    }
    skf_free(list.blocks);
    skf_free(list.sources);
    return has_memory ? skf_gpu_status(l->problem->gpu) : skf_no_memory("the list of rows");
}
