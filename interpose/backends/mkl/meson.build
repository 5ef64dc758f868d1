interpose_sources += files('dfti.c', 'jit.c', 'mkl.c', 'small.c', 'sparse.c')
