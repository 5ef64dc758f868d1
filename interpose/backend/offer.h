// Exports functions to the Python package, as flopspy_private_NAME. They are private, and the
// package checks that the versions match. python/flopspy/_library.py declares them again.
#pragma once

#include "base/flops.h"
#include "base/system.h"

#define EXPORTED __attribute__((visibility("default")))

// Each is exported as a pointer, so that one of the engine's own needs no wrapper.
#define OFFER(name, function) \
    EXPORTED READY_AT_LOAD __typeof__(function) *const flopspy_private_##name = function
#define PRIVATE(type, name, ...) \
    static type private_##name(__VA_ARGS__); \
    OFFER(name, private_##name); \
    static type private_##name(__VA_ARGS__)

// A flops_t that needs no alignment.
struct wide {
    uint64_t low;
    uint64_t high;
};

static inline struct wide to_wide(flops_t value) {
    return (struct wide){(uint64_t)value, (uint64_t)(value >> 64)};
}

static inline flops_t from_wide(struct wide value) {
    return (flops_t)value.high << 64 | value.low;
}
