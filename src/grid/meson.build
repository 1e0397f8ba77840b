# These need nothing but libm, so that tests can build them for other processors.
kernel_support_sources = files('check.c', 'design.c', 'dispatch.c', 'fit.c', 'geometry.c', 'trials.c')
plain_kernels = files('kernels/plain.c')
vector_kernels = files('kernels/vector.c')
skyfold_sources += [kernel_support_sources, files('choose.c', 'cost.c', 'coverage.c', 'fft.c', 'resample.c', 'skeleton.c', 'sort.c',
                                                   'towers.c', 'transform.c')]

# Without contraction every table puts a sample in the same cell; the other two let loops become vector code.
kernel_args = ['-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math']
instruction_sets = {'none': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma', '-mtune=skylake'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mavx512bw', '-mfma', '-mtune=skylake-avx512',
               '-mprefer-vector-width=512'],
  }
elif host_machine.cpu_family() == 'aarch64'
  instruction_sets += {'neon': []}
endif

kernel_archives = []
foreach simd, flags : instruction_sets
  foreach precision, is_double : {'single': 0, 'double': 1}
    kernel_archives += static_library(f'kernels-@simd@-@precision@',
      simd == 'none' ? plain_kernels : vector_kernels,
      c_args: [kernel_args, flags, f'-DSKF_DOUBLE=@is_double@', f'-DSKF_TABLE=skf_@simd@_@precision@',
               f'-DSKF_SIMD_HEADER="grid/kernels/@simd@.h"'],
      include_directories: [public_include, source_include],
      gnu_symbol_visibility: 'hidden',
      pic: true,
    )
  endforeach
endforeach
