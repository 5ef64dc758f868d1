// Makes the Fortran calls that standard input lists, one to a line: the symbol, then each argument.
//
//   =2a000000  a pointer to these bytes      @FILE  to a private copy of the file
//   +4096      to so many zeros              <4, <8 to a function that picks negative floats,
//   doubles #1         the number itself
//
// Prints a line for each: whether xerbla was called, the integer that the last pointer leads to,
// and the FLOPs that flopspy counted. Under callgrind, each call is one part of the output.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include "flopspy.h"

#define MOST_WORDS 40
#define TEN_POINTERS void *, void *, void *, void *, void *, void *, void *, void *, void *, void *
#define FIVE(from) (from)[0], (from)[1], (from)[2], (from)[3], (from)[4]
#define TEN(from) FIVE(from), FIVE((from) + 5)

// A routine ignores the words beyond its own.
typedef void any_routine(TEN_POINTERS, TEN_POINTERS, TEN_POINTERS, TEN_POINTERS);

static int is_rejected;

void xerbla_(void);
void xerbla_(void) {
    is_rejected = 1;
}

static int is_negative_float(const float *x) {
    return *x < 0;
}

static int is_negative_double(const double *x) {
    return *x < 0;
}

static void *map(size_t size, int file) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

// Sets `size` to how much it has mapped.
static void *argument(const char *text, size_t *size) {
    *size = 0;
    if (*text == '#')
        return (void *)strtoul(text + 1, NULL, 10);
    if (*text == '<')
        return text[1] == '4' ? (void *)is_negative_float : (void *)is_negative_double;
    if (*text == '+')
        return map(*size = strtoul(text + 1, NULL, 10), -1);
    if (*text == '@') {
        int file = open(text + 1, O_RDONLY);
        if (file < 0)
            abort();
        void *copy = map(*size = (size_t)lseek(file, 0, SEEK_END), file);
        close(file);
        return copy;
    }
    unsigned char *bytes = map(*size = strlen(text) / 2, -1);
    for (size_t i = 0; i < *size; i++)
        bytes[i] = (unsigned char)strtoul((char[]){text[2 * i + 1], text[2 * i + 2], 0}, NULL, 16);
    return bytes;
}

int main(void) {
    char line[4096];
    while (fgets(line, sizeof line, stdin)) {
        any_routine *routine = (any_routine *)dlsym(RTLD_DEFAULT, strtok(line, " \n"));
        void *words[MOST_WORDS] = {0};
        size_t sizes[MOST_WORDS];
        int count = 0;
        for (const char *text; (text = strtok(NULL, " \n")); count++)
            words[count] = argument(text, &sizes[count]);

        is_rejected = 0;
        uint64_t before = flopspy_read(FLOPSPY_RUN).flops_low;
        CALLGRIND_ZERO_STATS;
        routine(TEN(words), TEN(words + 10), TEN(words + 20), TEN(words + 30));
        CALLGRIND_DUMP_STATS;
        uint64_t counted = flopspy_read(FLOPSPY_RUN).flops_low - before;

        while (count && !sizes[count - 1])
            count--;
        printf("%d %d %lu\n", is_rejected, count ? *(int *)words[count - 1] : 0, counted);
        while (count--)
            if (sizes[count])
                munmap(words[count], sizes[count]);
    }
}
