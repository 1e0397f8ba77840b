#include "plan/gpu/towers.h"

#include "grid/towers.h"
#include "plan/gpu/tables.h"

skf_status skf_gpu_towers_open(skf_gpu_towers *t, skf_loads *loads)
{
    const skf_problem *p = loads->problem;
    const skf_geometry *g = &p->geometry;
    skf_tower_screens screens = {0};
    const skf_status status = skf_tower_screens_make(&screens, g, p->context->pool);
    *t = (skf_gpu_towers){
        loads,
        {.slab_screens = (int64_t)g->method.w.support * screens.sides[SKF_U] * screens.sides[SKF_V],
         .sides = {screens.sides[SKF_U], screens.sides[SKF_V]},
         .planes = g->method.w.support,
         .planes_in_cell = skf_planes_in_cell(g),
         .bin = g->bin,
         .margin = g->method.margin},
        {skf_find_grid_kernel(p, "sum_planes"), skf_find_grid_kernel(p, "spread_planes")},
        {skf_find_grid_kernel(p, "add_subgrids"), skf_find_grid_kernel(p, "fetch_subgrids")},
        .screens = skf_gpu_alloc(p->gpu, skf_tower_screens_bytes(g), "the screens of the w-towers"),
    };
    if (status.code == SKF_OK)
        skf_bus_upload(&loads->bus, t->screens, screens.planes, skf_tower_screens_bytes(g));
    skf_tower_screens_free(&screens);
    return status;
}

static int64_t subgrids_bytes(const skf_gpu_towers *t)
{
    return t->batch * SKF_SUBGRID * SKF_SUBGRID * t->loads->problem->geometry.cell_bytes;
}

void skf_gpu_towers_size(skf_gpu_towers *t, int64_t batch)
{
    const skf_problem *p = t->loads->problem;
    const skf_precision precision = p->geometry.fov.precision;
    void *const old[] = {t->slabs, t->subgrids, t->slab_fft, t->subgrid_fft};
    for (int i = 0; i < SKF_COUNT_OF(old); i++)
        skf_gpu_free(p->gpu, old[i]);
    t->batch = batch;
    t->slabs = skf_gpu_alloc(p->gpu, t->scalars.planes * subgrids_bytes(t), "the w-towers");
    t->subgrids = skf_gpu_alloc(p->gpu, subgrids_bytes(t), "the w-towers");
    t->slab_fft = skf_gpu_fft_create(p->gpu, precision, SKF_SUBGRID, SKF_SUBGRID, t->scalars.planes * batch);
    t->subgrid_fft = skf_gpu_fft_create(p->gpu, precision, SKF_SUBGRID, SKF_SUBGRID, batch);
    /* The FFTs take a whole batch, also when it is not full. */
    skf_gpu_zero(p->gpu, SKF_GPU_COMPUTE, t->slabs, 0, t->scalars.planes * subgrids_bytes(t));
    skf_gpu_zero(p->gpu, SKF_GPU_COMPUTE, t->subgrids, 0, subgrids_bytes(t));
}

/* grid -> FFT -> screens -> FFT -> add to the tiles, or the adjoint */
void skf_gpu_towers_take(skf_gpu_towers *t, const skf_pass *pass, int64_t first_bucket, int64_t end_bucket,
                         const skf_gpu_array *map, const skf_gpu_array *ring)
{
    skf_loads *l = t->loads;
    skf_gpu *gpu = l->problem->gpu;
    const skf_gpu_array *buckets = l->arrays[SKF_BUCKETS];
    const skf_gpu_arguments *of_planes =
        SKF_GPU_ARGUMENTS(t->scalars, buckets, t->screens, t->slabs, t->subgrids);
    const skf_gpu_arguments *of_subgrids = SKF_GPU_ARGUMENTS(t->scalars, buckets, map, ring, t->subgrids);
    for (int64_t first = first_bucket; first < end_bucket; first += t->batch) {
        const int64_t end = skf_min(first + t->batch, end_bucket),
                      groups = (end - first) * SKF_GPU_SLAB_GROUPS;
        t->scalars.first_bucket = (int32_t)first;
        if (pass->way == SKF_TO_IMAGE) {
            skf_gpu_zero(gpu, SKF_GPU_COMPUTE, t->slabs, 0, t->scalars.planes * subgrids_bytes(t));
            skf_loads_meet(l, pass, first, end, l->arrays[SKF_BUCKET_MAP], t->slabs);
            skf_gpu_fft_run(gpu, SKF_GPU_COMPUTE, t->slab_fft, t->slabs, +1);
            skf_gpu_launch(gpu, SKF_GPU_COMPUTE, t->of_planes[pass->way], groups, of_planes);
            skf_gpu_fft_run(gpu, SKF_GPU_COMPUTE, t->subgrid_fft, t->subgrids, -1);
            skf_gpu_launch(gpu, SKF_GPU_COMPUTE, t->of_subgrids[pass->way], groups, of_subgrids);
        } else {
            skf_gpu_launch(gpu, SKF_GPU_COMPUTE, t->of_subgrids[pass->way], groups, of_subgrids);
            skf_gpu_fft_run(gpu, SKF_GPU_COMPUTE, t->subgrid_fft, t->subgrids, +1);
            skf_gpu_launch(gpu, SKF_GPU_COMPUTE, t->of_planes[pass->way], groups, of_planes);
            skf_gpu_fft_run(gpu, SKF_GPU_COMPUTE, t->slab_fft, t->slabs, -1);
            skf_loads_meet(l, pass, first, end, l->arrays[SKF_BUCKET_MAP], t->slabs);
        }
    }
}
