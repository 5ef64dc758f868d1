interpose_sources += files('xsmm.c')
