base_sources = files(
  'arena.c',
  'draft.c',
  'elf_file.c',
  'json.c',
  'json_writer.c',
  'output.c',
  'python/code.c',
  'scan.c',
  'system.c',
  'text.c',
)
