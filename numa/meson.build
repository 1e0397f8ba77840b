reduce_sources = files(
  'flag.c',
  'patience.c',
  'placement.c',
  'reduce.c',
  'team.c',
  'topology.c',
  'window.c',
)
reduce_deps = [mpi_dep, hwloc_dep, threads_dep]

# The preload library and the tests link the archive.
reduce_archive = static_library('skyfold-reduce-objects', reduce_sources,
  include_directories: public_include,
  dependencies: reduce_deps,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
reduce_internal_dep = declare_dependency(
  link_with: reduce_archive,
  include_directories: [public_include, include_directories('.')],
  dependencies: reduce_deps,
)

libskyfold_reduce = shared_library('skyfold-reduce',
  link_whole: reduce_archive,
  dependencies: reduce_deps,
  version: meson.project_version(),
  install: true,
)
reduce_dep = declare_dependency(
  link_with: libskyfold_reduce,
  include_directories: public_include,
  dependencies: mpi_dep,
)

# MPI comes from the caller's mpicc, since MPI libraries do not agree on a pkg-config name.
pkgconfig.generate(libskyfold_reduce,
  name: 'skyfold-reduce',
  description: 'Reductions through shared memory for MPI programs',
)
