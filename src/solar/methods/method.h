/* What can be done to the frames of one square tile. */
#ifndef SKF_SOLAR_METHOD_H
#define SKF_SOLAR_METHOD_H

#include <skyfold/reduce.h>

#include "solar/maths/fourier.h"

/* Frames of n x n pixels, not necessarily packed. */
typedef struct skf_tile_view {
    const float *pixels;
    int64_t row_stride, frame_stride;
    int frames; /* in each channel; twins follow the main frames */
} skf_tile_view;

static inline const float *skf_view_row(const skf_tile_view *view, int64_t frame, int64_t row)
{
    return view->pixels + frame * view->frame_stride + row * view->row_stride;
}

static inline skf_tile_view skf_view_twins(const skf_tile_view *view)
{
    return (skf_tile_view){skf_view_row(view, view->frames, 0), view->row_stride, view->frame_stride,
                           view->frames};
}

/* Pixels from `first` up to `end`, along x and y. */
typedef struct skf_tile_part {
    int first[2], end[2];
} skf_tile_part;

typedef struct skf_method_setup {
    int frames;         /* the most in a channel */
    int channels;       /* 2 for diversity, and for speckle with a narrow band */
    int kept;           /* stack: how many of the sharpest */
    double cutoff;      /* D / lambda, cycles per pixel */
    double obscuration; /* fraction of the diameter */
    double defocus;     /* waves, peak to valley */
    int last_mode;      /* Noll */
    int ao_modes;
} skf_method_setup;

/* What one thread needs to run a method. */
typedef struct skf_workspace {
    skf_method_setup setup;
    skf_fourier fourier; /* of a tile */
    skf_arena arena;
    skf_tile_part observed; /* of the tile at hand: what is not the mirrored border */
    void *state;            /* the method's own, from the arena */
} skf_workspace;

typedef struct skf_method {
    const char *name;
    int default_tile;
    double overlap, margin; /* fractions of a tile: shared with the next, and too near the edge to use */
    bool needs_optics;
    bool mirrors_edges; /* the field may be extended by its mirror image, so that no margin is lost */
    skf_status (*prepare)(skf_workspace *workspace);
    /* Then works out what is the same for all tiles; collective unless `team` is NULL. May be NULL itself. */
    skf_status (*start)(skf_workspace *workspace, skf_team *team);
    /* The pixels are finite. Sets `image` [planes][n][n] and the method's `estimates`, NaN where it has none.
     */
    void (*run)(skf_workspace *workspace, const skf_tile_view *tile, float *image, double *estimates);
} skf_method;

/* Speckle gives two planes for each channel: the restored image, and the mean of the aligned frames. */
enum {
    SKF_SPECKLE_PLANES = 2,
    SKF_HALO_STEPS = 4,
    SKF_POINT_STEPS = 32, /* from frequency 0 to the cut-off */
};

enum {
    SKF_SPECKLE_R0,         /* over D */
    SKF_SPECKLE_EFFICIENCY, /* of adaptive optics */
    SKF_SPECKLE_MISFIT, /* the logarithm of the variance of amplitude over that of phase, less the model's */
    SKF_SPECKLE_HALO,   /* -log of what the mean frame keeps of a perfect image, at steps 1, 2, 4 and 8 */
    SKF_SPECKLE_ESTIMATES = SKF_SPECKLE_HALO + SKF_HALO_STEPS,
};

extern const skf_method skf_stack_method; /* no estimates */
extern const skf_method skf_speckle_method;
extern const skf_method skf_diversity_method; /* radians of Noll's modes from 4 to the last */

#endif
