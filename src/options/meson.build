options_archive = static_library('skyfold-options', 'cleaning.c', 'image.c', 'parser.c', 'settings.c', 'solar.c',
  include_directories: [public_include, source_include],
  dependencies: mpi_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
options_dep = declare_dependency(link_whole: options_archive, include_directories: source_include)
