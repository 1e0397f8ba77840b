/* One extent's samples in memory, arranged so that those of each output interval and channel are a block:
 * rows are sorted by interval, and each output channel has an array [rows][its channels] of its own. */
#ifndef SKF_IMAGER_CHUNK_H
#define SKF_IMAGER_CHUNK_H

#include "imager/observation.h"
#include "io/vis/writer.h"

/* A band's channels, sorted by output channel. */
typedef struct skf_channel_order {
    int64_t count, widest; /* in all, and in any one output channel */
    int64_t *keys;         /* each one's output channel, above 32 bits of its index in the band */
    double *frequencies;   /* in that order */
} skf_channel_order;

skf_status skf_channel_order_create(const skf_band *band, const skf_axis *channels, skf_channel_order *order);
void skf_channel_order_free(skf_channel_order *order);

/* The place in the order at which an output channel starts. */
int64_t skf_channel_order_start(const skf_channel_order *order, int channel);

/* What the samples are held for. */
typedef enum skf_use {
    SKF_TO_IMAGE_ONCE,  /* values and weights */
    SKF_TO_IMAGE_OFTEN, /* those, and room for the residual values of one part and polarisation */
    SKF_TO_PREDICT,     /* positions, and room for values */
} skf_use;

/* What became of samples. */
typedef struct skf_tally {
    int64_t read, autocorrelations, flagged, non_finite, outside_limits, outside_grid;
    double farthest; /* the largest |u| or |v| outside the grid, in wavelengths */
} skf_tally;

void skf_tally_add(skf_tally *sum, const skf_tally *term);

typedef struct skf_chunk {
    /* Its outline. */
    const skf_observation *observation;
    skf_use use;
    int64_t extent, rows;
    const skf_channel_order *order;
    int64_t first, end; /* the places in that order that it holds */
    int first_interval, end_interval;

    int64_t channels_read; /* from the file, to fill it */
    double *uvw;
    int64_t *keys; /* if it has several intervals: each row's, above 32 bits of its row in the extent */
    int64_t *row_numbers; /* in the extent's order */
    int32_t *steps;       /* likewise, for tracks, or to write a band that has changed its frame */
    int32_t *antennas;    /* likewise, two for each row, for tracks */
    void *values[SKF_MAX_POLS], *weights[SKF_MAX_POLS], *residuals;
} skf_chunk;

/* Gives the bytes of the arrays of an outline, and puts them in `memory`, if that is not NULL. */
int64_t skf_chunk_lay_out(skf_chunk *chunk, char *memory);

/* The bytes of scratch space that reading or writing it takes. */
int64_t skf_chunk_scratch_bytes(const skf_chunk *chunk);

/* Reads its samples, brought to the observation's phase centre and within `limits`, and counts all of the
 * extent's, unless `tally` has them already: only then can it skip the channels that it does not hold. An
 * outline without arrays is only counted, and the values are then not read. */
skf_status skf_chunk_read(skf_chunk *chunk, skf_reader *reader, int thread, char *scratch,
                          const skf_uv_limits *limits, skf_tally *tally);

/* Writes its values, at the input's own phase centre. It must hold all output channels. */
skf_status skf_chunk_write(const skf_chunk *chunk, skf_writer *writer, char *scratch);

typedef struct skf_row_tag {
    int32_t step, antennas[2];
} skf_row_tag;

/* Of the row at `place` in a chunk that is held for tracks. */
static inline skf_row_tag skf_chunk_tag(const skf_chunk *chunk, int64_t place)
{
    const int64_t row = chunk->keys ? chunk->keys[place] & UINT32_MAX : place;
    return (skf_row_tag){chunk->steps[row], {chunk->antennas[2 * row], chunk->antennas[2 * row + 1]}};
}

/* The samples of one part and polarisation, or false if it has none. */
bool skf_chunk_find(const skf_chunk *chunk, skf_part part, int pol, skf_block *block, void **values,
                    void **weights);

#endif
