interpose_sources += files('dnnl.c')
