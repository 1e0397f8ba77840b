/* Reads extents into the arrays of an skf_block, as often as asked and from several threads at once. */
#ifndef SKF_IO_VIS_READER_H
#define SKF_IO_VIS_READER_H

#include <skyfold/block.h>

#include "io/vis/input.h"

typedef struct skf_reader skf_reader;

/* In place of the number of a row that a writer is to leave alone. A reading of positions alone gives it to
 * autocorrelations if the selection counts as WSClean does. */
enum {
    SKF_NO_ROW = -1
};

/* The caller's arrays for one extent. Any may be NULL, and what only that one needs is then not read: without
 * `values` the data column is not touched (so values that are not finite go unseen), and with a `pol_count`
 * of 0 neither are flags and weights. Every element is written. */
typedef struct skf_samples {
    skf_precision precision;
    int pol_count;
    skf_pol pols[SKF_MAX_POLS];
    double *uvw;                     /* [rows][3], metres; 0 in a row where one of them is not finite */
    int64_t *row_numbers;            /* [rows], in the file */
    int32_t *steps;                  /* [rows], indices of the input's `times` */
    void *values[SKF_MAX_POLS];      /* complex [rows][channels]; 0 where left out */
    void *weights[SKF_MAX_POLS];     /* [rows][channels]; 0 where left out, as autocorrelations are */
    int64_t first_channel, channels; /* the arrays hold only these of the band's; all if `channels` is 0 */
    skf_sample_counts counts[SKF_MAX_POLS]; /* set by the read */
    int32_t *antennas;                      /* [rows][2], indices of the input's `antenna_names` */
} skf_samples;

/* Opens nothing yet: a file is opened by the first read of it, and closed when all threads have moved on. */
skf_status skf_reader_create(const skf_inputs *inputs, int threads, skf_reader **reader);

/* Accepts NULL. */
void skf_reader_destroy(skf_reader *reader);

/* Reads inputs->extents[extent]. Calls with different `thread`, below `threads`, may run at once, and mostly
 * do not wait for each other: call it from skf_pool_for(), and go on with the samples while they are in
 * cache. It is fastest when extents are taken in rising order. */
skf_status skf_reader_read(skf_reader *reader, int64_t extent, int thread, skf_samples *samples);

#endif
