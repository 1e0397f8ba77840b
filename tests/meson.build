subdir('unit')
subdir('kernels')
subdir('mpi')
subdir('fuzz')
