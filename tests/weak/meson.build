# The real sources of the library and the daemon, compiled once more with the model's hooks.
add_languages('cpp', native: false)
executable('weak', lib_sources, daemon_sources, '../support/check.c', '../support/handles.c',
  'life.c', 'log.c', 'model.cpp', 'region.c', 'ring.c', 'scenario.c', 'wake.c',
  c_args: ['-include', meson.current_source_dir() / 'hooks.h', '-U_FORTIFY_SOURCE'],
  cpp_args: ['-U_FORTIFY_SOURCE'], override_options: ['cpp_std=c++14', 'optimization=2'],
  include_directories: [lib_include, test_include, daemon_include],
  link_with: [stream, cli], dependencies: threads)
