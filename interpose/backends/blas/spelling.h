// The many names of one routine: dgemm_, DGEMM, cblas_dgemm, scipy_cblas_dgemm64_ and so on.
#pragma once

#include "interpose/backends/blas/signature.h"

struct spelling {
    const struct routine *routine;
    uint8_t form;
    bool says_64;     // the name promises 64-bit integers
    bool undecorated; // so it may be some other function that happens to have the name
};

enum meaning {
    MEANS_NOTHING,
    MEANS_ROUTINE,
    MEANS_ERROR_HANDLER, // xerbla, which a routine calls on finding an illegal argument
};

enum meaning spelling_parse(const char *name, struct spelling *spelling);
