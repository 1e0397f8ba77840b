# It holds its own copy of the library and exports only MPI's names, so it can be preloaded from anywhere.
libskyfold_pmpi = shared_library('skyfold-pmpi', 'calls.c', 'host_memory.c', 'race.c', 'teams.c',
  dependencies: [reduce_internal_dep, dependency('dl')],
  link_args: '-Wl,--exclude-libs,ALL',
  gnu_symbol_visibility: 'hidden',
  install: true,
)
