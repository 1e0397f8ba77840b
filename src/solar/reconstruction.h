/* What the steps of one reconstruction share. */
#ifndef SKF_SOLAR_RECONSTRUCTION_H
#define SKF_SOLAR_RECONSTRUCTION_H

#include "solar/frames/burst.h"
#include "solar/methods/mend.h"
#include "solar/methods/stack_device.h"
#include "solar/optics/parameters.h"

typedef struct skf_tile_worker {
    skf_bench bench;
    skf_mender mender;
} skf_tile_worker;

typedef struct skf_reconstruction {
    skf_team *team;
    skf_solar_options options;
    skf_arena arena;
    skf_burst burst;
    skf_optics optics;

    const skf_method *method;
    skf_method_setup setup;
    int tile, border; /* pixels; tiles cover the image and a mirrored border */

    skf_scatter *scatter;
    skf_device_stack device_stack;
    skf_tile_worker *workers; /* [threads] */
    int finding_count;
    double *findings; /* [tiles][finding_count] */
    skf_solar_summary *summary;
} skf_reconstruction;

/* tiles.c. Collective. Runs the method on every tile, and gives all ranks the findings. */
skf_status skf_reconstruct_tiles(skf_reconstruction *self);
void skf_reconstruction_close_tiles(skf_reconstruction *self);

/* summary.c. Sets self->summary. */
skf_status skf_reconstruction_summarise(skf_reconstruction *self);

/* product.c. On rank 0. Writes the image with the input's header, and the preview. */
skf_status skf_reconstruction_write(skf_reconstruction *self);

#endif
