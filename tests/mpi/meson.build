
# The reduce library. test_reduce.py runs these programs on several hosts too.
reduce_properties = executable('test_reduce_properties', 'test_reduce_properties.c', 'reduce_samples.c',
  dependencies: [reduce_dep, cmocka_dep, m_dep],
)
test('reduce properties', mpirun, args: ['-n', '9', reduce_properties], env: mpi_test_env, suite: 'reduce',
  timeout: 300,
)

plan_test = executable('plan', 'plan.c', dependencies: [skyfold_dep, m_dep])
foreach ranks, problems : {'1': '60', '2': '20', '3': '10', '5': '10', '8': '5'}
  test(f'plan on @ranks@ ranks', mpirun, args: ['-n', ranks, plan_test, problems, ranks + '00'],
       env: mpi_test_env, suite: 'grid', timeout: 180)
endforeach
