# The package finds its files from its own place, so that a staged or moved prefix works.
to_prefix = ''
foreach part : get_option('libdir').split('/')
  to_prefix += '../'
endforeach
is_static = get_option('default_library') == 'static'
facts = {
  'VERSION': meson.project_version(),
  'KIND': is_static ? 'STATIC' : 'SHARED',
  'FILE': is_static ? 'libsnapbus.a' : 'libsnapbus.so.' + meson.project_version(),
  'POINTER_SIZE': cc.sizeof('void *'),
  'INCLUDE_FROM_LIB': to_prefix / get_option('includedir'),
}
foreach name : ['snapbusConfig.cmake', 'snapbusConfigVersion.cmake']
  configure_file(input: name + '.in', output: name, configuration: facts,
    install_dir: get_option('libdir') / 'cmake/snapbus')
endforeach
