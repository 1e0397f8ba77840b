test('kernels of this CPU', executable('check-kernels', 'check.c', dependencies: skyfold_internal_dep), suite: 'grid')
