# `run` builds the fuzzers, with clang. This only keeps their sources compiling, and lets clang-tidy see them.
static_library('fuzz-targets',
  'binms.c', 'fuzz.c', 'paramfile.c', 'regions.c', 'ser.c', 'source_list.c', 'units.c', 'uvfits.c',
  dependencies: skyfold_internal_dep,
)
