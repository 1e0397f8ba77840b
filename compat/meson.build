# `skyfold wsclean` as a program. Its folder holds nothing else, so that it is on PATH only when asked for.
wsclean_command = executable('wsclean', command_main,
  objects: skyfold_command.extract_objects(command_sources),
  c_args: '-DIMPLIED_COMMAND="wsclean"',
  dependencies: command_deps,
  install: true,
  install_dir: (get_option('wheel') ? get_option('datadir') / 'lib' : get_option('libdir')) / 'skyfold' / 'compat',
  install_rpath: get_option('wheel') ? '' : '$ORIGIN/../..',
  install_tag: command_tag,
)
