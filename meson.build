project(
  'flopspy',
  'c',
  version: '0.3.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
python = find_program('python3')
processor = host_machine.cpu_family()
processor_folder = 'interpose/bind' / processor
if host_machine.system() != 'linux' or not import('fs').is_dir(processor_folder)
  error('flopspy runs on Linux on x86-64 and aarch64, not on @0@ on @1@.'.format(host_machine.system(), processor))
endif

# The library and the command find each other wherever the prefix is moved.
prefix = get_option('prefix')
# A wheel keeps them side by side, whatever Python it is installed for.
for_wheel = get_option('python')
command_folder = get_option(for_wheel ? 'libdir' : 'bindir')
bindir = prefix / command_folder
libdir = prefix / get_option('libdir')
relative = [python, '-c', 'import os, sys; print(os.path.relpath(*sys.argv[1:]), end="")']
# The rows of tables leave out their last members where those are zero.
add_project_arguments('-Wno-missing-field-initializers', language: 'c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-fsigned-char',
  '-DFLOPSPY_VERSION="@0@"'.format(meson.project_version()),
  '-DFLOPSPY_BINDIR_FROM_LIBDIR="@0@"'.format(run_command(relative, bindir, libdir, check: true).stdout()),
  '-DFLOPSPY_LIBDIR_FROM_BINDIR="@0@"'.format(run_command(relative, libdir, bindir, check: true).stdout()),
  cc.get_supported_arguments('-Wshadow', '-Wmissing-prototypes', '-Wformat=2'),
  # Before 3.20, Valgrind cannot read Clang's DWARF 5, and would end the host for it.
  cc.get_supported_arguments('-fdebug-default-version=4'),
  language: 'c',
)
if get_option('buildtype') == 'debug' or get_option('b_sanitize') != 'none'
  add_project_arguments('-DFLOPSPY_CHECK_INVARIANTS', language: 'c')
endif
includes = include_directories('.', 'include', processor_folder, 'interpose/charge' / processor)

generator_environment = {'PYTHONPATH': meson.project_source_root(), 'PYTHONDONTWRITEBYTECODE': '1'}
tables = files(
  'formulas/blas.tbl',
  'formulas/cuda.tbl',
  'formulas/lapack.tbl',
  'formulas/lapack_inner.tbl',
  'formulas/table.py',
)
routines = custom_target(
  input: 'formulas/generate.py',
  output: ['routines.c', 'routines.md'],
  command: [python, '@INPUT@', '@OUTPUT@'],
  depend_files: tables,
  env: generator_environment,
  install: true,
  install_dir: [false, get_option('datadir') / 'doc/flopspy'],
)

subdir('base')
subdir('formulas')
subdir('settings')
subdir('ledger')
subdir('session')
subdir('report')
subdir('interpose')
subdir('cli')

# What runs inside the host binds to the symbol versions of glibc 2.28. Its assembly names
# static functions, which link-time optimisation would rename.
host_arguments = ['-include', meson.project_source_root() / 'base/old_glibc.h', '-fno-lto']
core = static_library(
  'core',
  base_sources,
  formulas_sources,
  routines[0],
  settings_sources,
  ledger_sources,
  session_sources,
  report_sources,
  # So that the library's link can drop what only the command calls.
  c_args: host_arguments + ['-ffunction-sections'],
  include_directories: includes,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
offline = static_library('offline', offline_sources, include_directories: includes)

# Before glibc 2.34 these are libraries of their own.
glibc_parts = ['-Wl,--push-state,--no-as-needed', '-l:libdl.so.2', '-l:libpthread.so.0', '-Wl,--pop-state']

# Only GNU ld follows the script. Instrumentation reads pointers that may not be filled in yet.
layout = ['-Wl,-T,' + meson.project_source_root() / 'interpose/layout.ld']
if get_option('b_sanitize') != 'none' or get_option('b_coverage') or get_option('b_pgo') == 'generate' or not meson.can_run_host_binaries()
  layout = []
else
  trial = cc.run(files('scripts/lib/layout_trial.c')[0], args: layout + ['-fPIE', '-pie'], include_directories: includes, name: 'layout.ld')
  layout = trial.compiled() and trial.returncode() == 0 ? layout : []
endif

library = shared_library(
  'flopspy',
  interpose_sources,
  c_args: host_arguments + [
    '-ftls-model=initial-exec',
    '-fasynchronous-unwind-tables',
    # A function that sets its personality must stay in one piece.
    cc.get_supported_arguments('-fno-reorder-blocks-and-partition'),
  ],
  include_directories: includes,
  gnu_symbol_visibility: 'hidden',
  link_with: core,
  # Every process pays for each dependency, binding and segment. See interpose/process/imports.h.
  link_args: (cc.has_function('dlopen') ? [] : glibc_parts) + layout + [
    '-Wl,-z,lazy,-z,nodelete,--gc-sections',
    cc.get_supported_link_arguments('-Wl,-z,noseparate-code'),
    '-Wl,--version-script=' + meson.project_source_root() / 'interpose/exports.map',
  ],
  link_depends: ['interpose/exports.map', 'interpose/layout.ld'],
  install: true,
)

command = executable(
  'flopspy',
  cli_sources,
  c_args: cli_arguments,
  include_directories: includes,
  dependencies: cli_dependencies,
  link_with: [offline, core],
  link_args: glibc_parts,
  install: true,
  install_dir: command_folder,
)

install_headers('include/flopspy.h', 'include/flopspy.f90')
if for_wheel
  subdir('python')
else
  import('pkgconfig').generate(library, description: 'Counts the FLOPs of an unmodified program')
endif

subdir('docs')
subdir('tests')
