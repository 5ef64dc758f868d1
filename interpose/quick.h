// The hot path: a small call that is like an earlier one, from the same place with the same sizes.
// It takes no lock, reads no clock and evaluates no formula.
#pragma once

#include "interpose/account.h"
#include "ledger/hash.h"

// One small call in this many leaves the hot path to be timed.
#define SAMPLE_PERIOD 512

#define QUICK_INLINE static inline __attribute__((always_inline))

QUICK_INLINE struct quick_entry *quick_entry_for(struct quick_entry *table, uintptr_t caller,
                                                 const int64_t *key, int count) {
    static const uint64_t weights[QUICK_KEY_SIZE] = {1, 73, 4099};
    uint64_t mixed = caller;
    for (int i = 0; i < count; i++)
        mixed += (uint64_t)key[i] * weights[i];
    return &table[(uint32_t)mixed * (uint32_t)(HASH_MULTIPLIER >> 32) >> (32 - QUICK_BITS)];
}

// Returns whether the call is paid for and counted. If so, quick_leave() must follow it.
QUICK_INLINE bool quick_enter(const struct binding *binding, uintptr_t caller, const int64_t *key,
                              int count) {
    struct quick_entry *entry = quick_entry_for(thread.quick, caller, key, count);
    if (__builtin_expect(entry->caller != caller || entry->binding != binding, 0))
        return false;
    for (int i = 0; i < count; i++)
        if (__builtin_expect(entry->key[i] != key[i], 0))
            return false;
    // Set first, so that a signal handler's calls cannot come between a load and its store.
    thread.nesting.running = entry;
    atomic_signal_fence(memory_order_seq_cst);
    struct row *row = entry->row;
    uint64_t calls = row->calls + 1;
    if (__builtin_expect(calls % SAMPLE_PERIOD == 0 || !lease_spend(entry->lease, entry->flops),
                         0)) {
        thread.nesting.running = NULL;
        return false;
    }
    row->calls = calls;
    return true;
}

QUICK_INLINE void quick_leave(void) {
    thread.nesting.running = NULL;
}

// Stubs and wrappers pass these two in floating-point registers, which no BLAS routine fills.
QUICK_INLINE const struct binding *binding_from_float(double bits) {
    const struct binding *binding;
    memcpy(&binding, &bits, sizeof bits);
    return binding;
}

QUICK_INLINE double float_from_address(uintptr_t address) {
    double bits;
    memcpy(&bits, &address, sizeof bits);
    return bits;
}
