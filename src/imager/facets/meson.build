skyfold_sources += files('facets.c', 'gains.c', 'map.c', 'outlines.c', 'pieces.c', 'solutions.c', 'sweep.c', 'tracks.c')
