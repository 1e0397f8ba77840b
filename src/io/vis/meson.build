skyfold_sources += files(
  'binms.c', 'form.c', 'format.c', 'inputs.c', 'mapped.c', 'paramfile.c', 'points.c', 'pol.c', 'reader.c',
  'regrid.c', 'select.c', 'summary.c', 'text.c', 'writer.c',
  'simulate/layouts.c', 'simulate/scene.c', 'simulate/simulate.c',
  'uvfits/create.c', 'uvfits/describe.c', 'uvfits/flags.c', 'uvfits/groups.c', 'uvfits/header.c',
  'uvfits/tables.c',
)
skyfold_deps += dependency('zlib')

# An MPI from conda brings GNU libiconv's header along, which then hides the C library's.
if not cc.has_function('iconv_open', prefix: '#include <iconv.h>', dependencies: mpi_dep)
  skyfold_deps += declare_dependency(link_args: '-liconv')
endif

# Only tables and measures are linked. All of casacore would bring LAPACK and Python, and take longer to load than
# a small image takes to make.
casacore_found = false
if add_languages('cpp', native: false, required: get_option('casacore'))
  cpp = meson.get_compiler('cpp')
  casacore_all = dependency('casacore', required: false, include_type: 'system')
  casacore_dirs = casacore_all.found() ? [casacore_all.get_variable('libdir', default_value: '/usr/lib')] : []
  casacore_deps = [casacore_all.partial_dependency(compile_args: true, includes: true)]
  casacore_found = cpp.has_header('casacore/tables/Tables/Table.h', dependencies: casacore_deps,
    required: get_option('casacore'))
  foreach name : ['casa_measures', 'casa_tables', 'casa_casa']
    casacore_deps += cpp.find_library(name, dirs: casacore_dirs, required: get_option('casacore'))
    casacore_found = casacore_found and casacore_deps[-1].found()
  endforeach
endif

if casacore_found
  skyfold_sources += files(
    'ms/casa.cpp', 'ms/column.cpp', 'ms/create.cpp', 'ms/describe.cpp', 'ms/direct.cpp', 'ms/doppler.cpp',
    'ms/dysco.cpp',
    'ms/fields.cpp', 'ms/read.cpp', 'ms/schema.cpp', 'ms/writable.cpp',
  )
  skyfold_deps += casacore_deps
else
  skyfold_sources += files('ms/absent.c')
endif
summary('Measurement Sets (casacore)', casacore_found, bool_yn: true)
