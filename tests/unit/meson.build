
test('units', executable('units', 'units.c', dependencies: [skyfold_internal_dep, cmocka_dep]), suite: 'vis')
