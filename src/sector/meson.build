skyfold_sources += files('cpu.c', 'crew.c', 'layout.c', 'partial.c', 'passes.c', 'plan.c', 'reducers.c', 'route.c', 'schedule.c',
                         'stacker.c', 'tile_map.c', 'trade.c')
