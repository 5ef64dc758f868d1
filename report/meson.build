report_sources = files(
  'collect/collect.c',
  'collect/collect_sites.c',
  'collect/ranks.c',
  'collect/snapshot.c',
  'collect/stacks.c',
  'model/ceiling.c',
  'model/describe.c',
  'model/groups.c',
  'model/hints.c',
  'model/machine.c',
  'model/ownership.c',
  'model/peak.c',
  'model/processor.c',
  'model/profile.c',
  'model/symbols.c',
  'publish/part_file.c',
  'publish/publish.c',
  'render/format_json.c',
  'render/format_text.c',
  'render/format_trace.c',
  'render/table.c',
  'render/terminal.c',
  'render/text_job.c',
  'render/text_tables.c',
)

# Only the command links these.
offline_sources = files(
  'offline/compare.c',
  'offline/filter.c',
  'offline/format_csv.c',
  'offline/format_folded.c',
  'offline/format_html.c',
  'offline/load.c',
  'offline/load_run.c',
  'offline/loader.c',
  'offline/source.c',
)

offline_sources += custom_target(
  input: [
    'offline/html/page.html',
    'offline/html/style.css',
    'offline/html/data.js',
    'offline/html/table.js',
    'offline/html/flame.js',
    'offline/html/charts.js',
    'offline/html/summary.js',
  ],
  output: 'html_page.c',
  command: [python, files('offline/html/embed.py'), '@OUTPUT@', '@INPUT@'],
)
