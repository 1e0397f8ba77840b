/* The positions of the antennas of real arrays. */
#ifndef SKF_IO_VIS_SIMULATE_LAYOUTS_H
#define SKF_IO_VIS_SIMULATE_LAYOUTS_H

enum {
    SKF_LOFAR_FIELDS = 62,
    SKF_MWA_TILES = 128,
    SKF_SKA_LOW_STATIONS = 512,
    SKF_MOST_ANTENNAS = SKF_SKA_LOW_STATIONS
};

extern const double skf_mwa_layout[SKF_MWA_TILES][3], skf_ska_low_layout[SKF_SKA_LOW_STATIONS][3],
    skf_lofar_layout[SKF_LOFAR_FIELDS][3];

#endif
