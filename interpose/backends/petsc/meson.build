interpose_sources += files('check.c', 'petsc.c')
