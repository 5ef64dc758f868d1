#include "interpose/state/context.h"

#include "interpose/state/run.h"

bool context_is_main_thread(void) {
    if (!thread.kind)
        thread.kind = own_thread_id() == run.pid ? MAIN_THREAD : OTHER_THREAD;
    return thread.kind == MAIN_THREAD;
}

ledger_ref context_parents_region(int index) {
    return run.members[index]
               ? member_inherited_region(run.chain.ledgers[index], run.members[index])
               : 0;
}

struct context context_now(int index) {
    struct context context = {.layer = thread.regions.layer[index],
                              .strand = thread.regions.strand,
                              .pass = thread.regions.pass,
                              .paused = run.pauses > 0};
    if (!run.chain.ledgers[index]->lists[LIST_REGIONS])
        return context;
    if (thread.regions.depth)
        context.region = thread.regions.innermost[index];
    else
        context.region =
            (run.members[index] ? run.members[index]->region : 0) ?: context_parents_region(index);
    return context;
}

bool context_follows(void) {
    return !thread.regions.depth &&
           (!context_is_main_thread() || (run.members[0] && run.members[0]->lineage.parent));
}
