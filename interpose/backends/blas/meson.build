interpose_sources += files(
  'blas.c',
  'convention.c',
  'impostor.c',
  'libraries.c',
  'spelling.c',
)

blas_wrappers = custom_target(
  input: 'generate.py',
  output: ['blas_signatures.c', 'blas_wrappers.S'],
  command: [python, '@INPUT@', '@OUTPUT@'],
  depend_files: tables,
  env: generator_environment,
)

interpose_sources += blas_wrappers
