/* Where samples fall on the grid and its w planes, and how planes map to pixels: w-stacking (Offringa et al.
 * 2014), with a kernel in w too (Ye et al. 2021, Arras et al. 2021).
 *
 * Below the public interface the axes are named by storage: an image is `lines` of contiguous pixels, u is
 * the baseline coordinate that goes with the line's number, and v goes with the pixel in the line. With
 * depth = 1 - n, the image is
 *
 *     sum_k weight_k Re{ value_k exp(2 pi i (u_k x + v_k y + w_k depth)) }.
 *
 * A sample with w < 0 is negated and conjugated, which leaves that unchanged. Its value is then turned by the
 * phase that it has at the middle of the field in x, y and depth, and the grid supplies the rest:
 *
 *     image = h_u h_v h_w sum_p Re{ exp(2 pi i w_p (depth - middle_depth)) FFT+(plane p) }
 *
 * The grid is periodic, with u = v = 0 in cell (0, 0), and is cut into tiles of SKF_TILE cells a side, stored
 * with u fastest. A strip is the tiles that share their v.
 *
 * Away from the phase centre, depth is mostly a slope. That part is added to u and v instead, so below
 * skf_baseline_of() depth means what is left: 1 - n - slope_u x - slope_v y.
 *
 * With w-towers (towers.h) the planes lie far apart, and each sample reaches only the nearest. */
#ifndef SKF_GRID_GEOMETRY_H
#define SKF_GRID_GEOMETRY_H

#include <math.h>
#include <stdalign.h>
#include <stdbool.h>

#include <skyfold/block.h>

#include "grid/design.h"
#include "runtime/arrays.h"
#include "runtime/numbers.h"

enum {
    SKF_U,
    SKF_V,
    SKF_W,
    SKF_TILE = 16,
    SKF_TILE_CELLS = SKF_TILE * SKF_TILE,
    SKF_SUBGRID = 128,    /* cells a side, with the margins */
    SKF_MAX_PRODUCTS = 2, /* the image, and the PSF that shares its geometry */
};
_Static_assert(SKF_MAX_SUPPORT - 1 <= SKF_TILE, "a kernel may reach into the next tile only");

/* The piece of sky to image. Arrays go by SKF_U, SKF_V and SKF_W. */
typedef struct skf_fov {
    int64_t pixels[2];
    double scale[2], centre[2]; /* direction cosines */
    int column[3];              /* of a block's uvw */
    double sign[3];
    bool flat; /* depth is 0 everywhere */
    bool divide_by_n;
    skf_precision precision;
    double slope[2]; /* set by skf_recentre() */
} skf_fov;

/* What all ranks' samples span, in wavelengths. */
typedef struct skf_coverage {
    double least_w, most_w, most_v; /* of absolute values */
    int64_t samples;                /* to be gridded */
    double slabs, ranks_slabs;      /* that are occupied, if of a typical size: by any rank, and by each */
    int ranks;
} skf_coverage;

/* The kernels, the size of the grid and, for w-towers, their shape. */
typedef struct skf_gridding_method {
    skf_design uv, w; /* the second is a slab's if there are towers */
    int cells[2];
    int height;         /* of a tower, in slabs; 0 for w-stacking */
    int margin;         /* cells on each side of a subgrid, into which its screens spread the kernels */
    double tower_error; /* what those screens may add */
} skf_gridding_method;

/* A kernel's polynomials in the working precision, padded with zeros so that vectors can load them. */
typedef struct skf_tap_table {
    union {
        alignas(64) float in_float[SKF_MAX_TAP_TERMS][2 * SKF_MAX_SUPPORT];
        double in_double[SKF_MAX_TAP_TERMS][2 * SKF_MAX_SUPPORT];
    };
    int terms, width;
} skf_tap_table;

typedef struct skf_geometry {
    skf_tap_table taps[3]; /* each tap of u, or of a slab, stands twice: for a real and an imaginary part */
    skf_fov fov;
    skf_gridding_method method;
    skf_gridding_kernel uv;
    skf_gridding_kernel of_level, w; /* a sample's, and that of the planes, which with towers does nothing */
    int cells[2], tiles[2];
    int planes;

    /* Samples are sorted into bins of uv and levels of w: tiles and first planes, or subgrids and slabs. */
    int bin, bins[2]; /* cells a side, and how many there are */
    int levels_per_plane;
    double least_w, levels_per_w; /* a sample's level is floor((w - least_w) levels_per_w) */

    double first_w, w_step; /* w_p = first_w + p w_step */
    double middle_depth, centre_depth;
    int cell_bytes; /* of one complex number */
} skf_geometry;

static inline int64_t skf_image_bytes(const skf_fov *fov)
{
    return fov->pixels[SKF_U] * fov->pixels[SKF_V] * skf_real_bytes(fov->precision);
}

/* 1 - n, without cancellation, at a squared distance r2 < 1 from the phase centre. */
static inline double skf_depth(double r2)
{
    return r2 / (1 + sqrt(1 - r2));
}

/* The direction cosine of a pixel, or of a line. */
static inline double skf_direction(const skf_fov *fov, int axis, int64_t pixel)
{
    const int64_t from_centre = pixel - fov->pixels[axis] / 2;
    return fov->centre[axis] + (double)from_centre * fov->scale[axis];
}

