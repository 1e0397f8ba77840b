command_sources = files('command.c', 'help.c', 'launcher.c', 'main.c', 'monitor.c', 'options.c', 'report.c')
command_deps = [skyfold_dep, jansson_dep, m_dep, threads_dep]

# Radio imaging

# Radio inputs

# Solar imaging

# The reduce library

# Energy

# This machine
