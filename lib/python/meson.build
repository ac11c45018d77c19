python = import('python').find_installation(pure: false)
python.extension_module('_native', 'assign.c', 'errors.c', 'feed.c', 'frame.c', 'handle.c',
  'loan.c', 'module.c', 'reading.c', 'rows.c', 'scope.c', 'slot.c', 'snapshot.c', 'table.c',
  'unlocked.c', 'writer_lock.c', 'writing.c',
  include_directories: public_include, link_with: internal, dependencies: threads,
  link_args: '-Wl,--exclude-libs,ALL', subdir: 'snapbus', install: true)
python.extension_module('_playback', 'playback.c', 'record.c', link_with: stream,
  dependencies: [internal_dep, threads],
  link_args: '-Wl,--exclude-libs,ALL', subdir: 'snapbus', install: true)
python.install_sources('snapbus/__main__.py', 'snapbus/_csv.py', 'snapbus/_recording.py',
  'snapbus/__init__.py', 'snapbus/_async_writer.py', 'snapbus/_bus_types.py',
  'snapbus/_batches.py', 'snapbus/_commit.py', 'snapbus/_feed.py', 'snapbus/_follower.py',
  'snapbus/_identity.py', 'snapbus/_native.pyi', 'snapbus/_reader.py', 'snapbus/_snapshot.py',
  'snapbus/_table.py', 'snapbus/_values.py', 'snapbus/_watch.py', 'snapbus/_writer.py',
  'snapbus/_fixed.py', 'snapbus/_messages.py', 'snapbus/_frames.py',
  'snapbus/_console.py', 'snapbus/_importing.py', 'snapbus/_span.py',
  'snapbus/_async_frame.py', 'snapbus/_in_place.py', 'snapbus/_worker.py',
  'snapbus/_output.py', 'snapbus/py.typed', subdir: 'snapbus')
python.install_sources('snapbus/_ros/__init__.py', 'snapbus/_ros/bags.py', 'snapbus/_ros/foxglove.py',
  'snapbus/_ros/gate.py', 'snapbus/_ros/incoming.py', 'snapbus/_ros/mcap.py',
  'snapbus/_ros/outgoing.py', 'snapbus/_ros/topics.py', subdir: 'snapbus/_ros')
