// From the stacks of a ledger to places that people know.
#pragma once

#include "ledger/records.h"
#include "report/model/ownership.h"
#include "report/model/symbols.h"

struct stack_resolver {
    struct arena *arena;
    const struct ledger *ledger;
    struct list modules;
    struct map index;
};

// Name every stack of interest, resolve them in one go, then read them.
void stacks_want(struct stack_resolver *stacks, ledger_ref stack);
const char *stacks_resolve(struct stack_resolver *stacks, resolver *resolve);
struct list stacks_places(struct stack_resolver *stacks, ledger_ref stack);

const char *module_path(const struct ledger *ledger, ledger_ref module);
