// The build runs this, and uses layout.ld only if the linker at hand does with it what is meant.
#include "interpose/process/pointers.c" // NOLINT(bugprone-suspicious-include)

static char target;
static char *volatile pointer = &target;

int main(void) {
    if (pointer == &target)
        return 1;
    pointers_fill_in();
    return pointer != &target;
}
