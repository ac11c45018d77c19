daemon_include = include_directories('.')
batching_source = files('producers/batching.c')

# These need no library but ours, so the fuzzers and the weak-memory check build them too.
daemon_sources = batching_source + files('system/deadlines.c', 'system/rules.c', 'system/worker.c',
  'claims/absences.c', 'claims/claim_log.c', 'claims/claims.c', 'claims/handover.c', 'claims/leases.c',
  'claims/request.c', 'claims/roster.c', 'claims/standbys.c',
  'state/deletions.c', 'state/lineage.c', 'state/restore.c', 'state/saver.c', 'state/saving.c',
  'state/state.c',
  'producers/apply.c', 'producers/connections.c', 'producers/decoder.c', 'producers/expiry.c',
  'producers/horizon.c', 'producers/ingest.c', 'producers/queues.c', 'producers/rights.c',
  'producers/syncs.c', 'producers/turns.c')

# Systems with musl have no systemd. Elsewhere the unit would never start without it.
systemd = dependency('libsystemd', required: has_glibc)
snapbusd = executable('snapbusd', daemon_sources, 'system/config.c', 'system/logger.c',
  'system/loop.c', 'system/pager.c', 'system/process.c', 'bus.c', 'resize.c', 'service.c', 'main.c',
  c_args: lib_args + (systemd.found() ? ['-DWITH_SYSTEMD'] : []),
  dependencies: [programs_dep, dependency('liburing'), dependency('inih'), systemd],
  install: true)

configure_file(input: 'snapbusd@.service.in', output: 'snapbusd@.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir'),
                  'sysconfdir': get_option('prefix') / get_option('sysconfdir')},
  install_dir: 'lib/systemd/system')
install_data('default.conf', install_dir: get_option('sysconfdir') / 'snapbus')
install_data('sysusers.conf', rename: 'snapbus.conf', install_dir: 'lib/sysusers.d')
