interpreter = import('python').find_installation(pure: true)
interpreter.install_sources('_flopspy_command.py', '_flopspy_pytest.py')
install_subdir(
  'flopspy',
  install_dir: interpreter.get_install_dir(),
  exclude_directories: '__pycache__',
)
