skyfold_sources += files('paramfile.c', 'pol.c', 'text.c', 'units.c')
