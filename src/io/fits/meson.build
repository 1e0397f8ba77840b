skyfold_sources += files('cards.c', 'legend.c', 'output.c', 'preview.c', 'read.c', 'tables.c', 'wcs.c', 'write.c')
skyfold_deps += [dependency('libpng'), dependency('wcslib', include_type: 'system')]
