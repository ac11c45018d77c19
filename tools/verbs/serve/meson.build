# The page's files go into the program as strings.
page = configuration_data()
page.set_quoted('DYGRAPHS_DIR', get_option('dygraphs_dir'))
entries = []
foreach name : ['index.html', 'style.css', 'icon.svg', 'chart.js', 'detail.js', 'dom.js', 'main.js',
                'picture.js', 'stream.js', 'tree.js', 'values.js', 'view.js']
  text = import('fs').read('page' / name)
  text = text.replace('\\', '\\\\').replace('"', '\\"').replace('?', '\\?').replace('\n', '\\n')
  entries += '{"' + name + '", "' + text + '"}'
endforeach
page.set('PAGE_FILES', ', '.join(entries))
verb_sources += configure_file(output: 'page_files.h', configuration: page)
verb_sources += files('answers.c', 'files.c', 'http.c', 'serve.c', 'site.c', 'slot_cache.c', 'token.c',
  'viewer.c')
