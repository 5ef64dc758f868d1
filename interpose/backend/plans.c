#include "interpose/backend/plans.h"

#include "interpose/backend/handles.h"

static struct handle_table plans = {.value_size = sizeof(struct operation)};

void plan_remember(const void *plan, const struct operation *operation) {
    HOLD_BRIEF_LOCK();
    struct operation *kept = handle_add(&plans, plan);
    if (kept)
        *kept = *operation;
}

bool plan_recall(const void *plan, struct operation *operation) {
    HOLD_BRIEF_LOCK();
    const struct operation *kept = handle_find(&plans, plan);
    if (kept) {
        struct operation call = *operation;
        *operation = *kept;
        // PyTorch runs a transposed convolution forward as another's gradient.
        operation->direction = call.direction ?: kept->direction;
        operation->is_operator = call.is_operator;
        operation->failure = call.failure;
    }
    return kept;
}

void plan_forget(const void *plan) {
    HOLD_BRIEF_LOCK();
    handle_remove(&plans, plan);
}
