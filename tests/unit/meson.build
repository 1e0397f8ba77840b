test('units', executable('units', 'units.c', dependencies: [skyfold_internal_dep, cmocka_dep]), suite: 'vis')

test('output', executable('test-output', 'output.c',
  dependencies: [skyfold_internal_dep, cmocka_dep],
  link_args: '-Wl,--wrap=access',
), suite: 'imager')

# The reduce library
test('machine', executable('machine', 'machine.c', dependencies: [reduce_internal_dep, cmocka_dep]), suite: 'reduce')
foreach name : ['schedule', 'threads', 'topology']
  test('reduce ' + name,
    executable('test_reduce_' + name, f'test_reduce_@name@.c', '../mpi/reduce_samples.c',
      dependencies: [reduce_internal_dep, cmocka_dep, m_dep],
    ),
    suite: 'reduce',
    timeout: 120,
  )
endforeach

# The sanitizer sees only plain C's accesses, and cannot start where the kernel spreads addresses widely.
if get_option('b_sanitize') == 'none' and cc.has_link_argument('-fsanitize=thread')
  threads_sanitized = executable('test_reduce_threads_tsan',
    'test_reduce_threads.c', '../mpi/reduce_samples.c', ring_sources,
    c_args: ['-fsanitize=thread', '-g'],
    link_args: '-fsanitize=thread',
    link_with: combine_archives,
    include_directories: [public_include, reduce_include],
    dependencies: [mpi_dep, threads_dep, m_dep],
    override_options: ['optimization=1'],
  )
  setarch = find_program('setarch', required: false)
  can_fix = setarch.found() and run_command(setarch, '-R', 'true', check: false).returncode() == 0
  test('reduce threads under ThreadSanitizer', can_fix ? setarch : threads_sanitized,
    args: can_fix ? ['-R', threads_sanitized] : [],
    env: {'SKYFOLD_SIMD': 'none', 'TSAN_OPTIONS': 'halt_on_error=1'},
    suite: 'reduce',
    timeout: 300,
  )
endif

foreach name : ['grid', 'memory', 'towers']
  test(name, executable(name, name + '.c', dependencies: [skyfold_internal_dep, cmocka_dep]), suite: 'grid', timeout: 120)
endforeach

test('solar optics', executable('solar_optics', 'solar_optics.c', dependencies: [skyfold_internal_dep, cmocka_dep]),
  suite: 'solar', timeout: 120,
)
