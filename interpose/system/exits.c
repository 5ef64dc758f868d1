// The ways in which a program leaves a call, ends, or learns that a worker has ended.
#include "interpose/call.h"
#include "interpose/run.h"
#include "interpose/stop.h"
#include "interpose/system/system.h"

// R and Octave leave their error handlers, and with them the BLAS call, by a jump.
static void *on_longjmp(struct binding *binding, struct call_frame *frame) {
    (void)frame;
    call_abandon();
    return binding->real;
}

static void *on_throw(struct binding *binding, struct call_frame *frame) {
    (void)frame;
    call_abandon_if_quick();
    return binding->real;
}

// These run no exit handlers, and may be called from a signal handler.
static void *on_exit_now(struct binding *binding, struct call_frame *frame) {
    run_finish((int)frame_word(frame, 0));
    return binding->real;
}

// A worker cannot give its program's first process an exit status. That process takes it here,
// when it notices that a worker is gone.
static void *on_wait(struct binding *binding, struct call_frame *frame) {
    if (!run_has_budget())
        return binding->real;
    stop_if_program_stopped();
    arch_call(binding->real, frame, binding->hook.words);
    stop_if_program_stopped();
    return NULL;
}

const struct system_hook exit_hooks[] = {
    {"longjmp", on_longjmp, 2, NULL},
    {"_longjmp", on_longjmp, 2, NULL},
    {"siglongjmp", on_longjmp, 2, NULL},
    {"__longjmp_chk", on_longjmp, 2, NULL},
    {"_exit", on_exit_now, 1, NULL},
    {"_Exit", on_exit_now, 1, NULL},
    {"quick_exit", on_exit_now, 1, NULL},
    {"wait", on_wait, 1, NULL},
    {"waitpid", on_wait, 3, NULL},
    {"wait3", on_wait, 3, NULL},
    {"wait4", on_wait, 4, NULL},
    {"waitid", on_wait, 4, NULL},
    {0},
};

const struct system_hook unwinder_hooks[] = {
    {"_Unwind_RaiseException", on_throw, 1, NULL},
    {0},
};
