// Prints what the decoder that it is linked to makes of each instruction on standard input.
#include <stdio.h>

#include "cli/decode/instruction.h"

int main(void) {
    static const char *const flows[] = {
        [FLOW_ON] = "on", [FLOW_BRANCH] = "branch", [FLOW_JUMP] = "jump", [FLOW_AWAY] = "away"};
    static uint8_t code[1 << 20];
    size_t size = fread(code, 1, sizeof code, stdin);
    struct instruction each;
    for (size_t at = 0; at < size; at += each.length) {
        if (!instruction_decode(code + at, size - at, &each))
            return puts("undecoded") < 0;
        printf("%u %s %lld\n", each.flops, flows[each.flow], (long long)each.distance);
    }
    return 0;
}
