# For the programs only. None of it is in libsnapbus.
cli = static_library('snapbus-cli', 'escape.c', 'log.c', 'options.c', 'units.c',
  dependencies: internal_dep)
