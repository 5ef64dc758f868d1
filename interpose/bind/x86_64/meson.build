interpose_sources += files('detour.c', 'instruction.c', 'trampolines.S')
