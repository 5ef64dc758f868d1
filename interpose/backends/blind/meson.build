interpose_sources += files('blind.c')
