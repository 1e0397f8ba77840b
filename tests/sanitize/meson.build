shared_module('foreign-leaks', 'foreign_leaks.c',
  dependencies: dependency('dl'),
  c_args: '-fno-sanitize=all',
  link_args: '-fno-sanitize=all',
)