static inline double skf_depth_at(const skf_fov *fov, double x, double y)
{
    return skf_depth(fmin(x * x + y * y, 1)) - fov->slope[SKF_U] * x - fov->slope[SKF_V] * y;
}

/* From the centre to the farthest pixel. */
static inline double skf_half_width(const skf_fov *fov, int axis)
{
    const int64_t pixels = fov->pixels[axis] / 2;
    return (double)pixels * fov->scale[axis];
}

/* The squared distance from the phase centre of the farthest corner. */
double skf_fov_reach(const skf_fov *fov);

/* Sets the slopes to those of 1 - n at the centre pixel, unless the field reaches the horizon. */
void skf_recentre(skf_fov *fov);

/* The least and the most depth of the pixels above the horizon. */
void skf_fov_depths(const skf_fov *fov, double *least, double *most);

/* The cells a side in which a kernel may start: a tile, or what a subgrid's margins leave. */
static inline int skf_bin_of_method(const skf_gridding_method *method)
{
    return method->height ? SKF_SUBGRID - 2 * method->margin - method->uv.support + 1 : SKF_TILE;
}

/* How many planes a method needs if the field's depths span `depths`; it may be more than an int holds. */
double skf_count_planes(double depths, const skf_coverage *coverage, const skf_gridding_method *method);

/* The method's cells are multiples of SKF_TILE, and at least the pixels times its oversampling. */
void skf_geometry_init(skf_geometry *geometry, const skf_fov *fov, const skf_coverage *coverage,
                       const skf_gridding_method *method);

static inline bool skf_has_towers(const skf_geometry *geometry)
{
    return geometry->method.height > 0;
}

static inline uint32_t skf_count_levels(const skf_geometry *geometry)
{
    return (uint32_t)(geometry->planes * geometry->levels_per_plane);
}

/* The tiles along one axis that a bin's samples reach. They wrap round the grid. */
typedef struct skf_tile_span {
    int first, count;
    int offset; /* of the subgrid in the first, in cells */
} skf_tile_span;

static inline skf_tile_span skf_tiles_of_bin(const skf_geometry *geometry, int axis, int bin)
{
    if (!skf_has_towers(geometry))
        return (skf_tile_span){bin, .count = 2};
    const int cell = bin * geometry->bin - geometry->method.margin + geometry->cells[axis];
    return (skf_tile_span){cell / SKF_TILE, SKF_SUBGRID / SKF_TILE + (cell % SKF_TILE > 0), cell % SKF_TILE};
}

/* h_u at a line, or h_v at a pixel. */
double skf_pixel_correction(const skf_geometry *geometry, int axis, int64_t pixel);

/* A row's baseline in wavelengths per Hz, folded to w >= 0. */
typedef struct skf_baseline {
    double u, v, w;
    double fold; /* -1 if the row's values must be conjugated, else 1 */
} skf_baseline;

static inline skf_baseline skf_baseline_of(const skf_fov *fov, const skf_block *block, int64_t row)
{
    const double *uvw = block->uvw + 3 * row, w = fov->flat ? 0 : fov->sign[SKF_W] * uvw[2];
    const double fold = copysign(1, w), per_hz = fold * (1 / SKF_LIGHT_SPEED);
    const double more_u = fov->slope[SKF_U] * w, more_v = fov->slope[SKF_V] * w; /* not to be fused */
    return (skf_baseline){(fov->sign[SKF_U] * uvw[fov->column[SKF_U]] + more_u) * per_hz,
                          (fov->sign[SKF_V] * uvw[fov->column[SKF_V]] + more_v) * per_hz, w * per_hz, fold};
}

/* The turns per Hz of a row's fringe at the centre pixel, before it is folded. */
static inline double skf_centre_delay(const skf_fov *fov, const skf_block *block, int64_t row)
{
    const double x = fov->centre[SKF_U], y = fov->centre[SKF_V];
    if (x == 0 && y == 0)
        return 0;
    const skf_baseline b = skf_baseline_of(fov, block, row);
    return b.fold * (b.u * x + b.v * y + b.w * skf_depth_at(fov, x, y));
}

/* The first cell or plane of a kernel, and the z of its polynomials. Sorting and gridding must get the same
 * bits from the two functions below, so they are compiled without fused multiply-adds. */
typedef struct skf_place {
    int first;
    double z;
} skf_place;

static inline skf_place skf_place_on_axis(const skf_geometry *geometry, int axis, double wavelengths)
{
    const int cells = geometry->cells[axis];
    const double turns = wavelengths * geometry->fov.scale[axis];
    const double position = (turns - rint(turns)) * cells + (cells + 1 - 0.5 * geometry->uv.design.support);
    const int first = (int)position;
    return (skf_place){first < cells ? first : first - cells, 2 * (position - first) - 1};
}

/* A division that compilers make vector code of. It is exact for the 2^20 cells that a grid may have. */
static inline int skf_bin_of(const skf_geometry *geometry, int cell)
{
    return (int)(((float)cell + 0.5F) * (1 / (float)geometry->bin));
}

static inline skf_place skf_place_in_levels(const skf_geometry *geometry, double wavelengths)
{
    const double position = (wavelengths - geometry->least_w) * geometry->levels_per_w;
    const int first = (int)position;
    return (skf_place){first, 2 * (position - first) - 1};
}

static inline int skf_first_plane(const skf_geometry *geometry, double wavelengths)
{
    return skf_place_in_levels(geometry, wavelengths).first / geometry->levels_per_plane;
}

#endif
