formulas_sources = files(
  'blas.c',
  'estimates.c',
  'lapack.c',
  'layers.c',
  'peaks.c',
  'routine.c',
  'traffic.c',
)
