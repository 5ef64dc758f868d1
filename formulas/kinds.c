#include "formulas/kinds.h"

#include <string.h>

#include "base/system.h"
#include "formulas/routine.h"

const char *const kind_names[] = {"dense", "FFT", "sparse", "other"};

static bool is_among(const char *routine, const char *const *names) {
    while (*names && strcmp(*names, routine) != 0)
        names++;
    return *names;
}

enum work_kind kind_of_work(const char *routine, const char *type) {
    static const char *const transforms[] = {"fft", "rfft", "irfft", "dct", "dst", "dht", NULL};
    static const char *const sparse[] = {"spmv", "spmm", "spsv", "spsm", "sddmm", "sor", NULL};
    // Release 0.1 saved no types.
    if (!type)
        return routine_find(routine, strlen(routine)) ? KIND_DENSE : KIND_OTHER;
    return is_among(routine, transforms) || starts_with(routine, "cufft")  ? KIND_FFT
           : is_among(routine, sparse) || starts_with(routine, "cusparse") ? KIND_SPARSE
                                                                           : KIND_DENSE;
}
