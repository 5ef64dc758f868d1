// Putting a call's names and places in a ledger, where they outlive this process and its plug-ins.
// Each returns zero if the ledger is full.
#pragma once

#include "interpose/charge/charge.h"
#include "ledger/threads.h"

ledger_ref intern_library(struct ledger *ledger, const struct object *object);
ledger_ref intern_stack(struct ledger *ledger, const struct stack *stack);

// All but its thread, process and context.
struct site_key intern_site_key(struct ledger *ledger, const struct call *call,
                                enum site_timing timing);
