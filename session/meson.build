session_sources = files(
  'command.c',
  'executable.c',
  'files.c',
  'job.c',
  'launches.c',
  'opening.c',
)
