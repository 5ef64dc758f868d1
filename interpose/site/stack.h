// Who made a call: frames of Python or R where there are any, and otherwise native ones.
#pragma once

#include "base/hash.h"
#include "interpose/site/python/python.h"
#include "interpose/site/r/r.h"
#include "ledger/records.h"

struct stack {
    uint64_t hash;
    int depth; // of the native frames. Under a script that is the direct caller, or none.
    bool has_python;
    bool has_r;
    union {
        uintptr_t frames[MAX_STACK_DEPTH]; // return addresses, innermost first
        struct {
            uintptr_t direct_caller;
            union {
                uint64_t script_hash; // with which both begin
                struct python_stack python;
                struct r_stack r;
            };
        };
    };
};

// On whose behalf a thread works, in an OpenMP region or a backward pass that another one began.
struct origin {
    bool in_backward;
    struct python_stack python;
};

// An operator's direct caller is only its framework's dispatcher, so it is passed over.
void stack_capture(struct stack *stack, uintptr_t caller, flops_t bulk, bool is_operator);
