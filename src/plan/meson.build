skyfold_sources += files(
  'apply.c', 'driver.c', 'exchange.c', 'layout.c', 'plan.c', 'reducers.c', 'route.c', 'schedule.c', 'thin.c',
  'tile_map.c', 'transposition.c',
  'cpu/cpu.c', 'cpu/towers.c',
  'gpu/batch.c', 'gpu/budget.c', 'gpu/feed.c', 'gpu/gpu.c', 'gpu/tables.c', 'gpu/trial.c',
)
