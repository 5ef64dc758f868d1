#include "interpose/backends/blas/impostor.h"

// The bits of a floating-point value, read as an integer, are nearly always zero or above this.
#define LARGEST_STRIDE (1 << 24)

static bool is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool is_read(const struct signature *signature, int word) {
    return memchr(signature->arguments, word, sizeof signature->arguments) ||
           memchr(signature->queries, word, sizeof signature->queries) ||
           word == signature->batch_size || word == signature->group_count;
}

bool arguments_fit(const struct signature *fortran, const struct call_frame *frame) {
    for (int i = 0; i < fortran->declared_words; i++) {
        const void *pointer = frame_pointer(frame, (size_t)i);
        bool is_option = fortran->option_words >> i & 1;
        bool is_stride = fortran->stride_words >> i & 1;
        // Callers in C pass NULL for an array that the job does not use.
        if (!pointer && !is_option && !is_stride && !is_read(fortran, i))
            continue;
        if (!pointer || !memory_is_readable((void *)((uintptr_t)pointer & ~(uintptr_t)7)))
            return false;
        if (is_option && !is_letter(*(const char *)pointer) && *(const char *)pointer != '1')
            return false;
        // Options are proof enough, and a routine may be right to reject its strides.
        if (is_stride && !fortran->option_words) {
            int32_t stride = *(const int32_t *)pointer;
            if (!stride || stride > LARGEST_STRIDE || stride < -LARGEST_STRIDE)
                return false;
        }
    }
    return true;
}
