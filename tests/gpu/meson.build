test('choice of GPU', executable('gpu-choice', 'choice.c', dependencies: [gpu_dep, cmocka_dep]),
  args: meson.current_source_dir() / 'sysfs', suite: 'gpu')

gpu_device_test = executable('gpu-device', 'device.c', dependencies: [gpu_dep, cmocka_dep, m_dep])

# PoCL compiles each kernel and each size of FFT once, slowly, so these share their problems and run in turn.
if have_opencl
  opencl_env = mpi_test_env + {'POCL_EXTRA_BUILD_FLAGS': '-w'}
  test('PCI address on AMD', executable('gpu-amd', 'amd.c', dependencies: [gpu_dep, cmocka_dep]), suite: 'gpu')
  test('device on OpenCL', gpu_device_test, args: 'opencl', env: opencl_env, suite: 'gpu', timeout: 300)
  foreach name, words : {
    'plan on OpenCL': ['1', 'opencl'],
    'plan on OpenCL on 3 ranks': ['3', 'opencl'],
    'plan on OpenCL in the least memory': ['1', ['opencl', 'tight']],
  }
    test(name, mpirun, args: ['-n', words[0], plan_test, '6', '100', words[1]], env: opencl_env, suite: 'gpu',
      is_parallel: false, timeout: 300)
  endforeach
  test('resampling and towers on OpenCL', mpirun, args: ['-n', '1', methods_test, '1', '7', 'opencl'],
    env: opencl_env, suite: 'gpu', timeout: 300)
endif

if have_cuda
  subdir('standin')
  test('device on stand-ins', gpu_device_test, args: 'cuda', env: standin_env, depends: standin_libraries,
    suite: 'gpu')
endif

if have_nccl
  foreach name, words : {
    'plan on stand-ins': ['1', '20', 'cuda'],
    'plan on stand-ins on 3 ranks in the least memory': ['3', '6', ['cuda', 'tight']],
  }
    test(name, mpirun, args: ['-n', words[0], plan_test, words[1], '400', words[2]],
      env: standin_env + {'STANDIN_GPUS': '2'}, depends: standin_libraries, suite: 'gpu', timeout: 300)
  endforeach

  if get_option('b_sanitize') == 'none' # which makes it ten times as slow
    test('resampling and towers on stand-ins on 2 ranks', mpirun, args: ['-n', '2', methods_test, '1', '8', 'cuda'],
      env: standin_env + {'STANDIN_GPUS': '2'}, depends: standin_libraries, suite: 'gpu', timeout: 300)
  endif

  gpu_teams_test = executable('gpu-teams', 'teams.c',
    link_with: standin_libraries[0],
    dependencies: [skyfold_dep, cuda_headers, m_dep],
    export_dynamic: true,
  )
  test('transports and failures on stand-ins', mpirun, args: ['-n', '4', gpu_teams_test], env: standin_env,
    depends: standin_libraries, suite: 'gpu', timeout: 300)
endif

# The tile scatter, cutting and stitching on the device.
if have_opencl
  test('scatter on OpenCL', mpirun, args: ['-n', '2', scatter_test, '4', 'opencl'], env: opencl_env, suite: 'solar',
    timeout: 300)
endif
if have_cuda
  aware_scatter_test = executable('scatter-aware', '../mpi/scatter.c', 'aware_mpi.c',
    include_directories: source_include,
    link_with: standin_libraries[0],
    dependencies: [skyfold_dep, cuda_headers, m_dep],
    export_dynamic: true,
  )
  foreach name, program : {'staged': scatter_test, 'with device pointers': aware_scatter_test}
    test('scatter on stand-ins, ' + name, mpirun, args: ['-n', '3', program, '7', 'cuda'], env: standin_env,
      depends: standin_libraries, suite: 'solar', timeout: 300)
  endforeach
endif
