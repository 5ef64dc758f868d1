// For a build on x86-64 without Zydis.
#include "cli/decode/instruction.h"

const char *const why_no_decoder =
    "This build of flopspy cannot read machine code. Install Zydis 4 (Debian's libzydis-dev), and "
    "build flopspy again.";

bool instruction_decode(const uint8_t *code, size_t size, struct instruction *instruction) {
    (void)code;
    (void)size;
    (void)instruction;
    return false;
}
