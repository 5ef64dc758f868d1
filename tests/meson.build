cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  foreach name : ['base/json', 'base/text', 'formulas/price', 'formulas/traffic', 'ledger/records', 'settings/amount']
    unit = executable(
      name.underscorify(),
      name + '_test.c',
      include_directories: includes,
      dependencies: cmocka,
      link_with: core,
      link_args: glibc_parts,
    )
    test(name, unit)
  endforeach
endif

if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  subdir('fuzz')
endif
