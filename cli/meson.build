libdw = dependency('libdw', required: get_option('libdw'))
libiberty = cc.find_library(
  'iberty',
  has_headers: 'libiberty/demangle.h',
  required: get_option('libiberty'),
)

cli_sources = files('main.c', 'report.c', 'resolve.c', 'run.c', 'witness.c')
cli_sources += files(libdw.found() ? 'lines_libdw.c' : 'lines_none.c')
cli_arguments = libiberty.found() ? ['-DHAVE_LIBIBERTY'] : []
cli_dependencies = [libdw, libiberty]

summary({'Files and lines (libdw)': libdw.found(), 'C++ names (libiberty)': libiberty.found()}, bool_yn: true)
