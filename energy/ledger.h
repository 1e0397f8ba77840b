/* One measurement: its sensors, its regions, and the first failure. Knows no thread and no clock. */
#ifndef SKF_ENERGY_LEDGER_H
#define SKF_ENERGY_LEDGER_H

#include "meter.h"
#include "regions.h"

typedef struct skf_ledger {
    skf_meters meters;
    skf_regions regions;
    skf_energy_options options;
    skf_status failure;
    skf_energy_domain domains[SKF_ENERGY_MAX_DOMAINS];
    int domain_count; /* 0 until there are results */
} skf_ledger;

/* Opens the meters. `ledger` must be zeroed but for its options, and closed even on failure. */
skf_status skf_ledger_open(skf_ledger *ledger);
void skf_ledger_close(skf_ledger *ledger);

/* Books the outcome of reading sensor `index`, `now` seconds after the start. */
void skf_ledger_book(skf_ledger *ledger, int index, const skf_status *outcome, uint64_t raw, double now);

/* By how many seconds the readings so far may miss an edge of a region at `now`. */
double skf_ledger_blur(const skf_ledger *ledger, double now);

/* Closes all regions and works out the results. */
skf_status skf_ledger_finish(skf_ledger *ledger, double now);

#endif
