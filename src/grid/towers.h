/* w-towers: most of the w term is applied on small subgrids, so that few whole planes are left to transform.
 *
 * A slab is a subgrid over a thin range of w, held as a few planes that lie side by side in each cell, so
 * that one vector reaches them all. A tower is the slabs of one subgrid that lie nearest to one plane of the
 * grid. A slab's planes are transformed to a coarse image of the whole field, where screens move them to the
 * tower's w and they are summed. The tower's sum is transformed back, and added to the grid:
 *
 *     subgrid of the plane = FFT-( sum_slabs slab_screen sum_planes plane_screen FFT+(plane) )
 *
 * That convolves the cells with the screens' transform, and is exact as long as this stays within the
 * subgrid's margin. A screen matters only inside the field, which is 1 / oversampling of the coarse image.
 * Beyond, it gets the values that keep its transform narrowest: a Fourier extension. */
#ifndef SKF_GRID_TOWERS_H
#define SKF_GRID_TOWERS_H

#include <skyfold/status.h>

#include "grid/kernels.h"
#include "runtime/pool.h"

enum {
    SKF_LEAST_BIN = 40 /* cells of a subgrid that its margins must leave */
};

/* The most by which depth changes across half the field, along one axis, at its steepest slope, over the span
 * of the field's depths. Not finite if towers cannot serve the field. */
double skf_steepest_depth(const skf_fov *fov, int axis);

/* The margin that a method's other fields call for. `steepest` is the above, by axis. */
int skf_tower_margin(const skf_fov *fov, const skf_gridding_method *method, const double steepest[2]);

int64_t skf_tower_screens_bytes(const skf_geometry *geometry);

/* `screens` must be zeroed before, and freed after, also on failure. */
skf_status skf_tower_screens_make(skf_tower_screens *screens, const skf_geometry *geometry, skf_pool *pool);
void skf_tower_screens_free(skf_tower_screens *screens);

#endif
