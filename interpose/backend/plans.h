// Work that a library is told of once, and then runs many times by a handle. entry_point_claim()
// chooses among these handlers, and a back end's own may end in them.
#pragma once

#include "interpose/backend/backend.h"

handler plan_make, plan_prepare, plan_run, plan_forget;

// What stands for the plan that a call was given. NULL if it has none.
const void *plan_given(const struct binding *binding, const struct call_frame *frame);

// For PLAN_RUN without a `describe`: the plan as it was described when it was made.
describer describe_by_plan;

// For a back end that learns of a plan in some other way, by the library's handle for it.
void plan_remember(const void *plan, const struct operation *operation);

// Keeps what the operation says of its call already: who made it, and how that fails. False if the
// plan is not known.
bool plan_recall(const void *plan, struct operation *operation);
