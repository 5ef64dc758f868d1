interpose_sources += files('hlo.c', 'instructions.c', 'jax.c', 'program.c')
