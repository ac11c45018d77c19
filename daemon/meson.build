batching_source = files('batching.c')
daemon_sources = batching_source + files('apply.c', 'claim_log.c', 'claims.c', 'connections.c', 'handover.c',
  'ingest.c', 'lineage.c', 'restore.c', 'state.c', 'syncs.c', 'turns.c',
  'deadlines.c', 'expiry.c', 'leases.c', 'roster.c', 'standbys.c')
# Systems with musl have no systemd. Elsewhere the unit would never start without it.
systemd = dependency('libsystemd', required: has_glibc)
snapbusd = executable('snapbusd', daemon_sources, 'config.c', 'logger.c', 'loop.c', 'main.c', 'pager.c',
  'resize.c', 'saver.c',
  c_args: lib_args + (systemd.found() ? ['-DWITH_SYSTEMD'] : []),
  dependencies: [programs_dep, dependency('liburing'), dependency('inih'), systemd],
  install: true)

configure_file(input: 'snapbusd@.service.in', output: 'snapbusd@.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir'),
                  'sysconfdir': get_option('prefix') / get_option('sysconfdir')},
  install_dir: 'lib/systemd/system')
install_data('default.conf', install_dir: get_option('sysconfdir') / 'snapbus')
install_data('sysusers.conf', rename: 'snapbus.conf', install_dir: 'lib/sysusers.d')
