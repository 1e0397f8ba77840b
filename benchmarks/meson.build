# Built on request: meson compile -C build read
executable('read', 'read.c', dependencies: skyfold_internal_dep, build_by_default: false)
executable('energy_cost', 'energy_cost.c', dependencies: energy_dep, build_by_default: false)
subdir('gpu')
