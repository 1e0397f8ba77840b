# For tests/test-numa.
shared_library('spy', 'spy.c', dependencies: [reduce_dep, dependency('dl')])
executable('unbound', 'unbound.c', dependencies: skyfold_internal_dep)
executable('reduce', meson.project_source_root() / 'docs/examples/reduce.c', dependencies: reduce_dep)
