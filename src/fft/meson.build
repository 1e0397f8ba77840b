skyfold_sources += files('fft.c', 'transform.c')
