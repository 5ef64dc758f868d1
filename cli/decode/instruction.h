// What one machine instruction does, as far as sampling and auditing care.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum flow {
    FLOW_ON,     // to the next instruction, perhaps after a call
    FLOW_BRANCH, // there, or by `distance`
    FLOW_JUMP,   // by `distance`
    FLOW_AWAY,   // to a place that the instruction does not tell
};

struct instruction {
    uint32_t length;
    uint32_t
        flops; // one for each lane that adds, multiplies, divides or takes a root; two if fused
    enum flow flow;
    int64_t distance; // from its first byte
};

// Returns false if the bytes do not begin with a whole instruction.
bool instruction_decode(const uint8_t *code, size_t size, struct instruction *instruction);

// NULL, or a sentence that says what this build lacks to decode any, and how to get it.
extern const char *const why_no_decoder;
