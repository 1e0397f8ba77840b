skyfold_sources += files(
  'apply.c', 'choice.c', 'driver.c', 'exchange.c', 'layout.c', 'on_cpu.c', 'on_gpu.c', 'options.c', 'plan.c',
  'reducers.c', 'route.c', 'schedule.c', 'thin.c', 'tile_map.c', 'transposition.c', 'wake.c',
  'cpu/cpu.c', 'cpu/towers.c',
  'gpu/bus.c', 'gpu/gpu.c', 'gpu/loads.c', 'gpu/planes.c', 'gpu/rows.c', 'gpu/sort.c', 'gpu/tables.c',
  'gpu/towers.c', 'gpu/trial.c', 'gpu/values.c',
)
