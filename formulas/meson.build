formulas_sources = files(
  'kinds.c',
  'layers.c',
  'peaks.c',
  'routine.c',
  'traffic.c',
)
