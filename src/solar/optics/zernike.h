#ifndef SKF_SOLAR_ZERNIKE_H
#define SKF_SOLAR_ZERNIKE_H

enum {
    SKF_NOLL_TILT_X = 2,
    SKF_NOLL_TILT_Y = 3,
    SKF_NOLL_FOCUS = 4
};

/* Radians of Noll's mode 4 in one wave of defocus, peak to valley: pi / sqrt(3). */
#define SKF_FOCUS_PER_WAVE 1.8137993642342178

/* The radial order of Noll's mode `noll`, from 1. */
int skf_zernike_order(int noll);

/* That mode at (x, y) in radii. Each has an rms of 1 over the unit disc (Noll 1976). */
double skf_zernike(int noll, double x, double y);

#endif
