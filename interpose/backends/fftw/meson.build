interpose_sources += files('fftw.c')
