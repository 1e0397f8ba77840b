# The library is linked into the module, so a wheel holds no library of its own.
python_package = [python.extension_module('_core',
  'arrays.c', 'core.c', 'device.c', 'imager.c', 'module.c', 'plan.c', 'settings.c', 'solar.c',
  link_with: skyfold_archive,
  link_whole: reduce_archive,
  include_directories: public_include,
  link_args: '-Wl,--exclude-libs,ALL',
  dependencies: [python.dependency(include_type: 'system'), mpi_dep, options_dep],
  subdir: 'skyfold',
  install: true,
  install_tag: 'python-runtime',
)]

# The copies let tests import the package from the build folder.
foreach name : ['__init__.py', '_arrays.py', '_bands.py', '_core.pyi', '_device.py', '_fits.py', '_imager.py',
    '_options.py', '_plan.py', '_ranks.py', '_session.py', '_transforms.py', 'py.typed', 'solar.py']
  python.install_sources(name, subdir: 'skyfold')
  python_package += fs.copyfile(name)
endforeach
subdir('wgridder')
