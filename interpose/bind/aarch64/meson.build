interpose_sources += files('detour.c', 'trampolines.S')
