command_main = files('main.c')
command_sources = files(
  # The frame
  'command.c', 'help.c', 'json.c', 'launcher.c', 'monitor.c', 'overwrite.c', 'report.c',

  # A file for each subcommand, or a folder
  'image.c', 'imaging.c', 'predict.c',
  'bench_scatter.c', 'check.c', 'info.c', 'simulate_radio.c', 'simulate_solar.c', 'solar.c',
  'bench_reduce/command.c', 'bench_reduce/energy.c', 'bench_reduce/table.c', 'bench_reduce/timing.c',
  'bench_reduce/variants.c',
  'energy/child.c', 'energy/command.c', 'energy/figures.c', 'energy/job.c', 'energy/mailbox.c',
  'energy/markers.c', 'energy/metering.c', 'energy/peers.c', 'energy/trace.c',
  'wsclean/command.c', 'wsclean/honoured.c', 'wsclean/line.c',
)
command_deps = [options_dep, jansson_dep, m_dep, threads_dep, dependency('dl')]
command_tag = 'runtime'
if get_option('wheel')
  # pip may put a program anywhere, from where it would not find our libraries.
  command_deps += declare_dependency(link_with: [skyfold_archive, energy_archive], link_whole: reduce_archive,
    include_directories: public_include, dependencies: mpi_dep)
  command_tag = 'python-runtime'
else
  command_deps += [skyfold_dep, energy_dep]
endif
