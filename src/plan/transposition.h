/* The FFT of planes whose strips have different owners. Each group transforms its strips, and then its swath
 * of the image's lines; the transposition in between crosses the network. */
#ifndef SKF_PLAN_TRANSPOSITION_H
#define SKF_PLAN_TRANSPOSITION_H

#include "plan/state.h"

/* Sets work[plane][strip] to its bytes: between the FFT's passes, and in tiles sent and received. */
void skf_weigh_strips(const skf_problem *problem, double *work);

/* The space that the group needs for any round. If `load` is not NULL, adds to it what the group sends in
 * all, as skf_reducer_needs has it. */
int64_t skf_count_transposition(const skf_problem *problem, const skf_schedule *schedule, int64_t *load);

/* As a back end's transform(), for one round. Collective in the team. */
skf_status skf_transform_across(skf_driver *driver, const skf_pass *pass, int round, const skf_tiles *owned);

#endif
