scdoc = find_program('scdoc', required: get_option('man'))
# Without scdoc, the source is readable enough to stand in for the page.
custom_target(
  input: 'flopspy.1.scd',
  output: 'flopspy.1',
  command: scdoc.found() ? [scdoc] : [python, files('plain_man.py')],
  feed: true,
  capture: true,
  install: true,
  install_dir: (for_wheel ? get_option('datadir') / 'man' : get_option('mandir')) / 'man1',
)
