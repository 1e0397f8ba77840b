# Finds MPI by asking its compiler wrapper, which every implementation has. Meson's own search knows only
# Open MPI before version 1.6, and prefers the system's copy to the one that a loaded module puts on PATH.
mpi_compile_args = []
mpi_link_args = []
mpi_programs = []
mpicc = find_program(get_option('mpicc'), required: get_option('mpicc') != 'mpicc')
if mpicc.found() and not cc.has_function('MPI_Init', prefix: '#include <mpi.h>')
  foreach word : run_command(mpicc, '-show', check: true).stdout().split()
    flag = word.replace('"', '')
    if flag.startswith('-I')
      mpi_compile_args += '-isystem' + flag.substring(2)
    elif flag.startswith('-l') or flag.startswith('-L')
      mpi_link_args += flag
    endif
    if flag.startswith('-L') and not flag.startswith('-L/usr/lib')
      mpi_link_args += '-Wl,-rpath,' + flag.substring(2)
    endif
  endforeach
  # The launcher lies beside the wrapper, with the same suffix: mpicc.mpich has mpirun.mpich.
  mpi_programs += fs.parent(mpicc.full_path()) / fs.name(mpicc.full_path()).replace('mpicc', 'mpirun')
endif

# The definitions keep the removed C++ bindings out of C++ files that include our headers.
mpi_compile_args += ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX']
mpi_dep = declare_dependency(compile_args: mpi_compile_args, link_args: mpi_link_args)
if not cc.has_function('MPI_Win_allocate_shared', prefix: '#include <mpi.h>', dependencies: mpi_dep)
  error('found no MPI 3 library: put its mpicc on PATH, or name it with -Dmpicc=PATH')
endif

# For tests: test('name', mpirun, args: ['-n', '3', program], env: mpi_test_env).
mpirun = find_program(mpi_programs + ['mpirun', 'mpiexec'], required: false, disabler: true)
configure_file(command: ['echo', mpirun.full_path()], capture: true, output: 'mpirun.txt')
mpi_test_env = {
  'OMPI_ALLOW_RUN_AS_ROOT': '1',
  'OMPI_ALLOW_RUN_AS_ROOT_CONFIRM': '1',
  'OMPI_MCA_rmaps_base_oversubscribe': '1',
  'PRTE_MCA_rmaps_default_mapping_policy': ':oversubscribe',
  'OMPI_MCA_pml': 'ob1',
  'OMPI_MCA_btl': 'self,vader,tcp',
  'OMPI_MCA_osc': '^ucx',
  'HWLOC_COMPONENTS': '-opencl',
}

# Installed files find each other by relative paths, so that a prefix can be moved.
library_rpath = '$ORIGIN'
program_rpath = '$ORIGIN/..' / get_option('libdir')
