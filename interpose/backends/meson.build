# Each is a folder that defines NAME_backend. A function is offered to them in this order.
backends = [
  'cuda',
  'blas',
  'dnnl',
  'fftw',
  'mkl',
  'xsmm',
  'petsc',
  'gfortran',
  'numpy',
  'ggml',
  'tensorflow',
  'jax',
  'blind',
  'torch',
]

# The arguments of a custom_target that runs the generate.py of its own folder.
generate = {'input': 'generate.py', 'command': [python, '@INPUT@', '@OUTPUT@'], 'env': generator_environment}

declarations = ''
addresses = ''
foreach name : backends
  subdir(name)
  declarations += 'extern const struct backend @0@_backend;\n'.format(name)
  addresses += '&@0@_backend, '.format(name)
endforeach
interpose_sources += configure_file(
  input: 'list.c.in',
  output: 'list.c',
  configuration: {'DECLARATIONS': declarations, 'ADDRESSES': addresses},
)
