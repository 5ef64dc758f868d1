// Operations that are described once and run many times, by the library's handle for each.
#pragma once

#include "interpose/charge/operation.h"

void plan_remember(const void *plan, const struct operation *operation);

// Keeps what the operation says of its call already: who made it, and how that fails. False if the
// plan is not known.
bool plan_recall(const void *plan, struct operation *operation);

void plan_forget(const void *plan);
