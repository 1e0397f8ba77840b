/* The gain of an antenna for a direction, a time and a frequency, whatever it comes from. Nothing here is
 * collective. Times are seconds since MJD 0, and frequencies Hz. */
#ifndef SKF_IO_GAINS_GAINS_H
#define SKF_IO_GAINS_GAINS_H

#include <complex.h>
#include <stdint.h>

#include <skyfold/status.h>

enum {
    SKF_GAIN_WINDOW = 64 /* the most times, and the most frequencies, that are prepared together */
};

typedef struct skf_gain_window {
    const double *times, *frequencies;
    int64_t time_count, frequency_count;
} skf_gain_window;

/* The first member of each source's own struct. */
typedef struct skf_gains {
    const struct skf_gains_table *table;
    const char *path;
    int hands;           /* 1 if all correlations share a gain; 2 for X and Y, or R and L */
    int direction_count; /* that it was solved for; 0 if it is the same, or is known, everywhere */
    int64_t bytes;       /* the most that it holds */
} skf_gains;

typedef struct skf_gains_table {
    /* Below 0 unless it has one antenna of that name. */
    int (*find_antenna)(const skf_gains *gains, const char *name);

    /* Fails unless it has gains for all of a window of any size, which is that of the input at `path`. */
    skf_status (*check_cover)(const skf_gains *gains, const skf_gain_window *window, const char *path);

    /* Gives each of a window's times its epoch. Epochs count up from 0, and no gain changes within one. */
    skf_status (*prepare)(skf_gains *gains, const skf_gain_window *window, uint8_t *epochs);

    /* At each frequency of the prepared window; NaN where it is flagged. `direction` counts those that it was
     * opened for, and `time` the window's. Threads may call it at once. */
    void (*gain)(const skf_gains *gains, int antenna, int direction, int time, int hand, double complex *out);

    void (*close)(skf_gains *gains);
} skf_gains_table;

/* Calibration solutions from an H5parm: the product of `tables`, a list with commas, or if that is NULL of
 * its amplitudes and phases. Each of the `count` directions, RA and Dec in radians, takes the nearest that
 * was solved for. Tables within `room` bytes are held whole. Close any *gains also on failure. */
skf_status skf_h5parm_open(const char *path, const char *tables, const double (*directions)[2], int count,
                           int64_t room, skf_gains **gains);

#endif
