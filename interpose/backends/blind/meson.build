interpose_sources += files(
  'blind.c',
  'compiled.c',
)
