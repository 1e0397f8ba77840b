project('skyfold', 'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=c11', 'cpp_std=c++17', 'buildtype=release', 'warning_level=2', 'pkgconfig.relocatable=true',
  ],
)

cc = meson.get_compiler('c')
fs = import('fs')
pkgconfig = import('pkgconfig')
add_project_arguments('-D_GNU_SOURCE', '-DSKF_VERSION="@0@"'.format(meson.project_version()), language: 'c')
add_project_arguments('-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla', language: 'c')

public_include = include_directories('include')
m_dep = cc.find_library('m')
threads_dep = dependency('threads')
hwloc_dep = dependency('hwloc', version: '>= 2.0')
jansson_dep = dependency('jansson')
subdir('config')

install_subdir('include/skyfold', install_dir: get_option('includedir'))

subdir('numa')
subdir('energy')
subdir('gpu')
subdir('src')
subdir('tools/skyfold')

# Declared here, so that it is built as build/skyfold.
skyfold_command = executable('skyfold', command_main, command_sources,
  dependencies: command_deps,
  install: true,
  install_rpath: get_option('wheel') ? '' : program_rpath,
  install_tag: command_tag,
)
subdir('compat')
if is_variable('python_package')
  alias_target('python-package', python_package, get_option('wheel') ? [skyfold_command, wsclean_command] : [])
endif
subdir('tools/skyfold/manual')
subdir('benchmarks')

# Not through CMake, which would offer the system's copy to a compiler that has a root of its own.
cmocka_dep = dependency('cmocka', method: 'pkg-config', required: get_option('tests'))
if cmocka_dep.found()
  subdir('tests')
endif
