// PyTorch's operators. Its convolutions on the CPU go to a private copy of oneDNN, so they are
// caught above that, by the C++ names that libtorch_cpu.so exports.
#pragma once

#include "formulas/routine.h"
#include "interpose/bind/bind.h"
#include "interpose/charge/charge.h"

extern struct object *_Atomic torch_object;

// For each object: before its functions are offered, for each of them, after, and when it goes.
void torch_notice(struct object *object);
claimer torch_claim;
void torch_note_loaded(struct object *object);
void torch_note_unloaded(const struct object *object);

// Whether autograd is running a backward pass on this thread, or on the one that it works for.
bool torch_in_backward(void);

// Whether the address is in one of PyTorch's libraries.
bool torch_contains(uintptr_t address);

// Of a call into another library, such as linalg's into LAPACK.
static inline enum direction torch_direction(uintptr_t caller) {
    return !torch_object            ? DIRECTION_NONE
           : torch_in_backward()    ? DIRECTION_BACKWARD
           : torch_contains(caller) ? DIRECTION_FORWARD
                                    : DIRECTION_NONE;
}

static inline void torch_describe_caller(struct call *call, uintptr_t caller) {
    call->direction = torch_direction(caller);
    call->is_operator = call->direction && torch_contains(caller);
}
