/* The inner loops, as one table per instruction set and precision. They know nothing of MPI or threads.
 * `void *` stands for arrays of the table's precision. kernels/plain.c says what each must compute. */
#ifndef SKF_GRID_KERNELS_H
#define SKF_GRID_KERNELS_H

#include <skyfold/status.h>

#include "grid/run.h"

enum {
    SKF_KEY_BATCH = 512,
    SKF_PANEL = 8,                  /* lines that are transposed together */
    SKF_KERNEL_SCRATCH = 256 << 10, /* bytes */
};

typedef enum skf_way {
    SKF_TO_IMAGE,
    SKF_FROM_IMAGE,
} skf_way;

/* A patch is a tile with the margin that its kernels reach, for a few planes:
 * complex [product][plane][skf_patch_rows()][skf_patch_pitch()]. */
static inline int skf_patch_rows(int support)
{
    return SKF_TILE + support - 1;
}

static inline int skf_patch_pitch(int support)
{
    return SKF_TILE + (support <= 8 ? 8 : 16);
}

/* A slab is [product][layer][SKF_SLAB_ROWS][SKF_SLAB_PITCH] cells, each with a few of its planes. A subgrid
 * of one plane, and its coarse image, are complex [SKF_SUBGRID][SKF_SUBGRID_PITCH], with u or y fastest.
 * Pitches are odd numbers of cache lines in single precision, so that a column is spread over the cache. */
enum {
    SKF_SLAB_CELL = 64, /* bytes */
    SKF_SLAB_ROWS = SKF_SUBGRID + 2,
    SKF_SLAB_PITCH = SKF_SUBGRID + 9,
    SKF_LAYER_BYTES = SKF_SLAB_ROWS * SKF_SLAB_PITCH * SKF_SLAB_CELL,
    SKF_SUBGRID_PITCH = SKF_SUBGRID + SKF_TILE + 8,
    SKF_SUBGRID_CELLS = SKF_SUBGRID * SKF_SUBGRID_PITCH,
};

static inline int skf_planes_in_cell(const skf_geometry *geometry)
{
    return SKF_SLAB_CELL / geometry->cell_bytes;
}

static inline int skf_slab_layers(const skf_geometry *geometry)
{
    return geometry->method.w.support / skf_planes_in_cell(geometry);
}

/* In single precision, gridding needs as much again for sums that it puts aside. */
static inline int64_t skf_slab_bytes(const skf_geometry *geometry, int products)
{
    const int copies = geometry->fov.precision == SKF_PRECISION_SINGLE ? 2 : 1;
    return (int64_t)copies * products * skf_slab_layers(geometry) * SKF_LAYER_BYTES;
}

/* What takes a slab's planes to its middle, and a slab to its tower's, at the pixels of the coarse image.
 * Along an axis on which they are symmetric, only the first half is held. */
typedef struct skf_tower_screens {
    int sides[2];
    void *planes; /* complex [sides[SKF_U]][layer][sides[SKF_V]][plane in a cell] */
    void *slabs;  /* complex [slab][sides[SKF_U]][SKF_SUBGRID], over SKF_SUBGRID^2 */
} skf_tower_screens;

static inline int skf_coarse_pixel(const skf_tower_screens *screens, int axis, int pixel)
{
    return pixel < screens->sides[axis] ? pixel : SKF_SUBGRID - pixel;
}

/* Runs that share their bin and level, and the patch or slab that they meet. */
typedef struct skf_job {
    const skf_geometry *geometry;
    const skf_block *blocks; /* with padded frequencies */
    void *const *values;     /* by block; gridding only reads them */
    const skf_run *runs;
    int64_t run_count;
    int64_t runs_readable; /* at least run_count: those beyond it come next, and may be prefetched */
    int first_tap, planes; /* the patch's planes are these taps of the w kernel */
    int products;          /* gridding: 2 adds the PSF */
    double factor;         /* degridding: 1 or -1 */
    bool weighted;         /* degridding */
    void *patch, *scratch; /* aligned to 64 bytes; the scratch is zeroed before its first use */

    /* With towers, the patch is a slab, which gridding finds and leaves zeroed. */
    const skf_tower_screens *screens;
    int slab;    /* in its tower */
    void *image; /* the tower's coarse one, for each product */

    /* Gridding on a slab adds to the samples of the first so many runs `factor` times what the coarse image
     * `model` predicts, through a slab of its own. Their blocks' values may be NULL for 0. */
    int64_t modelled_runs;
    void *model, *model_slab;
} skf_job;

