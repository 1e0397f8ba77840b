/* Gridding and degridding of arrays in memory, on one rank or many.
 *
 * With u, v, w in wavelengths, x = centre_x + (i - floor(pixels_x / 2)) scale_x, y likewise from j, and
 * n = sqrt(1 - x^2 - y^2), a plan applies
 *
 *     image(i, j) = sum_k weight_k Re{ value_k exp(+2 pi i (u_k x + v_k y - w_k (n - 1))) }
 *     value_k     = weight_k sum_ij image(i, j) exp(-2 pi i (u_k x + v_k y - w_k (n - 1)))
 *
 * Pixels beyond the horizon are 0, and are ignored in a model. Nothing is normalised. A FITS image, with
 * l = -x and m = y, is `flip_v` and SKF_X_FASTEST. */
#ifndef SKYFOLD_PLAN_H
#define SKYFOLD_PLAN_H

#include <skyfold/block.h>
#include <skyfold/context.h>

#define SKF_LEAST_EPSILON_SINGLE 1e-6
#define SKF_LEAST_EPSILON_DOUBLE 1e-13

typedef struct skf_plan skf_plan;

/* An array in a GPU's memory, aligned to its elements. */
typedef struct skf_device_array {
    skf_backend backend;
    void *memory;   /* an address under CUDA, a cl_mem under OpenCL; NULL for no array */
    int64_t offset; /* bytes */
} skf_device_array;

typedef enum skf_pixel_order {
    SKF_X_FASTEST, /* image[j][i] */
    SKF_Y_FASTEST, /* image[i][j] */
} skf_pixel_order;

/* How a sector reaches its owner. */
typedef enum skf_reduce_mode {
    SKF_REDUCE_AUTO,
    SKF_REDUCE_MPI,
    SKF_REDUCE_RING,
    SKF_REDUCE_NCCL,
    SKF_REDUCE_FUSED,
    SKF_REDUCE_ROUTE,
    SKF_REDUCE_LOCAL,
    SKF_REDUCE_STRIPS,
} skf_reduce_mode;

/* All but `threads`, `memory`, `observer` and `beside` must be equal on all ranks. */
typedef struct skf_plan_options {
    size_t size; /* set by skf_plan_options_init() */
    int64_t pixels_x, pixels_y;
    double scale_x, scale_y;   /* a pixel, in direction cosines */
    double centre_x, centre_y; /* direction cosines */
    double epsilon;            /* the relative L2 error to aim below */
    skf_precision precision;
    skf_pixel_order order;
    bool flip_u, flip_v, flip_w; /* negate that coordinate of every sample */
    bool ignore_w;               /* take n as 1 everywhere: a plain 2-D transform, with no horizon */
    bool divide_by_n;
    bool psf; /* skf_plan_image() may be asked for a PSF too */
    skf_reduce_mode reduce;
    skf_backend backend;
    int threads;    /* 0 for the rank's cores */
    int64_t memory; /* bytes that the plan itself may allocate on this node; 0 for most of what is free */
    skf_observer observer; /* sees the stages "sort", "grid", "reduce" and "fft" */
    /* No node holds a whole image or model. Where the calls below name rank 0, each node's first rank takes
     * its place with the lines that skf_plan_swath() gives. It needs the CPU, and the mode auto or strips. */
    bool distributed;
    /* How many calls the plan is expected to serve, from which SKF_BACKEND_AUTO judges whether a GPU repays
     * its start. 0 for ten. */
    int calls;
    /* Device memory of the named back end, as in skf_device_array, or NULL. Unless the context has a GPU of
     * that kind already, the plan takes the one that holds it. */
    const void *beside;
} skf_plan_options;

/* What a plan chose, and what it has done so far. */
typedef struct skf_plan_info {
    int64_t grid_x, grid_y; /* cells */
    int planes, support_uv, support_w;
    int threads;
    skf_reduce_mode reduce; /* by which it images */
    skf_backend backend;
    const char *simd;               /* "none", "avx2", "avx512" or "neon" */
    int64_t bytes_between_nodes;    /* sent by this rank */
    skf_inter_node inter_node;      /* by which it images; NCCL only if that carries planes or images */
    skf_reduce_mode predict_reduce; /* a prediction has nothing to sum, so it may take another way */
    int64_t samples;                /* that all ranks grid, which resampling makes fewer than they have */
    int tower_slabs;                /* slabs of support_w planes in a w-tower; 0 under w-stacking */
} skf_plan_info;

/* Flags of skf_plan_image() and skf_plan_predict(). */
enum {
    SKF_ADD = 1,        /* add to the output rather than replace it */
    SKF_SUBTRACT = 2,   /* predict only: subtract from the values */
    SKF_UNWEIGHTED = 4, /* predict only: do not multiply by the weights */
    SKF_EVERY_RANK = 8, /* image only: every rank gets the result, unless it is distributed */
};

