session_sources = files(
  'command.c',
  'cpu_time.c',
  'executable.c',
  'files.c',
  'job.c',
  'launches.c',
  'opening.c',
)
