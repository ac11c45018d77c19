# The page's files go into the program as strings.
page = configuration_data()
page.set_quoted('DYGRAPHS_DIR', get_option('dygraphs_dir'))
entries = []
foreach name : ['index.html', 'style.css', 'icon.svg', 'chart.js', 'detail.js', 'dom.js', 'format.js',
                'grid.js', 'image.js', 'keys.js', 'lines.js', 'link.js', 'main.js', 'plot.js', 'trace.js',
                'tree.js', 'view.js']
  text = import('fs').read('page' / name)
  text = text.replace('\\', '\\\\').replace('"', '\\"').replace('?', '\\?').replace('\n', '\\n')
  entries += '{"' + name + '", "' + text + '"}'
endforeach
page.set('PAGE_FILES', ', '.join(entries))
verb_sources += configure_file(output: 'page_files.h', configuration: page)
verb_sources += files('answers.c', 'budget.c', 'chosen.c', 'document.c', 'files.c', 'http.c', 'outline.c',
  'pages.c', 'plots.c', 'series.c', 'serve.c', 'site.c', 'slot_cache.c', 'token.c', 'viewer.c')
