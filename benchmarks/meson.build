# Built on request: meson compile -C build read
executable('read', 'read.c', dependencies: skyfold_internal_dep, build_by_default: false)
executable('major_cycle', 'major_cycle.c', dependencies: skyfold_internal_dep, build_by_default: false)
executable('energy_cost', 'energy_cost.c', dependencies: energy_dep, build_by_default: false)
subdir('gpu')

# For speed/run, on the machine that builds them.
native_args = cc.get_supported_arguments('-march=native', '-mprefer-vector-width=512', '-ffp-contract=fast')
executable('count_schedule', 'count_schedule.c', dependencies: skyfold_internal_dep, build_by_default: false)
shared_module('direct_sum', 'direct_sum.c', c_args: [native_args, '-ffast-math'], build_by_default: false,
  dependencies: [m_dep, cc.find_library('mvec', required: false)])
