project('snapbus', 'c', version: '0.3.0', license: 'MIT', meson_version: '>=1.0.1',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized',
                    'default_library=both'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DSNAPBUS_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wundef',
                             '-Wvla', '-Wno-missing-field-initializers', '-Wno-psabi',
                             '-Wno-tsan'),
  language: 'c')

if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all',
                        '-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION', language: 'c')
endif

with_programs = get_option('programs') and not get_option('python') and not meson.is_subproject()
has_glibc = cc.has_header_symbol('features.h', '__GLIBC__')

subdir('lib')
if get_option('python')
  subdir('lib/stream')
  subdir('lib/python')
elif with_programs
  subdir('lib/stream')
  subdir('lib/cli')
  programs_dep = declare_dependency(link_with: [stream, cli], dependencies: internal_dep)
  subdir('daemon')
  subdir('docs/man')
  if has_glibc
    subdir('tools')
    subdir('bench')
    subdir('docs/examples')
  else
    message('Leaving out snapbus and snapbus-bench, which need glibc')
  endif
endif
if not get_option('tests').disabled() and not get_option('python') and not meson.is_subproject()
  subdir('tests')
endif