/* Sets the defaults: epsilon 1e-4, single precision, SKF_X_FASTEST, and all else 0. */
SKF_DECLARE_INIT(skf_plan_options)
#define skf_plan_options_init(options) skf_plan_options_init_sized(options)

/* The least `memory` with which a plan for `samples` samples in `rows` rows on this node is sure to work.
 * With SKF_BACKEND_AUTO it is that of the CPU, which takes over from a GPU that finds too little. */
SKF_API int64_t skf_plan_least_memory(const skf_team *team, const skf_plan_options *options, int64_t rows,
                                      int64_t samples);

/* Whether this rank holds pixels of an image or a model, and which lines along the slower axis. They may be
 * none. Without `distributed`, rank 0 has all. `team` may be NULL. */
SKF_API bool skf_plan_swath(const skf_team *team, const skf_plan_options *options, int64_t *first,
                            int64_t *end);

/* Chooses the kernel and sorts this rank's samples. A rank may have none.
 * Collective; `team` may be NULL to work alone. The team and the arrays of each block are not copied: they
 * must outlive the plan and stay unchanged. */
SKF_API skf_status skf_plan_create(skf_team *team, const skf_plan_options *options, const skf_block *blocks,
                                   int64_t block_count, skf_plan **plan);

/* The same with the team, threads, memory and observer of a context, which must outlive the plan. Those three
 * options must be 0. */
SKF_API skf_status skf_plan_create_in(skf_context *context, const skf_plan_options *options,
                                      const skf_block *blocks, int64_t block_count, skf_plan **plan);

/* Collective. Accepts NULL. */
SKF_API void skf_plan_destroy(skf_plan *plan);

/* Gives block b the weights[b], or all the weight 1 if that array is NULL, without sorting again. They are
 * not copied, and must stay unchanged while they are the plan's. The plan must have been made without weights
 * and without the option `psf`. Collective. */
SKF_API skf_status skf_plan_set_weights(skf_plan *plan, const void *const *weights);

/* Makes the image of all ranks' samples on rank 0; elsewhere `image` and `psf` may be NULL.
 * values[b] is block b's complex [rows][channels]. Where rank 0 passes a `psf`, that gets the image of a
 * source of flux 1 at the centre pixel. Collective. A plan serves one call at a time. */
SKF_API skf_status skf_plan_image(skf_plan *plan, const void *const *values, void *image, void *psf,
                                  unsigned flags);

/* The adjoint: gives each rank the values of its own samples, from the `model` on rank 0. Samples that are
 * left out become 0, or stay as they are under SKF_ADD and SKF_SUBTRACT. Collective. */
SKF_API skf_status skf_plan_predict(skf_plan *plan, const void *model, void *const *values, unsigned flags);

/* A major cycle: the image of the values less what `model` predicts without weights. The values stay as they
 * are. It is quicker than the two calls above, and has the flags of the first. It holds the model's planes
 * or a copy of the values, which skf_plan_least_memory() does not count. Collective. */
SKF_API skf_status skf_plan_residual(skf_plan *plan, const void *const *values, const void *model,
                                     void *image, unsigned flags);

/* Likewise, the image of that prediction alone: degridding, weighting and gridding. */
SKF_API skf_status skf_plan_hessian(skf_plan *plan, const void *model, void *image, unsigned flags);

/* The calls above for a plan on a GPU, on arrays in that GPU's memory. Nothing crosses the bus, but images
 * between ranks. Values or weights are one array, with the blocks one after another. Weights must stay
 * unchanged, and the array itself is not copied. A call waits for CUDA's legacy default stream; all other
 * work on its arrays must be complete. Its own is when it returns. */
SKF_API skf_status skf_plan_set_device_weights(skf_plan *plan, skf_device_array weights);
SKF_API skf_status skf_plan_device_image(skf_plan *plan, skf_device_array values, skf_device_array image,
                                         unsigned flags);
SKF_API skf_status skf_plan_device_predict(skf_plan *plan, skf_device_array model, skf_device_array values,
                                           unsigned flags);
SKF_API skf_status skf_plan_device_residual(skf_plan *plan, skf_device_array values, skf_device_array model,
                                            skf_device_array image, unsigned flags);
SKF_API skf_status skf_plan_device_hessian(skf_plan *plan, skf_device_array model, skf_device_array image,
                                           unsigned flags);

/* Copies the first `bytes` of an array to the host, after a like wait. Not collective. */
SKF_API skf_status skf_device_array_read(skf_device_array array, void *to, int64_t bytes);

/* The result belongs to the plan. */
SKF_API const skf_plan_info *skf_plan_get_info(const skf_plan *plan);

#endif
