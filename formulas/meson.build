formulas_sources = files(
  'blas.c',
  'estimates.c',
  'lapack.c',
  'routine.c',
)
