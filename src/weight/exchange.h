/* Sums an array that is mostly zeros over several ranks, sending only the places that one of them has filled.
 */
#ifndef SKF_WEIGHT_EXCHANGE_H
#define SKF_WEIGHT_EXCHANGE_H

#include <skyfold/reduce.h>

enum {
    SKF_EXCHANGE_BYTES = 9 << 20 /* the most that it and MPI hold meanwhile on a rank */
};

/* Collective over `team`. The ranks of `holders` each get the sum of their `values`; other ranks pass
 * MPI_COMM_NULL. Adds what this rank sent to *bytes_between_nodes. */
skf_status skf_sum_sparse(skf_team *team, MPI_Comm holders, double *values, int64_t count,
                          int64_t *bytes_between_nodes);

#endif
