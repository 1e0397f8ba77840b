/* The frames of all the input files as one sequence, with what calibrates them.
 *
 * Each frame may have a twin that was exposed with it: a defocused frame, or one of a narrow band. */
#ifndef SKF_SOLAR_RECORDING_H
#define SKF_SOLAR_RECORDING_H

#include "runtime/arena.h"
#include "runtime/context.h"
#include "solar/frames/file.h"

enum {
    SKF_ROWS_AT_ONCE = 64,
    SKF_POINTING_KEYS = 4
};

extern const char *const skf_pointing_keys[SKF_POINTING_KEYS];

typedef struct skf_recorded_file {
    skf_frame_file facts;
    int64_t first;                      /* the number of its first frame, among those of its channel */
    double pointing[SKF_POINTING_KEYS]; /* NaN where the header has none */
} skf_recorded_file;

/* The main frames, or their twins. */
typedef struct skf_camera_channel {
    const char *const *paths;
    int file_count;
    skf_recorded_file *files;
    skf_cards header;        /* of the first file; on rank 0 only */
    float *dark, *flat_gain; /* [height][width], or NULL */
} skf_camera_channel;

typedef struct skf_frame_reader {
    skf_frame_cursor cursors[2]; /* by channel */
    float *rows;                 /* [SKF_ROWS_AT_ONCE][width] */
} skf_frame_reader;

typedef struct skf_recording {
    skf_context *context;
    const skf_solar_options *options;
    skf_arena arena;
    int64_t reserved;              /* of the context's memory */
    int64_t width, height, frames; /* the last in each channel */
    int channel_count;
    skf_camera_channel channels[2];
    bool has_narrow_band;
    unsigned remarks; /* that have been made of some file, and are not made again */

    int reader_count; /* one for each thread, and in a series one more to read ahead */
    skf_frame_reader *readers;
} skf_recording;

/* Collective. Reads the headers. Whatever the result, the caller closes the recording. */
skf_status skf_recording_open(skf_recording *recording, skf_context *context,
                              const skf_solar_options *options);
void skf_recording_close(skf_recording *recording);

/* On rank 0. Describes a file that must match the first: it is read in that one's row order. */
skf_status skf_recording_describe(skf_recording *recording, const char *path, skf_frame_file *file,
                                  skf_cards *cards);

/* The file of a channel that holds a frame. */
int skf_recording_file(const skf_recording *recording, int channel, int64_t frame);

/* Up to SKF_ROWS_AT_ONCE rows as the file has them, into a reader's rows. */
skf_status skf_recording_read(skf_recording *recording, int channel, int64_t frame, int64_t first_row,
                              int64_t rows, int reader);

/* As skf_frame_file_foresee() and skf_frame_file_time(). The second takes reader 0. */
void skf_recording_foresee(const skf_recording *recording, int64_t frame);
double skf_recording_time(skf_recording *recording, int64_t frame);

/* Warns, from rank 0. */
#define skf_recording_warn(recording, ...)                                                                   \
    ((recording)->context->layout->rank == 0 ? skf_warn_of((recording)->context, __VA_ARGS__) : (void)0)

#endif
