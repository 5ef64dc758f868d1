// The build runs this, and uses layout.ld only if the linker at hand does with it what is meant.
#include <sys/wait.h>
#include <unistd.h>

#include "interpose/process/pointers.c" // NOLINT(bugprone-suspicious-include)

static char target;
static char *volatile pointer = &target;

int main(void) {
    // A process must be able to end without the pointers, whatever the compiler has added.
    pid_t child = fork();
    if (child == 0)
        return 0;
    int status;
    if (waitpid(child, &status, 0) != child || status != 0 || pointer == &target)
        return 1;
    pointers_fill_in();
    return pointer != &target;
}
