# With this folder first in LD_LIBRARY_PATH, Skyfold finds these in place of NVIDIA's libraries.
standin_kernels = []
foreach name : gpu_programs
  foreach double : ['0', '1']
    standin_kernels += static_library('standin-' + name + double, 'kernels.c',
      c_args: ['-DKERNEL_FILE="gpu/kernels/@0@.cl"'.format(name), '-DSKF_DOUBLE=' + double,
        '-fno-strict-aliasing', '-Wno-missing-prototypes'],
      include_directories: gpu_include,
      override_options: 'optimization=1',
      pic: true,
    )
  endforeach
endforeach

standin_libraries = [shared_library('cuda', 'context.c', 'control.c', 'launch.c', 'memory.c', 'streams.c',
  link_whole: standin_kernels,
  dependencies: [cuda_headers, dl_dep, m_dep],
  soversion: 1,
)]
standin_libraries += shared_library('cufft', 'cufft.c',
  link_with: standin_libraries[0],
  dependencies: [cuda_headers, fftw_deps],
  soversion: 12,
)
if have_nccl
  standin_libraries += shared_library('nccl', 'nccl.c',
    link_with: standin_libraries[0],
    dependencies: cuda_headers,
    soversion: 2,
  )
endif
standin_env = mpi_test_env + {'LD_LIBRARY_PATH': meson.current_build_dir()}