enum {
    SKF_MOST_RESAMPLED = 64 /* channels that are resampled together */
};

/* The numbers in a row of a resampling matrix. Each element stands twice, and zeros fill the last vector. */
static inline int skf_matrix_pitch(int columns)
{
    return 2 * (int)skf_round_up(columns, 8);
}

/* Some neighbouring channels of some rows, and the kept samples that stand for them. */
typedef struct skf_resampling_job {
    const skf_fov *fov;
    const skf_block *block;
    const uint32_t *rows;
    int64_t row_count, first_channel;
    int channels, kept;
    const void *matrices[2]; /* by skf_way: [channels][kept], and its transpose */
    void *values;            /* the block's */
    bool weighted;           /* of a prediction */
    bool adds_kept;          /* resampling first adds them to the values, which may be NULL for 0 */

    const double *kept_frequencies;
    void *kept_values, *kept_weights; /* [row_count][pitch]; the weights may be NULL for all 1 */
    int64_t pitch;
} skf_resampling_job;

enum {
    SKF_TRACK_ROW = 3 * SKF_MOST_RESAMPLED, /* real parts, imaginary parts and weights */
    SKF_GAIN_ROW = 2 * SKF_MOST_RESAMPLED,  /* the first two of those */
    SKF_CORNERS = 4,
};

/* Some neighbouring channels of one baseline at consecutive times, and the kept rows that stand for them in
 * one facet. A sample's gain is the sum over the hands of share g1 conj(g2), or without hands the first
 * share.
 */
typedef struct skf_track_job {
    int rows, channels, kept;
    void *const *values;        /* [rows], each complex [channels]; NULL for all 1 */
    const void *const *weights; /* likewise, but real, and always there for imaging */
    void *samples;              /* [rows][SKF_TRACK_ROW], finite beyond the channels too */

    const double *frequencies;          /* [SKF_MOST_RESAMPLED] */
    const double *delays, *kept_delays; /* at the facet's centre, in turns per Hz */
    const uint8_t *places;              /* of the kept rows among all */
    const void *matrices[2];            /* as in skf_resampling_job; NULL where each stands only for itself */

    int hands;
    double shares[2];
    const void *gains[2]; /* of each antenna: [epoch_pitch apart][hand][SKF_GAIN_ROW], padded with zeros */
    int64_t epoch_pitch;
    const uint8_t *epochs; /* [rows] */

    void *kept_values; /* complex [kept][pitch] */
    int64_t pitch;
    bool adds; /* to those, rather than setting them */
} skf_track_job;

/* Sums over samples, which are of use only where there are hands. */
typedef struct skf_gain_sums {
    double power;  /* of weight |gain|^2 */
    double weight; /* of those whose gain is not 0 */
} skf_gain_sums;

/* The part of a patch that was written. */
typedef struct skf_reach {
    int first_row, end_row, end_column;
} skf_reach;

static inline void skf_widen_reach(skf_reach *reach, int column, int row, int support)
{
    reach->first_row = (int)skf_min(reach->first_row, row);
    reach->end_row = (int)skf_max(reach->end_row, row + support);
    reach->end_column = (int)skf_max(reach->end_column, column + support);
}

/* Samples in wavelengths, and where their kernels start. */
typedef struct skf_key_batch {
    alignas(64) double u[SKF_KEY_BATCH], v[SKF_KEY_BATCH], w[SKF_KEY_BATCH];
    uint32_t strip[SKF_KEY_BATCH], key[SKF_KEY_BATCH];
} skf_key_batch;

