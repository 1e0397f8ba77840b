/* The gains of each input, and their values as the kernels take them. Nothing here is collective. */
#ifndef SKF_IMAGER_FACETS_SOLUTIONS_H
#define SKF_IMAGER_FACETS_SOLUTIONS_H

#include "grid/kernels.h"
#include "imager/facets/outlines.h"
#include "imager/observation.h"
#include "io/gains/gains.h"

enum {
    SKF_FACET_BATCH = 8 /* facets that share one pass over the samples */
};

typedef struct skf_solutions {
    const skf_observation *observation;
    int count; /* of the sources; 0 if there are none */
    skf_gains **sources;
    struct skf_input_gains {
        skf_gains *source;
        int *antennas; /* the source's number for each of the input's, or -1 */
    } * inputs;
    int64_t bytes; /* the most that the sources and the table take */

    /* The latest table: [facet][antenna][epoch][hand][SKF_GAIN_ROW]. */
    void *table;
    int input, first_hand, hands, epoch_count;
    const int *facets;
    uint8_t epochs[SKF_GAIN_WINDOW], starts[SKF_GAIN_WINDOW]; /* by step, and the first step of each */
} skf_solutions;

/* Opens those of the options for the outlines' directions, and checks them against the inputs and
 * polarisations. It gives the observation a twin polarisation if it needs one. Close them also on failure,
 * before the arena; closing zeros does nothing. */
skf_status skf_solutions_open(skf_solutions *solutions, skf_arena *arena, skf_observation *observation,
                              const skf_outlines *outlines);
void skf_solutions_close(skf_solutions *solutions);

/* Fails unless an input's antenna has gains. */
skf_status skf_check_antenna(const skf_solutions *solutions, int input, int antenna);

/* Makes the table, for up to SKF_FACET_BATCH facets. */
skf_status skf_tabulate_gains(skf_solutions *solutions, int input, const skf_gain_window *window, skf_pol pol,
                              const int *facets, int count);

/* Gives a job the gains of the table's facet at `index`, for a baseline from a step of the window on. Term 0
 * has the mean of the hands, and the twin's term 1 half their difference. */
void skf_give_gains(const skf_solutions *solutions, int index, const uint16_t antennas[2], int step, int term,
                    skf_track_job *job);

#endif
