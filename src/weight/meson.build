skyfold_sources += files('density.c', 'exchange.c', 'screen.c', 'weight.c')
