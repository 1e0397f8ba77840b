/* The pruned 2-D FFT between planes and the image, with the w screens, in pieces that any thread of any rank
 * may take. It knows nothing of who does.
 *
 * The first pass transforms occupied strips along u and keeps only the image's lines. The second transforms
 * each line along v, for several planes in turn, while its screen and its pixels stay in the cache. */
#ifndef SKF_GRID_TRANSFORM_H
#define SKF_GRID_TRANSFORM_H

#include "grid/fft.h"
#include "grid/kernels.h"

typedef struct skf_transform {
    const skf_geometry *geometry;
    const skf_kernels *kernels;
    skf_fft ffts[2][2]; /* [way][axis] */
    void *corrections;  /* h_v by pixel */
    int64_t pitch;      /* bytes between the arrays in a thread's scratch space */
    char *scratch;
} skf_transform;

/* Strips of a plane between the passes: complex [panel][pitch][SKF_PANEL lines][SKF_TILE rows], of which the
 * first `strip_count` places in each panel are theirs. */
typedef struct skf_halfway {
    char *cells;
    const int *strips; /* ascending */
    int strip_count, pitch;
} skf_halfway;

/* Whole panels of an image, and its lines in them. */
typedef struct skf_swath {
    int64_t first_panel, end_panel, first_line, end_line;
} skf_swath;

/* One of `parts` of like size. */
skf_swath skf_swath_of(int64_t lines, int parts, int part);

/* For each occupied strip: of one panel, and of all. */
int64_t skf_panel_bytes(const skf_geometry *geometry);
int64_t skf_halfway_bytes(const skf_geometry *geometry);
int64_t skf_transform_bytes_per_thread(const skf_geometry *geometry);

/* `transform` must be zeroed before, and closed after, also on failure. */
skf_status skf_transform_open(skf_transform *transform, const skf_geometry *geometry,
                              const skf_kernels *kernels, int threads);
void skf_transform_close(skf_transform *transform);

/* The first pass for strip number `index` of a plane. `tiles` has those that are set in `bits`, `pitch` bytes
 * apart. On the way to the image they are left zeroed. */
void skf_transform_strip(const skf_transform *transform, int thread, skf_way way, const skf_halfway *plane,
                         int index, const uint64_t *bits, char *tiles, int64_t pitch);

/* Consecutive planes, and the swath of an image that they add to or come from. Both start at that swath. */
typedef struct skf_plane_group {
    const skf_halfway *planes; /* [count][parts], with rising strips */
    int first_plane, count, parts;
    void *image;
    skf_swath swath;
} skf_plane_group;

/* The second pass has this many pieces: each is a few lines, and their mirror images about the centre. */
int64_t skf_count_line_pieces(const skf_geometry *geometry);

void skf_transform_lines(const skf_transform *transform, int thread, skf_way way,
                         const skf_plane_group *group, int64_t piece);

#endif
