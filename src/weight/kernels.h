/* The inner loops of weighting. kernels.c is plain C, built for each instruction set and precision.
 * They work on a strip of a block's consecutive samples, short enough to stay in the first cache. */
#ifndef SKF_WEIGHT_KERNELS_H
#define SKF_WEIGHT_KERNELS_H

#include <skyfold/block.h>
#include <skyfold/status.h>

#include "weight/limits.h"

enum {
    SKF_STRIP = 512
};

/* The uv plane, folded to v >= 0, with u = 0 in the middle of a row. */
typedef struct skf_uv_cells {
    int64_t width, height;
    double per_u, per_v;   /* cells per wavelength */
    double *densities;     /* [height][width], unless they are packed */
    struct skf_cell_word { /* 64 cells of a packed grid, which holds a 0 and then the filled ones */
        uint64_t filled;
        int64_t first; /* the place of the first that is */
    } * words;         /* NULL if it is not packed */
} skf_uv_cells;

/* Its place among the densities. In a packed grid, a cell that is not filled has that of the 0. */
static inline int64_t skf_place_of_cell(const skf_uv_cells *grid, int64_t row, int64_t column)
{
    const uint64_t cell = row * grid->width + column, bit = UINT64_C(1) << cell % 64;
    if (!grid->words)
        return (int64_t)cell;
    const struct skf_cell_word *word = &grid->words[cell / 64];
    return word->filled & bit ? word->first + __builtin_popcountll(word->filled & (bit - 1)) : 0;
}

/* A weight is divided by offset + slope W, with W the density in its cell, and then tapered. */
typedef struct skf_weight_rule {
    const skf_uv_cells *cells; /* NULL for natural weights */
    double offset, slope;
    double taper; /* the FWHM of a Gaussian on the sky, radians; 0 for none */
    double inner_taper,
        outer_taper; /* the widths of Tukey tapers within the limits, wavelengths; 0 for none */
    const skf_uv_limits *limits;
} skf_weight_rule;

/* Consecutive samples in one cell, and their summed weight. */
typedef struct skf_cell_runs {
    uint64_t cells[SKF_STRIP]; /* the row, above 32 bits of the column */
    double sums[SKF_STRIP];
} skf_cell_runs;

/* Of the samples that keep any weight. */
typedef struct skf_weight_sums {
    double imaging, data; /* after the rule, and before it */
} skf_weight_sums;

/* A strip starts at sample `first`, and has SKF_STRIP samples or all that are left. */
typedef struct skf_weight_kernels {
    /* Returns how many runs there are. */
    int (*find_runs)(const skf_uv_cells *cells, const skf_block *block, int64_t first, skf_cell_runs *runs);
    /* Changes `weights`, which are the block's, and adds the strip's to `sums`. */
    void (*weigh)(const skf_weight_rule *rule, const skf_block *block, int64_t first, void *weights,
                  skf_weight_sums *sums);
} skf_weight_kernels;

/* Those of the instruction set that a plan would use. */
skf_status skf_pick_weight_kernels(skf_precision precision, const skf_weight_kernels **kernels);

#endif
