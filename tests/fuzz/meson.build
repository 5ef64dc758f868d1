executable(
  'fuzz',
  'targets.c',
  blas_wrappers[0],
  files(
    '../../cli/store/account.c',
    '../../cli/store/file.c',
    '../../cli/store/nodes.c',
    '../../cli/store/redis_none.c',
    '../../interpose/bind/x86_64/instruction.c',
    '../../interpose/backends/blas/spelling.c',
    '../../interpose/backends/cuda/plan_graph.c',
    '../../interpose/backends/cuda/types.c',
    '../../interpose/backend/layers.c',
    '../../interpose/site/python/code.c',
  ),
  include_directories: includes,
  link_with: [offline, core],
  # The rest of those files needs a host, and is not reached.
  link_args: glibc_parts + ['-fsanitize=fuzzer', '-Wl,--defsym=call_run=0,--defsym=call_run_uncounted=0'],
)
