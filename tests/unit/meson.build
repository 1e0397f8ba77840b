test('units', executable('units', 'units.c', dependencies: [skyfold_internal_dep, cmocka_dep]), suite: 'vis')

test('output', executable('test-output', 'output.c',
  dependencies: [skyfold_internal_dep, cmocka_dep],
  link_args: '-Wl,--wrap=access',
), suite: 'imager')
