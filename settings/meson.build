settings_sources = files(
  'amount.c',
  'command_line.c',
  'destination.c',
  'launcher.c',
  'settings.c',
  'store_address.c',
)
