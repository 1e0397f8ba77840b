peak_kernel = custom_target('peak-kernels',
  input: 'peak.cl',
  output: ['peak-kernels.c', 'peak-resources.txt'],
  depfile: 'peak-kernels.d',
  command: embed_command,
)[0]
executable('gpu-ceilings', 'ceilings.c', peak_kernel, dependencies: [gpu_dep, m_dep], build_by_default: false)
executable('gpu-plans', 'plans.c', dependencies: skyfold_internal_dep, build_by_default: false)
