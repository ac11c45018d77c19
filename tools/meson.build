tools_include = include_directories('.')
maths = cc.find_library('m')
toolkit_deps = [programs_dep, maths, dependency('jansson'), cc.find_library('resolv')]

# What the verbs share, and the parts of them that tests link.
toolkit_sources = files(
  'support/bus.c', 'support/buses.c', 'support/command.c', 'support/commit.c', 'support/excerpt.c',
  'support/feeds.c', 'support/history.c', 'support/inspect.c', 'support/moment.c',
  'support/output.c', 'support/overview.c', 'support/rows.c', 'support/secret.c', 'support/stager.c',
  'support/stop.c', 'support/survey.c', 'support/terminal.c', 'support/text.c', 'support/types.c',
  'values/clients.c', 'values/decimal.c', 'values/identity.c', 'values/fields.c', 'values/input.c', 'values/lines.c', 'values/listing.c',
  'values/metrics.c', 'values/number.c', 'values/parse.c', 'values/print.c', 'values/status.c',
  'verbs/bridge/mirror.c', 'verbs/bridge/receiver.c', 'verbs/bridge/routes.c', 'verbs/bridge/wire.c',
)
toolkit = static_library('snapbus-toolkit', toolkit_sources, dependencies: toolkit_deps)
toolkit_dep = declare_dependency(link_with: toolkit, include_directories: tools_include,
  dependencies: toolkit_deps)

verb_sources = files(
  'verbs/claims.c', 'verbs/clients.c', 'verbs/del.c', 'verbs/doctor.c', 'verbs/dump.c', 'verbs/get.c', 'verbs/history.c',
  'verbs/load.c', 'verbs/ls.c', 'verbs/put.c', 'verbs/cut.c', 'verbs/restore.c', 'verbs/rm.c',
  'verbs/info.c', 'verbs/save.c', 'verbs/status.c', 'verbs/watch.c',
  'verbs/export/csv.c', 'verbs/export/export.c',
  'verbs/record/losses.c', 'verbs/record/past.c', 'verbs/record/record.c', 'verbs/record/recorder.c',
  'verbs/replay/keyboard.c', 'verbs/replay/pace.c', 'verbs/replay/replay.c',
  'verbs/replay/targets.c',
  'verbs/log/log.c', 'verbs/log/printer.c',
  'verbs/type/c.c', 'verbs/type/emit.c', 'verbs/type/rust.c', 'verbs/type/type.c',
  'verbs/top/lines.c', 'verbs/top/model.c', 'verbs/top/pane.c', 'verbs/top/screen.c', 'verbs/top/top.c',
)
nats = dependency('libnats', required: get_option('bridge'))
verb_args = []
if nats.found()
  verb_args += '-DWITH_BRIDGE'
  verb_sources += files('verbs/bridge/address.c', 'verbs/bridge/bridge.c',
    'verbs/bridge/dial.c', 'verbs/bridge/export.c', 'verbs/bridge/frames.c', 'verbs/bridge/import.c', 'verbs/bridge/imported.c',
    'verbs/bridge/link.c', 'verbs/bridge/login.c', 'verbs/bridge/sender.c', 'verbs/bridge/source.c',
    'verbs/bridge/window.c')
endif

microhttpd = dependency('libmicrohttpd', required: get_option('serve'))
if microhttpd.found()
  verb_args += '-DWITH_SERVE'
  subdir('verbs/serve')
endif

snapbus = executable('snapbus', 'main.c', verb_sources, c_args: verb_args, install: true,
  dependencies: [toolkit_dep, dependency('ncursesw'), dependency('inih'), nats, microhttpd])

install_data('packaging/completions/snapbus.bash', rename: 'snapbus',
  install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('packaging/completions/snapbus.zsh', rename: '_snapbus',
  install_dir: get_option('datadir') / 'zsh/vendor-completions')
