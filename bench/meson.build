bench_sources = files('comparison.c', 'machine.c', 'main.c', 'order.c', 'report.c',
  '../lib/cli/options.c',
  'peers/floor.c', 'peers/snapbus.c', 'peers/socket.c', 'peers/transport.c', 'peers/typed.c',
  'scenarios/calls.c', 'scenarios/fanout.c', 'scenarios/ingest.c', 'scenarios/keys.c',
  'scenarios/latency.c', 'scenarios/read_many.c', 'scenarios/refresh.c',
  'scenarios/memory.c', 'scenarios/resize.c', 'scenarios/random_keys.c',
  'scenarios/durable.c',
  'scenarios/control.c', 'scenarios/failover.c', 'scenarios/neighbours.c', 'scenarios/unrelated.c')
# The floor's ring prefetches for writing, as the library does.
bench_args = cc.get_supported_arguments('-mprfchw')
bench_deps = [snapbus_dep, threads, maths]

# `tools/dev bench-release` builds this folder in the tree of an earlier release.
with_feed = meson.project_version().version_compare('>=0.3')
if with_feed
  bench_sources += files('peers/ring.c', 'peers/snapbus_feed.c', 'scenarios/feed.c',
    'scenarios/record.c')
  bench_args += '-DWITH_FEED'
  executable('ticker', 'ticker.c', dependencies: snapbus_dep)
endif

wanted = get_option('peers')
peers = {
  'ck': dependency('ck', required: wanted).partial_dependency(compile_args: true, includes: true),
  'zeromq': dependency('libzmq', required: wanted),
  'redis': dependency('hiredis', required: wanted),
  'nats': wanted.disabled() ? dependency('', required: false) : nats,
}

# Debian's iceoryx has no pkg-config file.
iceoryx_headers = '/usr/include/iceoryx/v2.0.3'
iceoryx = cc.find_library('iceoryx_binding_c', required: wanted)
if iceoryx.found() and import('fs').is_dir(iceoryx_headers)
  peers += {'iceoryx': declare_dependency(dependencies: iceoryx,
                                          compile_args: '-isystem' + iceoryx_headers)}
endif
if get_option('iceoryx2_adapter') != ''
  peers += {'iceoryx2': declare_dependency(link_args: get_option('iceoryx2_adapter'))}
  bench_sources += files('peers/iceoryx2_feed.c')
endif
aeron = get_option('aeron_dir')
if aeron != ''
  peers += {'aeron': declare_dependency(
    compile_args: ['-isystem' + aeron / 'source/aeron-client/src/main/c',
                   '-DAERON_DRIVER_PROGRAM="@0@"'.format(aeron / 'release/binaries/aeronmd')],
    dependencies: cc.find_library('aeron', dirs: aeron / 'release/lib'))}
endif

foreach name, peer : peers
  if peer.found()
    bench_sources += files('peers' / name + '.c')
    bench_args += '-DWITH_' + name.to_upper()
    bench_deps += peer
  endif
endforeach
if peers['nats'].found()
  bench_sources += files('scenarios/bridge.c')
endif

# Only on request, so that an installed program needs no other language's runtime.
if wanted.enabled() and add_languages('cpp', native: false)
  bench_sources += files('peers/cpp.cpp')
  bench_args += '-DWITH_CPP'
  protoc = generator(find_program('protoc'), output: ['@BASENAME@.pb.cc', '@BASENAME@.pb.h'],
    arguments: ['--proto_path=@CURRENT_SOURCE_DIR@/peers', '--cpp_out=@BUILD_DIR@', '@INPUT@'])
  bench_sources += [files('peers/messages.cpp', 'scenarios/message.c'),
                    protoc.process('peers/joint_state.proto')]
  bench_deps += dependency('protobuf', include_type: 'system')
  bench_args += '-DWITH_PROTOBUF'
endif
if get_option('crate_adapter') != ''
  bench_deps += declare_dependency(link_args: get_option('crate_adapter'))
  bench_args += '-DWITH_RUST'
endif

# Under /usr the loader finds the library, and distributions allow no search path.
library_path = '$ORIGIN'
foreach part : get_option('bindir').split('/')
  library_path = library_path / '..'
endforeach
library_path = get_option('prefix') == '/usr' ? '' : library_path / get_option('libdir')

snapbus_bench = executable('snapbus-bench', bench_sources, c_args: bench_args,
  cpp_args: ['-std=c++17', '-DNDEBUG'], dependencies: bench_deps, install: true, install_rpath: library_path,
  include_directories: include_directories('../lib'))
