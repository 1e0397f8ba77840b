/* What the driver asks of the CPU or a GPU: to hold planes, to grid and degrid, and to transform. A back end
 * knows nothing of who owns which plane, and sends nothing to other ranks. */
#ifndef SKF_PLAN_BACK_END_H
#define SKF_PLAN_BACK_END_H

#include "gpu/reduce/reducer.h"
#include "grid/sort.h"
#include "grid/transform.h"
#include "plan/tile_map.h"

/* What the plan and the driver have settled. It outlives the back end. */
typedef struct skf_problem {
    skf_geometry geometry; /* the same on every rank */
    skf_context *context;
    const skf_kernels *kernels;
    skf_gpu *gpu;            /* NULL on all ranks if the CPU is to do the work, and while the plan rests */
    struct skf_loads *loads; /* the samples, if a GPU has them */
    skf_sorted sorted;       /* of which there are then only the buckets */

    skf_group group;
    int products;     /* at most, in one pass */
    bool distributed; /* as in the plan's options */
    bool planes_travel;
    const skf_tile_map *grid_map; /* of the tiles that a GPU grids into */
    const skf_tile_map *all_map;  /* of those that are transformed */
    char *space;                  /* the group's, for the back end to transform in */
    int64_t space_bytes;
} skf_problem;

/* Elements of an array on a GPU, from `first` on. */
typedef struct skf_gpu_span {
    skf_gpu_array *array;
    int64_t first;
} skf_gpu_span;

/* One pass over the planes, in either direction. */
typedef struct skf_pass {
    skf_way way;
    const skf_sorted *samples;
    void *const *values;            /* by block; gridding only reads them */
    int products;                   /* product 0 is the image, and 1 the PSF */
    void *images[SKF_MAX_PRODUCTS]; /* the group's: to add to, or the model */
    double factor;                  /* degridding adds this times the prediction to the values, */
    bool weighted;                  /* and times their weights if this is set */

    /* For a major cycle on w-towers, or NULL. The way there leaves all planes of the model in these tiles,
     * and passes over the first `modelled_blocks`. The way back degrids those as it grids them. */
    const skf_tiles *model;
    int64_t modelled_blocks;

    /* On a GPU these stand for the values, and for images[0] unless that is on the host. */
    skf_gpu_span device_values, device_image;
    double done, share; /* of the call's progress; a share of 0 is all of it */
} skf_pass;

/* Host memory that a back end needs. */
typedef struct skf_host_needs {
    int64_t of_rank;
    int64_t least_space, best_space; /* of the group */
} skf_host_needs;

/* A pass gives the planes in rising order, and leaves none out. */
typedef struct skf_back_end {
    int products;     /* that one pass can make */
    bool shares_host; /* the ranks of a node can work on the same planes */

    /* Lowers *most_planes to what a sector may have. close() follows, also on failure. Not collective. */
    skf_status (*open)(skf_problem *problem, int *most_planes, void **state);
    void (*close)(void *state);
    skf_host_needs (*needs)(const void *state, const skf_schedule *schedule);

    /* Before and after a pass; may be NULL. A failure on the way is kept until the end. */
    void (*begin)(void *state, const skf_pass *pass);
    skf_status (*end)(void *state, const skf_pass *pass);

    /* Adds the samples to zeroed tiles. The group's ranks may do so to the same tiles at once. */
    void (*grid)(void *state, const skf_pass *pass, const skf_tiles *tiles);
    void (*degrid)(void *state, const skf_pass *pass, const skf_tiles *tiles);

    /* The FFT and the w screens: adds the tiles to the images and zeroes them, or makes them from the model.
     * Collective in the group. */
    void (*transform)(void *state, const skf_pass *pass, const skf_tiles *tiles);

    /* The FFT's two passes by themselves, for one product. NULL on a GPU. */
    void (*transform_strips)(void *state, const skf_pass *pass, const skf_plane_group *planes,
                             const skf_tiles *tiles, int product);
    void (*transform_lines)(void *state, const skf_pass *pass, const skf_plane_group *planes);

    /* Where a gridded plane lies in device memory, for summing it there. If `is_own`, the sum stays until it
     * is transformed. NULL on the CPU. */
    skf_gpu_sum (*summand)(void *state, int plane, bool is_own);
} skf_back_end;

extern const skf_back_end skf_cpu_back_end, skf_gpu_back_end;

#endif
