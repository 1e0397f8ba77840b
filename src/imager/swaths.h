/* An image that is too large for a node: each node's first rank holds a swath of its rows. */
#ifndef SKF_IMAGER_SWATHS_H
#define SKF_IMAGER_SWATHS_H

#include "imager/header.h"

/* This rank's rows of one image. */
typedef struct skf_rows {
    skf_team *holders; /* of the other rows; NULL if it has all */
    skf_raster raster;
    int64_t first, of; /* rows */
} skf_rows;

skf_rows skf_rows_of(const skf_context *context, const skf_plan_options *geometry, const void *pixels);

/* The rest are collective among the holders. */

static inline skf_status skf_agree_among(const skf_rows *rows, skf_status status)
{
    return rows->holders ? skf_team_agree(rows->holders, status) : status;
}

/* Fails unless all can write to a file that the first makes for `path`. The rows have no pixels. */
skf_status skf_check_common_folder(const skf_rows *rows, const char *path);

/* Each writes its rows into the first one's `output`, which has its header. All hold endings back until it is
 * closed. */
skf_status skf_write_rows(const skf_rows *rows, const sigset_t *earlier_mask, skf_output *output);

/* Gives each the middle of the image, up to `side` pixels, for it to free with skf_free(). */
skf_status skf_gather_middle(const skf_rows *rows, int64_t side, skf_raster *middle);

typedef struct skf_image_figures {
    double peak, squares; /* the pixel farthest from 0, and the sum over all */
    int64_t peak_pixel;
} skf_image_figures;

skf_status skf_measure_image(const skf_rows *rows, skf_image_figures *figures);

#endif
