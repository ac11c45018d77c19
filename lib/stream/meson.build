# For the programs only. None of it is in libsnapbus.
xxhash = dependency('libxxhash').partial_dependency(compile_args: true, includes: true)
stream = static_library('snapbus-stream', 'archive.c', 'contents.c', 'decoder.c', 'encoder.c',
  dependencies: [internal_dep, xxhash])
