interpose_sources += files(
  'autograd.c',
  'operators.c',
  'tensor.c',
  'torch.c',
  'unseen.c',
)

interpose_sources += custom_target(output: 'operator_rows.c', depend_files: ['operators.tbl', tables], kwargs: generate)
