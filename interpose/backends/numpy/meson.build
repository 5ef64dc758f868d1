interpose_sources += files('einsum.c', 'numpy.c', 'objects.c', 'products.c', 'sparse.c', 'transforms.c')
