interpose_sources += files('api.c', 'operators.c', 'tensorflow.c')
