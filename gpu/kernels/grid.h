/* What the host tells the kernels in grid.cl. src/grid/geometry.h gives the formulas.
 *
 * A plane is held as its occupied tiles, each stored with v fastest. The planes in use share one array, the
 * ring, in which plane p has place p mod ring_planes. */
#ifndef SKF_GPU_KERNELS_GRID_H
#define SKF_GPU_KERNELS_GRID_H

enum {
    SKF_GPU_TILE = 16,
    SKF_GPU_SUBGRID = 128,
    SKF_GPU_MOST_RESAMPLED = 64,

    SKF_GPU_WINDOW = 8,     /* cells a side, and planes, that a group holds in registers */
    SKF_GPU_UV_SLICES = 3,  /* windows across the widest kernel, */
    SKF_GPU_W_SLICES = 2,   /* and through its planes */
    SKF_GPU_SHARE = 512,    /* sorted samples that a group grids or degrids */
    SKF_GPU_RUN = 8,        /* neighbouring samples that a thread sorts */
    SKF_GPU_SLAB_GROUPS = 8 /* that share the cells of a subgrid */
};

/* A load's samples are counted through its given blocks, and on through the kept ones that stand for their
 * resampled rows. Given rows are counted in `uvw`, and kept ones in `sources`, which names their given row.
 */
typedef struct skf_gpu_block {
    int32_t first_sample, first_row;
    int32_t channels, first_frequency;
    int32_t given, first_skeleton, skeletons, padding; /* of a kept block */
} skf_gpu_block;

/* Its matrices are those of src/grid/skeleton.h. */
typedef struct skf_gpu_skeleton {
    int64_t matrices[2]; /* by way: where they start, in real numbers */
    int32_t pitches[2];
    int32_t channels, kept;
} skf_gpu_skeleton;

/* Sorted samples that share their bin and level. */
typedef struct skf_gpu_bucket {
    int32_t first, count;
    int32_t bin[2], plane, slab;
    int32_t crowd; /* the most samples in 2 x 2 cells, as `order_cells` finds it */
} skf_gpu_bucket;

enum {
    SKF_MARK_BUCKETS,
    SKF_COUNT_BUCKETS,
    SKF_FILL_BUCKETS,
};

/* 32 tiles along u, in an array [plane][tile_v][word]. Or 32 buckets of [plane][bin_v][bin_u][slab]. */
typedef struct skf_gpu_map_word {
    uint32_t occupied;
    int32_t before; /* how many of the plane's occupied tiles come earlier, or of all buckets */
} skf_gpu_map_word;

typedef struct skf_gpu_grid {
    int32_t cells[2], tiles[2];
    int32_t map_words, ring_planes;
    int64_t plane_cells; /* from one place in the ring to the next */
} skf_gpu_grid;

/* For the kernels that work on samples. */
typedef struct skf_gpu_sample_scalars {
    skf_gpu_grid grid;
    double sign[3], slope[2], scale[2], centre[2];
    double middle_depth, centre_depth, least_w, levels_per_w;
    int32_t column[2], flat;
    int32_t support_uv, support_w, terms_uv, terms_w;
    int32_t bin, bins[2], margin, levels, levels_per_plane, has_towers;

    int32_t given_blocks, blocks, given_samples, samples;
    int32_t has_weights, has_mask;
    int64_t first_value, first_weight; /* the load's, in their arrays */

    int32_t step;         /* of the sort */
    int32_t first, end;   /* of the sorted samples */
    int32_t first_bucket; /* that has a slab */
    int32_t weighted;     /* degridding */
    double factor;
} skf_gpu_sample_scalars;

/* For the kernels of w-towers. Slabs are [bucket][plane][u][v], and subgrids [bucket][u][v]. The screens are
 * those of src/grid/kernels.h. */
typedef struct skf_gpu_slab_scalars {
    skf_gpu_grid grid;
    int64_t slab_screens; /* where they start */
    int32_t sides[2], planes, planes_in_cell;
    int32_t bin, margin, first_bucket;
} skf_gpu_slab_scalars;

/* For the kernels that work on a whole plane or image, [u][v]. */
typedef struct skf_gpu_plane_scalars {
    skf_gpu_grid grid;
    double scale[2], centre[2], slope[2], middle_depth;
    double w;                     /* of the plane */
    double depth_to_unit;         /* takes depth - middle_depth to [-1, 1] */
    int64_t first_from, first_to; /* `correct_image`: where the images start in their arrays */
    int32_t pixels[2];
    int32_t plane, flat, divide_by_n, correction_terms, adds;
} skf_gpu_plane_scalars;

#endif
