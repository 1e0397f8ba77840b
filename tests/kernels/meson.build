test('kernels of this CPU', executable('check-kernels', 'check.c', dependencies: skyfold_internal_dep), suite: 'grid')

test('arithmetic of the reduce',
  executable('check-combine', 'combine.c', '../mpi/reduce_samples.c', dependencies: [reduce_internal_dep, m_dep]),
  suite: 'reduce',
)
