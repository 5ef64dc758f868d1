// glibc 2.34 moved these into libc under new versions. Asking for the old ones lets a library
// built on a new system load on an old one. The build includes this file in all of the library.
#pragma once

#ifndef __ASSEMBLER__
__asm__(".symver dladdr, dladdr@GLIBC_2.2.5\n"
        ".symver dlerror, dlerror@GLIBC_2.2.5\n"
        ".symver dlopen, dlopen@GLIBC_2.2.5\n"
        ".symver dlsym, dlsym@GLIBC_2.2.5\n"
        ".symver pthread_mutex_consistent, pthread_mutex_consistent@GLIBC_2.12\n"
        ".symver pthread_mutex_trylock, pthread_mutex_trylock@GLIBC_2.2.5\n"
        ".symver pthread_key_create, pthread_key_create@GLIBC_2.2.5\n"
        ".symver pthread_setspecific, pthread_setspecific@GLIBC_2.2.5\n"
        ".symver pthread_mutexattr_init, pthread_mutexattr_init@GLIBC_2.2.5\n"
        ".symver pthread_mutexattr_setpshared, pthread_mutexattr_setpshared@GLIBC_2.2.5\n"
        ".symver pthread_mutexattr_setrobust, pthread_mutexattr_setrobust@GLIBC_2.12\n");
#endif
