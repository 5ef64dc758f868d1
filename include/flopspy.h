/* The public interface of libflopspy.so.
 *
 * Its functions are weak: a program that uses them needs no library to link or to run, and tests
 * for one by address.
 *
 *     if (flopspy_version)
 *         printf("counted by flopspy %s\n", flopspy_version());
 */
#ifndef FLOPSPY_H
#define FLOPSPY_H

#ifdef __cplusplus
extern "C" {
#endif

/* The library's version, such as "0.1.0". */
__attribute__((weak, visibility("default"))) const char *flopspy_version(void);

#ifdef __cplusplus
}
#endif

#endif
