skyfold_sources += files('memory.c', 'pool.c')
