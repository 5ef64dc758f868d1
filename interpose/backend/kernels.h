// Some libraries generate a function for one size of matrix product, and hand the program its
// address. The program gets a stub in its place, which knows the sizes.
#pragma once

#include "interpose/backend/backend.h"

// One word, which a binding can hold.
struct kernel_shape {
    uint64_t m : 19, n : 19, k : 19;
    uint64_t type : 2;                         // its place in "sdcz"
    uint64_t transpose_a : 2, transpose_b : 2; // in "NTC"
    uint64_t is_known : 1;
};

// `is_known` is false if a size is out of range.
struct kernel_shape kernel_shape_of(char type, int32_t m, int32_t n, int32_t k);

// What to give the program. If that is the kernel itself, `spot` is warned of.
void *kernel_wrap(struct object *library, void *kernel, struct kernel_shape shape,
                  const struct blind_spot *spot);
