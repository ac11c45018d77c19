criterion = dependency('criterion', required: get_option('tests'))
test_include = include_directories('.')

# It needs only the library, so it also builds for other machines.
support_sources = files('support/check.c', 'support/handles.c', 'support/ledger.c')
executable('ledger', support_sources, 'support/ledger_main.c', dependencies: internal_dep,
  include_directories: test_include)
if not with_programs or not has_glibc or not criterion.found()
  subdir_done()
endif

# It is loaded into programs that may be sanitized, and comes before their runtime.
preload = shared_module('preload', 'support/preload.c', override_options: 'b_sanitize=none')
support = declare_dependency(dependencies: programs_dep,
  include_directories: [test_include, daemon_include],
  link_with: static_library('support', support_sources, 'support/process.c',
    c_args: ['-DSNAPBUSD="@0@"'.format(snapbusd.full_path()),
             '-DPRELOAD="@0@"'.format(preload.full_path())],
    dependencies: programs_dep,
    include_directories: test_include))

if get_option('weak')
  subdir('weak')
  subdir_done()
endif
if get_option('fuzz')
  subdir('fuzz')
  subdir_done()
endif

suite = executable('suite', 'support/suite.c', 'support/trace.c', 'support/clocks.c',
  'support/events.c', 'integration/feed.c', 'integration/suspend.c', 'model/feeds.c',
  'faults/feeds.c', 'faults/laps.c', 'model/recordings.c',
  'unit/codec.c', 'unit/text.c',
  'unit/batching.c', batching_source,
  'integration/access.c', 'integration/cost.c', 'integration/daemon.c', 'integration/read.c',
  'integration/state.c', 'integration/stress.c', 'integration/watch.c', 'integration/write.c',
  'integration/ages.c', 'integration/follow.c', 'integration/types.c',
  'integration/expiry.c', 'integration/failover.c', 'model/leaders.c',
  'integration/realtime.c', 'faults/guest.c',
  'integration/resize.c', 'integration/scale.c', 'integration/space.c', 'integration/read_many.c',
  'integration/restart.c', 'model/sessions.c', 'model/disturbances.c',
  'integration/messages.c', 'integration/rules.c',
  'integration/saves.c', 'integration/writers.c',
  'integration/churn.c', 'integration/ephemeral.c', 'faults/step_daemon.c',
  'model/model.c', 'faults/clients.c', 'faults/files.c', 'faults/step_reader.c',
  'faults/step_writer.c', 'faults/system.c',
  c_args: ['-DSNAPBUS="@0@"'.format(snapbus.full_path()),
           '-DLIBRARY="@0@"'.format(libsnapbus.full_path())],
  link_args: ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=clock_gettime',
              '-Wl,--wrap=sb_visit,--wrap=sb_take_from_log'],
  dependencies: [support, criterion])
threads_test = executable('threads', 'faults/threads.c', dependencies: support)
soak = executable('soak', 'faults/soak.c', dependencies: support)

once = {'timeout': 1800, 'is_parallel': false, 'depends': [snapbusd, snapbus, libsnapbus, preload]}
test('library and daemon', suite, args: ['--verbose=2', '--filter', '!(step_*|stress)/*'],
  kwargs: once)
test('daemon on epoll', suite, env: {'SNAPBUS_TEST_IO': 'epoll'},
  args: ['--filter', '@(access|clients|cost|daemon|ephemeral|failover|feed|model|resize|restart|scale|state|system|watch)/*'],
  suite: 'slow', kwargs: once)
test('stress', suite, args: ['--jobs=1', '--filter', 'stress/*'], suite: 'slow', kwargs: once)
# Meson's default of filling every allocation would be single-stepped too.
test('every step', suite, args: ['--filter', 'step_*/*'], env: {'MALLOC_PERTURB_': '0'},
  suite: 'slow', kwargs: once)
test('threads', threads_test, kwargs: once)
test('short soak', soak, args: ['4', '20'], kwargs: once)
