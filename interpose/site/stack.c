#include "interpose/site/stack.h"

#include "interpose/site/unwind.h"
#include "interpose/state/run.h"
#include "interpose/state/thread.h"

_Atomic bool has_interpreter;

// A worker's own frames, if it has any, lie under those of the thread that it works for.
static void inherit_python(struct python_stack *stack, const struct python_stack *opener) {
    int room = MAX_SCRIPT_DEPTH - opener->depth;
    stack->depth = stack->depth < room ? stack->depth : room;
    memcpy(stack->frames + stack->depth, opener->frames,
           (size_t)opener->depth * sizeof *opener->frames);
    stack->depth += opener->depth;
    stack->hash = hash_word(stack->hash, opener->hash);
    stack->has_user = opener->has_user;
}

static bool capture_python(struct python_stack *stack, bool whole) {
    python_capture(stack, whole);
    if (!stack->has_user && thread.origin && thread.origin->python.depth)
        inherit_python(stack, &thread.origin->python);
    return stack->depth;
}

// Where one interpreter has called the other, Python's line is taken.
static bool capture_script(struct stack *stack, uintptr_t caller, bool whole) {
    stack->has_python = capture_python(&stack->python, whole);
    if (!stack->has_python)
        stack->has_r = r_capture(&stack->r, caller, whole);
    return stack->has_python || stack->has_r;
}

void stack_capture(struct stack *stack, uintptr_t caller, flops_t bulk, bool is_operator) {
    bool whole = bulk >= run.stacks_from && run.stacks_from != FLOPS_MAX;
    stack->has_python = stack->has_r = false;
    if (has_interpreter && capture_script(stack, caller, whole)) {
        stack->depth = !is_operator;
        stack->direct_caller = caller;
        stack->hash = hash_word(stack->script_hash, is_operator ? 0 : caller);
        return;
    }
    bool unwinds = whole || (is_operator && run.stacks_from != FLOPS_MAX);
    stack->frames[0] = caller;
    stack->depth = (unwinds ? unwind_stack(caller, stack->frames) : 0) ?: 1;
    stack->hash = 0;
    for (int i = 0; i < stack->depth; i++)
        stack->hash = hash_word(stack->hash, stack->frames[i]);
}
