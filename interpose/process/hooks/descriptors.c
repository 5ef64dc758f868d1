// The ways in which a program lets go of its standard output and error. console.h says why that
// matters.
#include <stdio.h>
#include <unistd.h>

#include "interpose/process/hooks/hooks.h"
#include "interpose/state/console.h"

static void note(int descriptor, int source) {
    if (descriptor != STDOUT_FILENO && descriptor != STDERR_FILENO)
        return;
    KEEP_ERRNO();
    console_note_change(descriptor, source);
}

// fclose() is left out: programs call it from their exit handlers, just before the report.
static void *on_close(struct binding *binding, struct call_frame *frame) {
    note((int)frame_word(frame, 0), CONSOLE_CLOSED);
    return binding->real;
}

static void *on_dup2(struct binding *binding, struct call_frame *frame) {
    if ((int)frame_word(frame, 0) >= 0)
        note((int)frame_word(frame, 1), (int)frame_word(frame, 0));
    return binding->real;
}

static void *on_freopen(struct binding *binding, struct call_frame *frame) {
    FILE *stream = frame_pointer(frame, 2);
    if (!frame_pointer(frame, 0) || (stream != stdout && stream != stderr))
        return binding->real;
    int descriptor = stream == stdout ? STDOUT_FILENO : STDERR_FILENO;
    arch_call(binding->real, frame, binding->hook.words);
    note(descriptor, frame->result[0] ? descriptor : CONSOLE_CLOSED);
    return NULL;
}

const struct entry_point descriptor_hooks[] = {
    {"close", 1, .handle = on_close},       {"dup2", 2, .handle = on_dup2},
    {"dup3", 3, .handle = on_dup2},         {"freopen", 3, .handle = on_freopen},
    {"freopen64", 3, .handle = on_freopen}, {0},
};
