interpose_sources += files(
  'dnnl.c',
  'library.c',
)
