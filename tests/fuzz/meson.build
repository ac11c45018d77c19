shared = static_library('fuzz', 'fuzz.c', daemon_sources, dependencies: [support, toolkit_dep])
foreach name : ['control', 'frames', 'lines', 'recording', 'region', 'state', 'type', 'wire']
  executable(name, name + '.c', link_with: shared, link_args: '-fsanitize=fuzzer',
    dependencies: [support, toolkit_dep])
endforeach
