/* Gridding and degridding. */
#include "gpu/kernels/dialect.h"
#include "gpu/kernels/grid.h"

#include "gpu/kernels/grid/ring.inc"

#include "gpu/kernels/grid/pixels.inc"
#include "gpu/kernels/grid/samples.inc"
