formulas_sources = files(
  'layers.c',
  'peaks.c',
  'routine.c',
  'traffic.c',
)
