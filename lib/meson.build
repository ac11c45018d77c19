lib_sources = files(
  'base/base.c', 'base/buffer.c', 'base/clock.c', 'base/fd.c', 'base/fork.c', 'base/identity.c', 'base/memory.c', 'base/names.c', 'base/paths.c',
  'base/private_fd.c', 'base/sealed.c', 'base/table.c', 'base/tree.c', 'base/trust.c',
  'region/change.c', 'region/directory.c', 'region/heap.c', 'region/index.c', 'region/lock.c',
  'region/log.c', 'region/region.c', 'region/writers.c',
  'codec/build.c', 'codec/check.c', 'codec/convert.c', 'codec/fit.c', 'codec/frame.c',
  'codec/lay_out.c', 'codec/match.c', 'codec/part.c', 'codec/type.c',
  'control/client.c', 'control/clients.c', 'control/listener.c', 'control/message.c', 'control/quota.c',
  'control/server.c',
  'wake/bell.c', 'wake/registry.c', 'wake/timer.c', 'wake/waker.c',
  'reader/catch_up.c', 'reader/entry_map.c', 'reader/history.c', 'reader/identities.c', 'reader/key.c', 'reader/members.c', 'reader/read.c',
  'reader/read_many.c', 'reader/reader.c', 'reader/snapshot.c', 'reader/staleness.c',
  'reader/visit.c',
  'reader/watch.c', 'reader/watch_connection.c',
  'feed/commit.c', 'feed/events.c', 'feed/feed.c', 'feed/keys.c', 'feed/past.c', 'feed/state.c',
  'owner/access.c', 'owner/bind.c', 'owner/block.c', 'owner/commit.c', 'owner/room.c', 'owner/host.c', 'owner/move.c', 'owner/recover.c', 'owner/remove.c',
  'owner/append.c', 'owner/logging.c', 'owner/marks.c', 'owner/migrate.c', 'owner/replace.c', 'owner/types.c',
  'owner/restore.c', 'owner/service.c', 'owner/store.c', 'owner/thread.c', 'owner/writers.c',
  'producer/backlog.c', 'producer/channel.c', 'producer/held.c', 'producer/numbers.c',
  'producer/presence.c', 'producer/producer.c', 'producer/session.c', 'producer/standby.c',
  'writer/frame.c', 'writer/open.c', 'writer/slot.c',
)
public_include = include_directories('../include')
lib_include = [public_include, include_directories('.')]
threads = dependency('threads')

# The TLS dialect keeps the dynamic loader out of the library's dependencies.
lib_args = cc.get_supported_arguments('-mtls-dialect=gnu2', '-fno-semantic-interposition',
                                      '-fno-plt', '-mprfchw')

# The programs link this, because they also use what the header does not show.
internal = static_library('snapbus-internal', lib_sources, c_args: lib_args, pic: true,
  include_directories: lib_include, gnu_symbol_visibility: 'hidden', dependencies: threads)
internal_dep = declare_dependency(link_with: internal, include_directories: lib_include,
  dependencies: threads)

if get_option('python')
  subdir_done()
endif

# A service thread, and the handlers for fork(), run on after a host has unloaded the library.
stay_loaded = '-Wl,-z,nodelete'
symbols = meson.current_source_dir() / 'snapbus.sym'
libsnapbus = library('snapbus', objects: internal.extract_all_objects(recursive: false),
  include_directories: public_include, # for pkg-config in `meson devenv`
  version: meson.project_version(), dependencies: threads, install: true,
  link_args: ['-Wl,--version-script=' + symbols, stay_loaded], link_depends: symbols)
snapbus_dep = declare_dependency(link_with: libsnapbus, link_args: stay_loaded, include_directories: public_include)
meson.override_dependency('snapbus', snapbus_dep)

install_headers('../include/snapbus.h', '../include/snapbus.hpp')
install_subdir('../include/snapbus', install_dir: get_option('includedir'))
subdir('cmake')
import('pkgconfig').generate(libsnapbus, libraries_private: stay_loaded,
  description: 'A shared-memory bus of versioned snapshots')
