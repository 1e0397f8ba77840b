skyfold_sources += files('arena.c', 'arrays.c', 'context.c', 'device.c', 'group.c', 'memory.c', 'pool.c',
                         'select.c', 'units.c')
