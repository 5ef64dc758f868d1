interpose_sources += files(
  'blas.c',
  'convention.c',
  'impostor.c',
  'inquiry.c',
  'libraries.c',
  'roster.c',
  'spelling.c',
)

blas_wrappers = custom_target(output: ['blas_signatures.c', 'blas_wrappers.S'], depend_files: tables, kwargs: generate)
interpose_sources += blas_wrappers
