/* The one distributed driver: it shares out the planes, and takes a back end and a reducer through them.
 * All its functions are collective, and return the same status on every rank. */
#ifndef SKF_PLAN_DRIVER_H
#define SKF_PLAN_DRIVER_H

#include "plan/state.h"

/* Takes the GPU of the problem, if it has one, and as much of the budget as is useful for `products` at a
 * time. Close it also on failure; closing zeros does nothing. */
skf_status skf_driver_open(skf_driver *driver, skf_problem *problem, skf_reduce_mode mode, int products);
void skf_driver_close(skf_driver *driver);

/* Whether a major cycle can keep the model's tiles, so that a sample is degridded and gridded in one visit.
 * That takes w-towers and planes that do not travel, and pays where the tiles take less than the `samples` of
 * this rank would. */
skf_status skf_driver_hold_model(skf_driver *driver, int64_t samples, const skf_tiles **model);

/* In both, `pass` has the values, and what it says of a model. */

/* Adds to rank 0's images[0] and, with 2 products if the back end makes as many, the PSF to its images[1]. */
skf_status skf_driver_image(skf_driver *driver, skf_pass pass, void *const *images, int products);

/* Adds to the values what rank 0's `model` predicts. */
skf_status skf_driver_predict(skf_driver *driver, skf_pass pass, const void *model);

#endif