/* What one image line's pixels are multiplied by: all corrections times the phase of the current plane, and
 * the phase from one plane to the next. */
typedef struct skf_screen {
    void *re, *im, *step_re, *step_im;
} skf_screen;

typedef struct skf_kernels {
    const char *simd;

    void (*find_keys)(const skf_geometry *geometry, skf_key_batch *batch, int count);

    /* Adds the job's samples to its patch. */
    skf_reach (*grid)(const skf_job *job);
    /* Adds to the job's values what its patch predicts. */
    void (*degrid)(const skf_job *job);
    /* Adds the samples' coarse image to the job's; adds to their values what that predicts. */
    void (*grid_slab)(const skf_job *job);
    void (*degrid_slab)(const skf_job *job);
    /* From a subgrid to its coarse image with a `sign` of 1, and back with -1. Spoils `from`. */
    void (*transform_subgrid)(void *to, void *from, int sign);

    /* Sets the kept values, or if the job has none, the kept weights. */
    void (*resample)(const skf_resampling_job *job);
    /* The adjoint: adds to the values what lies between the kept ones. */
    void (*interpolate)(const skf_resampling_job *job);

    /* Adds `rows` rows of `columns` cells, a multiple of 8, from a patch to a tile, and zeroes them. */
    void (*flush)(void *tile, void *patch, int pitch, int rows, int columns);
    /* Copies the same from a tile to a patch. */
    void (*fetch)(void *tile, void *patch, int pitch, int rows, int columns);

    /* Copies `count` rows of SKF_TILE cells; pitches are in bytes. stream_rows() writes as to_panel() does.
     */
    void (*copy_rows)(void *to, int64_t to_pitch, const void *from, int64_t from_pitch, int count);
    void (*stream_rows)(void *to, int64_t to_pitch, const void *from, int count);
    /* Copies SKF_PANEL cells of each of rows[SKF_TILE][pitch] to panel[SKF_PANEL][SKF_TILE], and back. The
     * panel is aligned to 64 bytes. What to_panel() writes may bypass the cache until fence(). */
    void (*to_panel)(void *panel, const void *rows, int64_t pitch);
    void (*from_panel)(void *rows, const void *panel, int64_t pitch);
    void (*fence)(void);

    /* Sets pixels `first` to `end` of a line's screen at `plane`. `corrections` holds h_v by pixel. */
    void (*make_screen)(const skf_geometry *geometry, const void *corrections, int64_t line, int plane,
                        const skf_screen *screen, int64_t first, int64_t end);
    /* Sets the `count` pixels after `centre` to those before it. */
    void (*mirror_screen)(const skf_screen *screen, int64_t centre, int64_t count);
    void (*step_screen)(const skf_screen *screen, int64_t count);
    /* pixels += Re{cells screen}, and its adjoint cells = pixels conj(screen). `pixels` and the screen are
     * read from index `first`, `cells` from 0. Where the screen is 0, a model's pixel may be anything. */
    void (*project)(void *pixels, const void *cells, const skf_screen *screen, int64_t first, int64_t count);
    void (*lift)(void *cells, const void *pixels, const skf_screen *screen, int64_t first, int64_t count);

    /* Sets the job's samples to its weighted values and its weights; adds the samples to the values. */
    void (*take_track)(const skf_track_job *job);
    void (*give_track)(const skf_track_job *job);
    /* Makes the kept values from the samples times their conjugate gains. */
    skf_gain_sums (*correct)(const skf_track_job *job);
    /* The adjoint: adds to the samples their gains times what lies between the kept values. */
    void (*corrupt)(const skf_track_job *job);
    /* How often the kept rows miss the fringes exp(2 pi i turns[corner][row]) by more than `error`. */
    int (*count_misfits)(const skf_track_job *job, const double (*turns)[SKF_MOST_RESAMPLED], double error);
} skf_kernels;

#endif
