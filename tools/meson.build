tools_include = include_directories('.')
maths = cc.find_library('m')
toolkit_deps = [common_dep, maths, dependency('jansson'), cc.find_library('resolv')]

# All but the verbs, so that tests can link it.
toolkit_sources = files(
  'support/bus.c', 'support/command.c', 'support/follower.c', 'support/history.c',
  'support/inspect.c', 'support/terminal.c',
  'values/input.c', 'values/lines.c', 'values/listing.c', 'values/number.c', 'values/parse.c',
  'values/print.c', 'values/types.c',
  'bridge/mirror.c', 'bridge/wire.c',
)
toolkit = static_library('snapbus-toolkit', toolkit_sources, dependencies: toolkit_deps)
toolkit_dep = declare_dependency(link_with: toolkit, include_directories: tools_include,
  dependencies: toolkit_deps)

nats = dependency('libnats', required: get_option('bridge'))
bridge_sources = files('bridge.c', 'bridge/export.c', 'bridge/import.c', 'bridge/link.c')

snapbus = executable('snapbus',
  'del.c', 'doctor.c', 'dump.c', 'get.c', 'history.c', 'load.c', 'ls.c', 'main.c', 'put.c',
  'record.c', 'replay.c', 'rm.c', 'status.c', 'top.c', 'top/model.c', 'top/pane.c', 'top/screen.c',
  'watch.c', nats.found() ? bridge_sources : [],
  c_args: nats.found() ? '-DWITH_BRIDGE' : [],
  dependencies: [toolkit_dep, dependency('ncursesw'), dependency('inih'), nats], install: true)

install_data('completions/snapbus.bash', rename: 'snapbus',
  install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completions/snapbus.zsh', rename: '_snapbus',
  install_dir: get_option('datadir') / 'zsh/vendor-completions')
