/* What the parts of a scatter share.
 *
 * Ranks form groups that have one memory: a node in the tree, and a single rank in the flat scatter or on a
 * GPU. The group of the root, rank 0, holds the strip and works on it in place. The root sends blocks to the
 * sub-root of each other group, as fast as their results come back. Flat is the tree with groups of one rank
 * and blocks of one tile. */
#ifndef SKF_SOLAR_SCATTER_STATE_H
#define SKF_SOLAR_SCATTER_STATE_H

#include <pthread.h>

#include "runtime/arena.h"
#include "runtime/context.h"
#include "solar/scatter/inside.h"
#include "solar/scatter/queue.h"

/* Tile rows from `first` up to `end`, and the rows of the frames that they cover. */
typedef struct skf_strip {
    int64_t first, end;
    int64_t y, rows;
} skf_strip;

/* Where a block lies in a group that does not hold the strip. */
typedef struct skf_block_buffers {
    float *frames;   /* [frames][tile height][block width] */
    float *results;  /* [tiles][planes][tile pixels] */
    float *stitched; /* [planes][tile height][result width] */
} skf_block_buffers;

struct skf_scatter {
    skf_scatter_options options;
    skf_scatter_info info;
    skf_context *context, *own_context;
    skf_arena arena;

    skf_tile_layout layout;
    int64_t rows_in_strip; /* of tiles, at most */
    float *rise;           /* [layout.x.fade] */

    bool by_node, holds_strip;
    int member, members; /* this rank in its group; member 0 is the root or a sub-root */
    int group, groups;
    int32_t *workers; /* [groups] threads */
    int32_t *slots;   /* [groups] blocks in flight to it: enough for all its threads, and one on the way */

    /* The root and the sub-roots, in the order of their groups: a team of their own, so that their messages
     * meet no others. NULL on other ranks, and where there is one group. */
    skf_team *roots;
    struct skf_channel *channels;
    int channel_count;
    int64_t *tiles_out; /* the root's: [groups] sent, and not yet back */

    void *region; /* the group's memory, which holds what follows */
    skf_tile_queue *queue;
    float *frames;     /* with the strip: [frames][strip.rows][width] */
    float *results;    /* [tiles of the strip][planes][tile pixels]; a stitched block lies at its first */
    bool *is_stitched; /* [blocks of the strip] */
    float *image;      /* [planes][height][width] */
    skf_block_buffers *buffers; /* without the strip: [slots]; the array itself is private */

    skf_gpu *gpu;
    const skf_device_job *device_job;
    struct skf_scatter_gpu *device;

    /* The run at hand. */
    skf_scatter_reader *read;
    skf_scatter_job *job;
    void *job_context;
    skf_strip strip;
    bool holds_frames;
    skf_status *failures; /* [threads] the first of each */
    int64_t *tiles_done;  /* [threads] */
    float *lines;         /* [threads][width] */

    /* The run after it. */
    skf_scatter_sequel sequel; /* zeroed if none is expected */
    int64_t *rows_ahead;       /* [frames] that this rank has read of each */
    int64_t blocks_ahead;      /* the root's: that it has sent */
};

/* messages.c, for the root and the sub-roots. A strip's messages are begun before any thread takes a tile,
 * and the last of these returns when all are over. */
skf_status skf_channels_create(skf_scatter *scatter);
void skf_channels_begin(skf_scatter *scatter);
skf_status skf_channels_serve(skf_scatter *scatter);

/* ahead.c. Reads the sequel on a thread of its own, until it is stopped. Without one the sequel is read
 * later. */
typedef struct skf_read_ahead {
    skf_scatter *scatter;
    pthread_t thread;
    pthread_mutex_t running; /* held until the stop */
    bool has_thread;
} skf_read_ahead;

void skf_read_ahead_start(skf_read_ahead *ahead, skf_scatter *scatter);
void skf_read_ahead_stop(skf_read_ahead *ahead);

/* Where the frames start that a member of the root's group reads. */
int64_t skf_first_frame_of(const skf_scatter *scatter, int member);

/* gpu.c. Device memory for a block, apart from a fixed part, at most; its arrays; and the work on the queue,
 * whose failures go to scatter->failures. */
int64_t skf_scatter_gpu_bytes_per_tile(const skf_scatter *scatter);
skf_status skf_scatter_gpu_create(skf_scatter *scatter);
void skf_scatter_gpu_work(skf_scatter *scatter);

/* strip.c. Runs the job on a tile of which the caller has set the pixels, strides, result and thread. */
void skf_scatter_run_job(skf_scatter *scatter, int64_t row, int64_t column, skf_scatter_tile tile);

/* The work on the queue without a GPU. */
void skf_scatter_cpu_work(skf_scatter *scatter);

/* On the root. Copies a block's frames out of the strip. */
void skf_cut_block(const skf_scatter *scatter, int64_t index, float *frames);

/* On the root, once a block is cut. Returns the place for it when it is stitched. */
float *skf_await_block(skf_scatter *scatter, int64_t index);

/* Blends this rank's share of the strip's results into the image. */
void skf_stitch_strip(skf_scatter *scatter);

/* Tells the observer how far the root's queue has come. */
void skf_scatter_show_progress(skf_scatter *scatter);

#endif
