
# The reduce library. test_reduce.py runs these programs on several hosts too.
reduce_properties = executable('test_reduce_properties', 'test_reduce_properties.c', 'reduce_samples.c',
  dependencies: [reduce_dep, cmocka_dep, m_dep],
)
test('reduce properties', mpirun, args: ['-n', '9', reduce_properties], env: mpi_test_env, suite: 'reduce',
  timeout: 300,
)
