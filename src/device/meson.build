skyfold_sources += files('transport.c')
