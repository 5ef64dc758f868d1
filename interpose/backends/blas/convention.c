#include "interpose/backends/blas/convention.h"

#include <stdio.h>

// 3 as a 32-bit integer, and negative as a 64-bit one.
#define THREE_OR_NEGATIVE ((int64_t)0xffffffff00000003ULL)

enum width { WIDTH_NOT_ASKED, WIDTH_NARROW, WIDTH_WIDE };

static void *find_spelled(const struct object *provider, const char *const *spellings) {
    void *function = NULL;
    for (; *spellings && !function; spellings++) {
        char prefixed[32];
        snprintf(prefixed, sizeof prefixed, "scipy_%s", *spellings);
        function = object_function(provider, *spellings) ?: object_function(provider, prefixed);
    }
    return function;
}

// isamax finds the second of three values only if it reads its count as 32 bits.
static enum width ask_isamax(const struct object *provider, bool cblas) {
    const float values[] = {1, 2, 1};
    int64_t count = THREE_OR_NEGATIVE;
    int64_t one = 1;
    if (cblas) {
        int32_t (*isamax)(int64_t, const float *, int64_t) =
            find_spelled(provider, (const char *[]){"cblas_isamax", NULL});
        return !isamax                         ? WIDTH_NOT_ASKED
               : isamax(count, values, 1) == 1 ? WIDTH_NARROW
                                               : WIDTH_WIDE;
    }
    int32_t (*isamax)(const int64_t *, const float *, const int64_t *) =
        find_spelled(provider, (const char *[]){"isamax_", "isamax", "ISAMAX", NULL});
    return !isamax                             ? WIDTH_NOT_ASKED
           : isamax(&count, values, &one) == 2 ? WIDTH_NARROW
                                               : WIDTH_WIDE;
}

// A LAPACK without a BLAS shows its width by how many bytes of its version it writes.
static enum width ask_ilaver(const struct object *provider) {
    void (*ilaver)(int64_t *, int64_t *, int64_t *) =
        find_spelled(provider, (const char *[]){"ilaver_", "LAPACKE_ilaver", NULL});
    int64_t version[3] = {-1, -1, -1};
    if (!ilaver)
        return WIDTH_NOT_ASKED;
    ilaver(&version[0], &version[1], &version[2]);
    return version[0] < 0 ? WIDTH_NARROW : WIDTH_WIDE;
}

// If nothing answers, 32 bits are read: on a little-endian machine, right for any size below 2^31.
bool convention_has_wide_integers(struct object *provider, bool cblas) {
    if (!provider->integer_width)
        provider->integer_width =
            ask_isamax(provider, cblas) ?: ask_isamax(provider, !cblas) ?: ask_ilaver(provider) ?: WIDTH_NARROW;
    return provider->integer_width == WIDTH_WIDE;
}

// If the first argument is the count, it is negative. If it is the result, the count is zero and
// zero is written there. Either way no vector is read.
bool convention_returns_through_pointer(const struct binding *binding) {
    int64_t first[2] = {-1, -1};
    int64_t zero[2] = {0, 0};
    ((void (*)(void *, void *, void *, void *, void *, void *))binding->real)(first, zero, zero,
                                                                              zero, zero, zero);
    return first[0] != -1;
}
