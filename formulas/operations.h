// Counts of multiplies and adds, in 128 bits that saturate and never wrap.
#pragma once

#include <stdint.h>

typedef unsigned __int128 flops_t;
#define FLOPS_MAX (~(flops_t)0)

struct operations {
    flops_t multiplies;
    flops_t adds;
    flops_t scalings; // by a real number: 2 FLOPs on complex data, where a multiply is 6
    flops_t real;     // FLOPs on real data, which a complex routine can have too
};

static inline flops_t flops_add(flops_t a, flops_t b) {
    flops_t sum;
    return __builtin_add_overflow(a, b, &sum) ? FLOPS_MAX : sum;
}

static inline flops_t flops_multiply(flops_t a, flops_t b) {
    flops_t product;
    return __builtin_mul_overflow(a, b, &product) ? FLOPS_MAX : product;
}

static inline struct operations operations_of(flops_t multiplies, flops_t adds) {
    return (struct operations){.multiplies = multiplies, .adds = adds};
}

static inline struct operations multiply_adds(flops_t count) {
    return operations_of(count, count);
}

static inline struct operations operations_sum(struct operations a, struct operations b) {
    return (struct operations){flops_add(a.multiplies, b.multiplies), flops_add(a.adds, b.adds),
                               flops_add(a.scalings, b.scalings), flops_add(a.real, b.real)};
}
