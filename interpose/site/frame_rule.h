// How to get from a function's frame to its caller's, as the compiler wrote it down in .eh_frame.
// Only the registers that lead to the next frame are followed.
#pragma once

#include "arch.h"
#include "interpose/bind/object.h"

// The CFA, or canonical frame address, is the caller's stack pointer at the call.
enum frame_value {
    VALUE_CFA,
    VALUE_FRAME_POINTER,
    VALUE_BASE_POINTER, // which a function that realigns its stack may use instead
    VALUE_RETURN_ADDRESS,
    VALUE_COUNT,
};

// What an offset is added to.
enum frame_anchor {
    ANCHOR_UNKNOWN,
    ANCHOR_UNCHANGED, // the value is still in its register
    ANCHOR_CFA,
    ANCHOR_STACK_POINTER,
    ANCHOR_FRAME_POINTER,
    ANCHOR_BASE_POINTER,
};

// Each value is stored at its anchor plus its offset. The CFA is usually that sum itself.
struct frame_rule {
    int32_t offsets[VALUE_COUNT];
    uint8_t anchors[VALUE_COUNT];
    bool cfa_is_stored;
    bool is_signal_frame; // its caller was interrupted, and has made no call
};

// For an instruction of an object that is loaded. All zero if the object does not tell.
struct frame_rule frame_rule_at(const struct object *object, uintptr_t address);
