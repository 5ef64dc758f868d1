interpose_sources += files('gfortran.c')
