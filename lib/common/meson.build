# What the programs share. None of it is in libsnapbus.
xxhash = dependency('libxxhash').partial_dependency(compile_args: true, includes: true)
common = static_library('snapbus-common',
  'archive.c', 'contents.c', 'decoder.c', 'encoder.c', 'escape.c', 'options.c', 'units.c',
  dependencies: [internal_dep, xxhash])
common_dep = declare_dependency(link_with: common, dependencies: internal_dep)
