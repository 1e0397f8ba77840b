/* An output file in the making. It has no name until it is whole, so even SIGKILL leaves nothing behind.
 * Where a file system cannot do that, as NFS cannot, it has a hidden name, and the signals that end a
 * program wait until it is closed. */
#ifndef SKF_IO_FITS_OUTPUT_H
#define SKF_IO_FITS_OUTPUT_H

#include <limits.h>
#include <signal.h>

#include <skyfold/output.h>

typedef struct skf_output {
    int descriptor; /* may be written to directly */
    const char *path;
    char target[PATH_MAX];    /* `path` with links followed; empty for a device or a pipe */
    char temporary[PATH_MAX]; /* empty while the file has no name */
    sigset_t earlier_mask;
    bool is_joined;
} skf_output;

/* Blocks the signals that end a program, in this thread. */
void skf_hold_endings(sigset_t *earlier_mask);

/* `path` is not copied. On success, the same thread must call skf_output_close(), on the latest file first.
 */
skf_status skf_output_open(const char *path, skf_output *output);

/* Any thread may call this. */
skf_status skf_output_append(skf_output *output, const void *data, size_t bytes);

/* For a file that is long in the making, the first of any that are open: fails if it is keeping a signal
 * waiting. */
skf_status skf_output_heed_signals(const skf_output *output);

/* Puts the file in its place if `status` is success, and else discards it and returns `status`. */
skf_status skf_output_close(skf_output *output, skf_status status);

/* Where other processes, on any node, can write into an output. */
typedef struct skf_output_place {
    char path[PATH_MAX], temporary[PATH_MAX];
    int64_t offset;
} skf_output_place;

/* Gives the file its hidden name, and the place to which it has been written. */
skf_status skf_output_share(skf_output *output, skf_output_place *place);

/* Opens it there, to write `bytes`. `place` is not copied. Closing this leaves the file to the process that
 * shared it, which can discard it only while all live: so they hold endings back, and appending fails if one
 * waits. */
skf_status skf_output_join(const skf_output_place *place, int64_t bytes, const sigset_t *earlier_mask,
                           skf_output *output);

/* By any names or links. `b` may be NULL. */
bool skf_is_same_file(const char *a, const char *b);

#endif
