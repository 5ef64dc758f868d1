interpose_sources += files(
  'autograd.c',
  'boxed.c',
  'contraction.c',
  'dense.c',
  'device.c',
  'dispatcher.c',
  'generated.c',
  'inductor.c',
  'operators.c',
  'packed.c',
  'ragged.c',
  'runtime.c',
  'sparse.c',
  'tensor.c',
  'torch.c',
  'unseen.c',
)

interpose_sources += custom_target(
  output: ['operator_rows.c', 'kernel_rows.c', 'inductor_source.c'],
  depend_files: ['operators.tbl', 'kernels.tbl', 'inductor.py', tables],
  kwargs: generate,
)
