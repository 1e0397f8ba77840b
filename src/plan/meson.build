skyfold_sources += files(
  'apply.c', 'driver.c', 'exchange.c', 'layout.c', 'plan.c', 'reducers.c', 'route.c', 'schedule.c', 'tile_map.c',
  'cpu/cpu.c', 'cpu/towers.c',
  'gpu/batch.c', 'gpu/budget.c', 'gpu/feed.c', 'gpu/gpu.c', 'gpu/tables.c', 'gpu/trial.c',
)
