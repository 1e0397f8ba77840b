# Each folder adds its files to skyfold_sources and its libraries to skyfold_deps.
source_include = include_directories('.')
skyfold_sources = []
skyfold_deps = [reduce_dep, gpu_dep, m_dep, threads_dep]

cfitsio_dep = dependency('cfitsio')
fftw_deps = [dependency('fftw3'), dependency('fftw3f')]
foreach name : ['fftw3_threads', 'fftw3f_threads']
  fftw_deps += cc.find_library(name, dirs: fftw_deps[0].get_variable('libdir'))
endforeach
skyfold_deps += [cfitsio_dep, fftw_deps]

subdir('runtime')
subdir('io/vis')
subdir('io/fits')
subdir('io/sky')
subdir('io/gains')
subdir('grid')
subdir('weight')
subdir('plan')
subdir('clean')
subdir('imager')
subdir('solar')

# Tests link the archive, to reach what the shared library hides.
skyfold_archive = static_library('skyfold-objects', skyfold_sources,
  include_directories: [public_include, source_include],
  dependencies: skyfold_deps,
  link_whole: kernel_archives,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
skyfold_internal_dep = declare_dependency(
  link_with: skyfold_archive,
  include_directories: [public_include, source_include],
  dependencies: skyfold_deps,
)

libskyfold = shared_library('skyfold',
  link_whole: skyfold_archive,
  dependencies: skyfold_deps,
  version: meson.project_version(),
  install: true,
  install_rpath: library_rpath,
)
pkgconfig.generate(
  name: 'skyfold',
  description: 'Gridding, imaging and solar reconstruction across MPI ranks',
  requires: 'skyfold-reduce',
  libraries: ['-L${libdir}', '-lskyfold', mpi_dep],
)
skyfold_dep = declare_dependency(link_with: libskyfold, dependencies: reduce_dep)

subdir('options')
subdir('python')
