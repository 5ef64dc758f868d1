interpose_sources += files(
  'cublas.c',
  'cuda.c',
  'cudnn.c',
  'cupti.c',
  'device.c',
  'driver.c',
  'graph.c',
  'libraries.c',
  'lt.c',
  'plan.c',
  'plan_graph.c',
  'types.c',
)

interpose_sources += custom_target(
  input: 'generate.py',
  output: 'gpu_signatures.c',
  command: [python, '@INPUT@', '@OUTPUT@'],
  depend_files: tables,
  env: generator_environment,
)
