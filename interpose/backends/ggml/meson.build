interpose_sources += files('ggml.c', 'nodes.c')
