reduce_include = include_directories('.')

# The ring inside a node, which threads can run as well as ranks.
ring_sources = files('await.c', 'combine.c', 'flag.c', 'network.c', 'ring.c', 'schedule.c', 'simd.c')
reduce_sources = ring_sources + files(
  'alltoall.c', 'collective.c', 'message.c', 'method_mpi.c', 'method_ring.c', 'placement.c', 'quota.c', 'reduction.c',
  'sizes.c', 'swaps.c', 'team.c', 'topology.c', 'window.c',
)

# The arithmetic, once for each vector width in bytes.
combine_flags = {'16': []}
if host_machine.cpu_family() == 'x86_64'
  combine_flags += {'32': ['-mavx2', '-mprfchw'], '64': ['-mavx512f', '-mavx512dq', '-mprfchw']}
endif
combine_archives = []
foreach width, flags : combine_flags
  combine_archives += static_library('skyfold-combine-' + width, 'combine_vector.c',
    c_args: ['-DWIDTH=' + width, '-DNAME=skf_combine_' + width, flags],
    include_directories: public_include,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
endforeach

reduce_deps = [mpi_dep, hwloc_dep, threads_dep]

# The preload library and the tests link the archive.
reduce_archive = static_library('skyfold-reduce-objects', reduce_sources,
  link_whole: combine_archives,
  include_directories: public_include,
  dependencies: reduce_deps,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
reduce_internal_dep = declare_dependency(
  link_with: reduce_archive,
  include_directories: [public_include, reduce_include],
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

pkgconfig.generate(libskyfold_reduce,
  name: 'skyfold-reduce',
  description: 'Reductions through shared memory for MPI programs',
  libraries: mpi_dep,
)

subdir('pmpi')
