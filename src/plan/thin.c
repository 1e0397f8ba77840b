#include "plan/thin.h"

#include "runtime/counter.h"

static int64_t count_bins(const skf_geometry *g, int axis)
{
    return skf_divide_up(g->cells[axis], g->bin);
}

static int64_t tower_of(const skf_geometry *g, const skf_bucket *bucket)
{
    return (bucket->plane * count_bins(g, SKF_V) + bucket->strip) * count_bins(g, SKF_U) + bucket->bin_u;
}

/* A sample has a value and a weight, and a run its uvw. Towers overlap, so each adds only its bin's cells. */
static skf_status find_thin(skf_thin *thin, skf_problem *p, int64_t *runs)
{
    const skf_geometry *g = &p->geometry;
    const skf_bucket *buckets = p->sorted.buckets;
    const int64_t towers = g->planes * count_bins(g, SKF_V) * count_bins(g, SKF_U);
    double *bytes;
    SKF_TRY(skf_group_alloc(&p->group, towers * (int64_t)sizeof *bytes, &bytes));
    for (int64_t i = 0; i < p->sorted.bucket_count; i++)
        skf_add_atomically(&bytes[tower_of(g, &buckets[i])],
                           1.5 * g->cell_bytes * buckets[i].samples + 24.0 * buckets[i].run_count);
    skf_group_barrier(&p->group);
    for (int64_t i = 0; i < p->sorted.bucket_count; i++) {
        thin->is_thin[i] = bytes[tower_of(g, &buckets[i])] < g->bin * g->bin * g->cell_bytes * p->products;
        *runs += thin->is_thin[i] ? buckets[i].run_count : 0;
    }
    skf_group_free(&p->group, bytes);
    return skf_ok();
}

skf_status skf_thin_open(skf_thin *thin, skf_problem *p)
{
    const skf_sorted *sorted = &p->sorted;
    thin->is_thin = skf_alloc(sorted->bucket_count, sizeof(bool));
    thin->staying = *sorted;
    thin->staying.buckets = skf_alloc(sorted->bucket_count, sizeof(skf_bucket));
    thin->staying.first_of_task = skf_alloc(sorted->task_count + 1, sizeof(int64_t));
    thin->first_row = skf_alloc(sorted->block_count + 1, sizeof(int64_t));
    SKF_TRY(skf_agree_on_memory(
        p->context, thin->is_thin && thin->staying.buckets && thin->staying.first_of_task && thin->first_row,
        "routing the samples"));
    int64_t runs = 1, rows = 0;
    SKF_TRY(find_thin(thin, p, &runs));
    for (int64_t b = 0; b < sorted->block_count; b++)
        thin->first_row[b + 1] = rows += sorted->blocks[b].rows;
    thin->runs = runs <= UINT32_MAX ? skf_alloc(runs, sizeof *thin->runs) : NULL;
    thin->first_run = skf_alloc(rows, sizeof *thin->first_run);
    thin->bytes = runs * (int64_t)sizeof *thin->runs + rows * (int64_t)sizeof *thin->first_run +
                  sorted->bucket_count * (int64_t)sizeof(skf_bucket);
    return skf_agree_on_memory(p->context, thin->runs && thin->first_run, "routing the samples");
}

void skf_thin_close(skf_thin *thin)
{
    void *const arrays[] = {thin->is_thin, thin->staying.buckets, thin->staying.first_of_task,
                            thin->runs,    thin->first_run,       thin->first_row};
    for (int i = 0; i < SKF_COUNT_OF(arrays); i++)
        skf_free(arrays[i]);
    *thin = (skf_thin){0};
}

/* The owner of the sector that has all of a bucket's tower, or else the caller's group. */
static int find_owner(const skf_problem *p, const int *sector_of_strip, const skf_bucket *bucket)
{
    const int strips = p->all_map->strips, *sectors = sector_of_strip + (int64_t)bucket->plane * strips;
    const skf_tile_span span = skf_tiles_of_bin(&p->geometry, SKF_V, bucket->strip);
    for (int i = 1; i < span.count; i++)
        if (sectors[(span.first + i) % strips] != sectors[span.first % strips])
            return p->group.index;
    return sectors[span.first % strips] % p->group.count;
}

skf_status skf_thin_deal(skf_thin *thin, const skf_problem *p, const skf_schedule *schedule)
{
    const skf_sorted *sorted = &p->sorted;
    const skf_tile_map *map = p->all_map;
    int *sector_of_strip = skf_alloc((int64_t)map->planes * map->strips, sizeof(int));
    if (!sector_of_strip)
        return skf_no_memory("routing the samples");
    for (int i = 0; i < schedule->rounds * schedule->groups; i++)
        for (int64_t strip = 0; strip < skf_count_strips(map, schedule->sectors[i]); strip++)
            sector_of_strip[skf_first_strip(map, schedule->sectors[i]) + strip] = i;

    memset(thin->first_run, 0, thin->first_row[sorted->block_count] * sizeof *thin->first_run);
    skf_sorted *staying = &thin->staying;
    staying->bucket_count = 0;
    uint32_t leaving = 0;
    for (int64_t task = 0; task < sorted->task_count; task++) {
        for (int64_t i = sorted->first_of_task[task]; i < sorted->first_of_task[task + 1]; i++) {
            const skf_bucket *bucket = &sorted->buckets[i];
            const int owner = thin->is_thin[i] ? find_owner(p, sector_of_strip, bucket) : p->group.index;
            if (owner == p->group.index) {
                staying->buckets[staying->bucket_count++] = *bucket;
                continue;
            }
            const skf_run *runs = sorted->runs + bucket->first_run;
            for (const skf_run *run = runs; run < runs + bucket->run_count; run++) {
                uint32_t *first = &thin->first_run[thin->first_row[run->block] + run->row];
                thin->runs[++leaving] = (skf_leaving_run){*first, run->channel, run->count, owner};
                *first = leaving;
            }
        }
        staying->first_of_task[task + 1] = staying->bucket_count;
    }
    skf_free(sector_of_strip);
    return skf_ok();
}
