// Putting a call's names and places in a ledger, where they outlive this process and its plug-ins.
// Each returns zero if the ledger is full.
#pragma once

#include "interpose/site/stack.h"

ledger_ref intern_library(struct ledger *ledger, const struct object *object);
ledger_ref intern_stack(struct ledger *ledger, const struct stack *stack);
