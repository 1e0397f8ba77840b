/* What passes between the likwid meter and its helper process, over a socket that keeps messages whole.
 * The helper sends one byte, and a greeting. Then it answers each index of a domain (an int32_t) with its
 * count (an int64_t, negative on failure), until the socket closes. */
#ifndef SKF_ENERGY_LIKWID_PROTOCOL_H
#define SKF_ENERGY_LIKWID_PROTOCOL_H

#include "sensor.h"

#define SKF_LIKWID_SOCKET 3 /* the helper's file descriptor */

typedef struct skf_likwid_greeting {
    skf_status status;
    int32_t count;
    struct skf_likwid_domain {
        int32_t kind, socket;
        double joules; /* a count */
    } domains[SKF_ENERGY_MAX_DOMAINS];
} skf_likwid_greeting;

#endif
