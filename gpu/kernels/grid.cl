/* Sorting, resampling, gridding and degridding. */
#include "gpu/kernels/dialect.h"
#include "gpu/kernels/grid.h"

#include "gpu/kernels/grid/ring.inc"
#include "gpu/kernels/grid/samples.inc"

#include "gpu/kernels/grid/pixels.inc"
#include "gpu/kernels/grid/resample.inc"
#include "gpu/kernels/grid/sort.inc"
#include "gpu/kernels/grid/towers.inc"
#include "gpu/kernels/grid/window.inc"
