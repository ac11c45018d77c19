# For the programs and the Python package. None of it is in libsnapbus.
xxhash = dependency('libxxhash')
zstd = dependency('libzstd')
stream = static_library('snapbus-stream', 'archive.c', 'bundle.c', 'contents.c',
  'disk.c', 'encoder.c', 'items.c', 'keys.c', 'parts.c', 'playback.c', 'recording.c',
  'saved_state.c', 'saves.c', 'spool.c', 'state_file.c', 'timeline.c', pic: true,
  dependencies: [internal_dep, zstd,
                 xxhash.partial_dependency(compile_args: true, includes: true)])
