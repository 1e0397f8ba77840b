# Built on request: meson compile -C build read
executable('read', 'read.c', dependencies: skyfold_internal_dep, build_by_default: false)
