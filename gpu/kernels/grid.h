/* What the host tells the kernels in grid.cl. src/grid/geometry.h gives the formulas.
 *
 * A plane is held as its occupied tiles, each stored with v fastest. The planes in use share one array, the
 * ring, in which plane p has place p mod ring_planes. */
#ifndef SKF_GPU_KERNELS_GRID_H
#define SKF_GPU_KERNELS_GRID_H

enum {
    SKF_GPU_TILE = 16,
    SKF_GPU_MAX_SUPPORT = 16,
    /* A thread of `grid_samples` sums this many cells of one row, in this many planes. */
    SKF_GRID_CELLS = 3,
    SKF_GRID_PLANES = 8,
    SKF_GRID_THREADS = 192,
};

/* Samples whose kernels start in one tile and plane. Runs and samples are counted from the batch's first. */
typedef struct skf_gpu_job {
    int32_t first_run, run_count;
    int32_t first_sample, sample_count;
    int32_t tile[2];
    int32_t plane, padding;
} skf_gpu_job;

/* Neighbouring channels of one row. */
typedef struct skf_gpu_run {
    double baseline[3]; /* wavelengths per Hz */
    int32_t first_sample, first_frequency;
} skf_gpu_run;

/* 32 tiles along u, in an array [plane][tile_v][word]. */
typedef struct skf_gpu_map_word {
    uint32_t occupied;
    int32_t before; /* how many of the plane's occupied tiles come earlier */
} skf_gpu_map_word;

typedef struct skf_gpu_grid {
    int32_t cells[2], tiles[2];
    int32_t map_words, ring_planes;
    int64_t plane_cells; /* from one place in the ring to the next */
} skf_gpu_grid;

/* For `grid_samples` and `degrid_samples`. A batch is jobs, then runs, then one complex value a sample. The
 * taps are polynomials [term][SKF_GPU_MAX_SUPPORT], for u and v and then for w. */
typedef struct skf_gpu_batch_scalars {
    skf_gpu_grid grid;
    double scale[2], least_w, planes_per_w;
    double turns[3]; /* of a value's phase, per wavelength of u, v and w */
    int32_t support_uv, support_w, terms_uv, terms_w;
    int32_t job_count, run_count, sample_count;
    /* `grid_samples` has cell_slices times plane_slices groups for each job. */
    int32_t threads_per_row, cell_slices, plane_slices;
} skf_gpu_batch_scalars;

/* For the kernels that work on a whole plane or image, [u][v]. */
typedef struct skf_gpu_plane_scalars {
    skf_gpu_grid grid;
    double scale[2], centre[2], slope[2], middle_depth;
    double w;             /* of the plane */
    double depth_to_unit; /* takes depth - middle_depth to [-1, 1] */
    int32_t pixels[2];
    int32_t plane, flat, divide_by_n, correction_terms;
} skf_gpu_plane_scalars;

#endif
