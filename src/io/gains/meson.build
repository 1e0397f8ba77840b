hdf5_dep = dependency('hdf5', language: 'c', required: get_option('hdf5'), include_type: 'system')
skyfold_sources += hdf5_dep.found() ? files('h5parm.c', 'hdf.c', 'soltab.c') : files('absent.c')
skyfold_deps += hdf5_dep
summary('H5parm solutions (HDF5)', hdf5_dep.found(), bool_yn: true)
