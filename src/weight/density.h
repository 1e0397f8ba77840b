/* The summed weight in each cell of the uv plane, over all ranks, from which uniform and Briggs weights come.
 *
 * The ranks of a node count into one grid in shared memory, or into one each if that is too small.
 * For an image that no node can hold, the grid is packed: it has only the cells in which any rank has
 * samples. */
#ifndef SKF_WEIGHT_DENSITY_H
#define SKF_WEIGHT_DENSITY_H

#include "runtime/group.h"
#include "weight/kernels.h"

typedef struct skf_density skf_density;

/* The bytes that it holds on this node for an image of these pixels, if the ranks can share the grid. A
 * packed one needs more for its cells. */
int64_t skf_density_least_bytes(const skf_context *context, int64_t pixels_x, int64_t pixels_y,
                                bool is_packed);

/* Makes an empty grid for pixels of `scale_x` by `scale_y` radians. `room` is the bytes that this node can
 * spare. Collective, as are all below unless they say otherwise. It takes its memory from the budget. */
skf_status skf_density_create(skf_context *context, int64_t pixels_x, int64_t pixels_y, double scale_x,
                              double scale_y, bool is_packed, int64_t room, skf_density **density);

/* Accepts NULL. */
void skf_density_destroy(skf_density *density);

/* Counting is clear, add any number of times, finish. Samples must lie on the grid or have no weight.
 * A packed grid takes them all twice: to find its cells, and after skf_density_pack() to count. */
void skf_density_clear(skf_density *density);
skf_status skf_density_pack(skf_density *density);
void skf_density_add(skf_density *density, const skf_weight_kernels *kernels, const skf_block *blocks,
                     int64_t count);

skf_status skf_density_finish(skf_density *density);

/* sum W^2 / sum W over the cells: the density that an average sample sees. 0 if there is no weight. */
skf_status skf_density_mean(skf_density *density, double *mean);

/* They belong to the density, as does the group of ranks that share them. Not collective. */
const skf_uv_cells *skf_density_cells(const skf_density *density);
skf_group *skf_density_group(skf_density *density);

#endif
