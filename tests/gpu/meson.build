gpu_device_test = executable('gpu-device', 'device.c', dependencies: [gpu_dep, cmocka_dep, m_dep])
test('device-opencl', gpu_device_test, args: 'opencl', suite: 'gpu', timeout: 300)
