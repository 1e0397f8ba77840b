
# The reduce library. test_reduce.py runs these programs on several hosts too.
foreach name, ranks : {'properties': '9', 'team': '3', 'messages': '5', 'endurance': '3', 'preload': '3'}
  program = executable('test_reduce_' + name, f'test_reduce_@name@.c', 'reduce_samples.c',
    include_directories: reduce_include,
    link_with: name == 'preload' ? libskyfold_pmpi : [],
    dependencies: [reduce_dep, cmocka_dep, m_dep, threads_dep, dependency('dl')],
  )
  test('reduce ' + name, mpirun, args: ['-n', ranks, program], env: mpi_test_env, suite: 'reduce', timeout: 300)
endforeach

plan_test = executable('plan', 'plan.c', dependencies: [skyfold_dep, m_dep])
foreach ranks, problems : {'1': '60', '2': '20', '3': '10', '5': '10', '8': '6'}
  test(f'plan on @ranks@ ranks', mpirun, args: ['-n', ranks, plan_test, problems, ranks + '00'],
       env: mpi_test_env, suite: 'grid', timeout: 180)
endforeach
methods_test = executable('plan_methods', 'plan_methods.c', include_directories: source_include,
  dependencies: [skyfold_dep, m_dep],
)
# The sanitizers make these ten times as slow.
foreach ranks, problems : get_option('b_sanitize') == 'none' ? {'1': '16', '3': '2'} : {'2': '2'}
  test(f'resampling and towers on @ranks@ ranks', mpirun, args: ['-n', ranks, methods_test, problems],
       env: mpi_test_env, suite: 'grid', timeout: 300)
endforeach
test('plan at its limits', mpirun, env: mpi_test_env, suite: 'grid', timeout: 180,
     args: ['-n', '3', executable('plan_limits', 'plan_limits.c', dependencies: [skyfold_dep, m_dep])])

# For test_imager.py.
executable('imager', 'imager.c', dependencies: skyfold_dep)
executable('major_cycles', meson.project_source_root() / 'docs/examples/major_cycles.c', dependencies: [skyfold_dep, m_dep])

# The tile scatter. test_solar_ranks.py runs this on several hosts too, and tests/gpu on devices.
scatter_test = executable('scatter', 'scatter.c', include_directories: source_include,
  dependencies: [skyfold_dep, m_dep],
)
foreach ranks, problems : {'1': '60', '2': '30', '3': '20', '7': '10'}
  test(f'scatter on @ranks@ ranks', mpirun, args: ['-n', ranks, scatter_test, problems], env: mpi_test_env,
       suite: 'solar', timeout: 180)
endforeach
