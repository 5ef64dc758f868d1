interpose_sources += files(
  'autograd.c',
  'operators.c',
  'tensor.c',
  'torch.c',
  'unseen.c',
)
