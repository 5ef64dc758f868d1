// PyTorch's operators on the CPU. Its convolutions go to a private copy of oneDNN, so they are
// caught above that, by the C++ names that libtorch_cpu.so exports.
#pragma once

#include "formulas/routine.h"
#include "interpose/bind/bind.h"

extern struct object *_Atomic torch_object;

// For each object: before its functions are offered, for each of them, after, and when it goes.
void torch_notice(struct object *object);
claimer torch_claim;
void torch_note_loaded(struct object *object);
void torch_note_unloaded(const struct object *object);

// Whether autograd is running a backward pass on this thread, or on the one that it works for.
bool torch_in_backward(void);

static inline bool torch_contains(uintptr_t address) {
    const struct object *object = torch_object;
    return object && object_contains(object, address);
}

// Of a call into another library, such as linalg's into LAPACK.
static inline enum direction torch_direction(uintptr_t caller) {
    return !torch_object            ? DIRECTION_NONE
           : torch_in_backward()    ? DIRECTION_BACKWARD
           : torch_contains(caller) ? DIRECTION_FORWARD
                                    : DIRECTION_NONE;
}
