# The device layer and the kernels, handed on as gpu_dep. Only the vendors' headers are needed to build.

# Each is kernels/NAME.cl, and becomes skf_gpu_program_NAME.
gpu_programs = ['grid', 'sum', 'cut', 'lucky']

gpu_include = include_directories('..')
gpu_sources = files('choice.c', 'library.c', 'objects.c', 'open.c', 'streams.c',
  'reduce/between_nodes.c', 'reduce/reducer.c')
gpu_vendor_headers = []

nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
have_cuda = false
if nvcc.found()
  cuda_include = import('fs').parent(nvcc.full_path()) / '..' / 'include'
  cuda_headers = declare_dependency(compile_args: ['-idirafter', cuda_include])
  have_cuda = cc.has_header('cufft.h', dependencies: cuda_headers, required: get_option('cuda'))
endif

nvcc_command = []
if have_cuda
  gpu_sources += files('cuda/driver.c')
  gpu_vendor_headers += cuda_headers
  # Blackwell needs CUDA 12.8. GPUs that have no machine code here compile sm_90's PTX when they first load it.
  nvcc_command = [nvcc.full_path(), '-gencode=arch=compute_75,code=[sm_75,sm_80]',
    '-gencode=arch=compute_90,code=[sm_90,compute_90]', '-lineinfo', '-Xptxas=--warn-on-spills']
  nvcc_targets = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
  foreach target : ['sm_100', 'sm_120']
    if target in nvcc_targets
      nvcc_command += '-gencode=arch=compute_90,code=' + target
    endif
  endforeach
  if get_option('werror')
    nvcc_command += '--Werror=all-warnings'
  endif
else
  gpu_sources += files('cuda/absent.c')
endif

if have_cuda
  have_nccl = cc.has_header_symbol('nccl.h', 'ncclCommInitRankConfig', dependencies: cuda_headers,
    required: get_option('nccl'))
else
  have_nccl = get_option('nccl').require(false, error_message: 'NCCL needs the CUDA back end').allowed()
endif
gpu_sources += files(have_nccl ? 'reduce/communicator.c' : 'reduce/absent.c')

have_opencl = true
foreach header : ['CL/cl.h', 'clFFT.h']
  have_opencl = have_opencl and cc.has_header(header, required: get_option('opencl'))
endforeach
if have_opencl
  gpu_sources += files('opencl/driver.c')
else
  gpu_sources += files('opencl/absent.c')
endif

embed_command = [find_program('embed.py'), '@INPUT@', '@OUTPUT@', '@DEPFILE@', nvcc_command]
foreach name : gpu_programs
  gpu_sources += custom_target(name + '-kernels',
    input: 'kernels' / name + '.cl',
    output: [name + '-kernels.c', name + '-resources.txt'],
    depfile: name + '-kernels.d',
    command: embed_command,
  )[0]
endforeach

dl_dep = dependency('dl')
gpu_archive = static_library('skyfold-gpu', gpu_sources,
  include_directories: [public_include, gpu_include],
  dependencies: [reduce_dep, dl_dep, m_dep, threads_dep, gpu_vendor_headers],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
gpu_dep = declare_dependency(
  link_with: gpu_archive,
  include_directories: [public_include, gpu_include],
  dependencies: [reduce_dep, dl_dep, m_dep],
)
summary({'CUDA': have_cuda, 'NCCL': have_nccl, 'OpenCL': have_opencl}, section: 'GPU back ends', bool_yn: true)
