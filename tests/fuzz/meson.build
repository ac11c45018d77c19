shared = static_library('fuzz', 'fuzz.c', daemon_sources, dependencies: [support, toolkit_dep])
foreach name : ['control', 'frames', 'lines', 'recording', 'state', 'type', 'wire']
  executable(name, name + '.c', link_with: shared, link_args: '-fsanitize=fuzzer',
    dependencies: [support, toolkit_dep])
endforeach

format_1 = custom_target(input: '../compat/format-1/region.gz', output: 'format-1',
  command: ['gzip', '-dc', '@INPUT@'], capture: true)
executable('region', 'region.c', link_with: shared, link_depends: format_1,
  c_args: '-DFORMAT_1="@0@"'.format(format_1.full_path()),
  link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=clock_gettime'],
  dependencies: [support, toolkit_dep])
