// Just enough of a decoder to move the first instructions of a compiled function.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum instruction_kind { INSTRUCTION_PLAIN, INSTRUCTION_JUMP, INSTRUCTION_BRANCH };

struct instruction {
    enum instruction_kind kind;
    int length;
    int displacement_at; // of an operand relative to the instruction pointer, or 0
    uint8_t condition;   // of a branch
    const uint8_t *target;
};

// False for calls, returns and whatever else is not known to be safe to move.
bool instruction_decode(const uint8_t *code, struct instruction *instruction);
