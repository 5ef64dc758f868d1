#include "interpose/site/stack.h"

#include "interpose/call.h"
#include "interpose/run.h"
#include "interpose/site/unwind.h"

static bool inherit_python(struct python_stack *stack) {
    const struct python_stack *opener = thread.origin ? &thread.origin->python : NULL;
    if (opener)
        memcpy(stack, opener,
               (size_t)((const char *)(opener->frames + opener->depth) - (const char *)opener));
    return opener && opener->depth;
}

void stack_capture(struct stack *stack, uintptr_t caller, flops_t bulk, bool is_operator) {
    bool whole = bulk >= run.stacks_from && run.stacks_from != AMOUNT_MAX;
    stack->has_python =
        python_object && (python_capture(&stack->python, whole) || inherit_python(&stack->python));
    if (stack->has_python) {
        stack->depth = !is_operator;
        stack->direct_caller = caller;
        stack->hash = hash_word(stack->python.hash, is_operator ? 0 : caller);
        return;
    }
    if ((whole || (is_operator && run.stacks_from != AMOUNT_MAX)) && stack_unwind(stack, caller))
        return;
    stack->hash = hash_word(0, caller);
    stack->depth = 1;
    stack->frames[0] = caller;
}
