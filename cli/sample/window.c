#include "cli/sample/window.h"

#include "cli/decode/instruction.h"

#define WINDOW_LENGTH 16

// A branch is taken to be followed if it goes back, as that of a loop does.
struct window window_at(const uint8_t *code, size_t size, size_t first) {
    struct window window = {0};
    struct instruction instruction;
    for (size_t at = first; window.instructions < WINDOW_LENGTH && at < size &&
                            instruction_decode(code + at, size - at, &instruction);) {
        window.instructions++;
        window.flops += instruction.flops;
        if (instruction.flow == FLOW_AWAY)
            break;
        bool is_taken = instruction.flow == FLOW_JUMP ||
                        (instruction.flow == FLOW_BRANCH && instruction.distance < 0);
        at += is_taken ? (size_t)instruction.distance : instruction.length;
    }
    return window;
}
