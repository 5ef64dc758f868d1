// glibc 2.34 moved these into libc under new versions. Asking for the old ones lets a library
// built on a new system load on an old one. The build includes this file in all of the library.
#pragma once

#ifndef __ASSEMBLER__
#ifdef __aarch64__
#define FIRST_GLIBC "GLIBC_2.17"
#define ROBUST_GLIBC FIRST_GLIBC
#else
#define FIRST_GLIBC "GLIBC_2.2.5"
#define ROBUST_GLIBC "GLIBC_2.12"
#endif

#define AS_IN(version, name) __asm__(".symver " #name ", " #name "@" version)
AS_IN(FIRST_GLIBC, dladdr);
AS_IN(FIRST_GLIBC, dlerror);
AS_IN(FIRST_GLIBC, dlopen);
AS_IN(FIRST_GLIBC, dlsym);
AS_IN(FIRST_GLIBC, pthread_getspecific);
AS_IN(FIRST_GLIBC, pthread_key_create);
AS_IN(ROBUST_GLIBC, pthread_mutex_consistent);
AS_IN(FIRST_GLIBC, pthread_mutex_trylock);
AS_IN(FIRST_GLIBC, pthread_mutexattr_init);
AS_IN(FIRST_GLIBC, pthread_mutexattr_setpshared);
AS_IN(ROBUST_GLIBC, pthread_mutexattr_setrobust);
AS_IN(FIRST_GLIBC, pthread_setspecific);
#endif
