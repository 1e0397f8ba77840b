gpu_device_test = executable('gpu-device', 'device.c', dependencies: [gpu_dep, cmocka_dep, m_dep])
test('device-opencl', gpu_device_test, args: 'opencl', suite: 'gpu', timeout: 300)

if have_cuda
  subdir('standin')
  test('device-standin', gpu_device_test, args: 'cuda', env: standin_env, depends: standin_libraries,
    suite: 'gpu')
endif
