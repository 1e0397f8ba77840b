skyfold_sources += files('lines.c', 'read_list.c', 'regions.c', 'write_list.c')
skyfold_sources += files(casacore_found ? 'casa_image.cpp' : 'casa_absent.c')
