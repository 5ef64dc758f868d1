#include "interpose/charge/marks.h"

#include "interpose/charge/account.h"
#include "interpose/state/run.h"
#include "ledger/intervals.h"

static __thread pid_t thread_id;
static __thread struct intervals *open_in[MAX_RUN_DEPTH];

void marks_enter(uint64_t now) {
    for (int i = 0; i < run.chain.depth; i++) {
        struct ledger *ledger = run.chain.ledgers[i];
        struct account *account = ledger->sampling.method ? account_of_thread(i) : NULL;
        if (!account || !run.members[i])
            continue;
        thread_id = thread_id ?: own_thread_id();
        struct thread_id id = {run.pid, thread_id, run.members[i]->pid_namespace};
        struct intervals *intervals = intervals_of(ledger, account->seat, id);
        if (intervals && now) {
            atomic_store_explicit(&intervals->open_since, now, memory_order_relaxed);
            open_in[i] = intervals;
        } else if (intervals) {
            atomic_store_explicit(&intervals->has_unmarked_calls, true, memory_order_relaxed);
        }
    }
}

void marks_leave(void) {
    for (int i = 0; i < run.chain.depth; i++) {
        if (open_in[i])
            intervals_close(open_in[i], clock_now());
        open_in[i] = NULL;
    }
}

void marks_after_fork_in_child(void) {
    thread_id = 0;
    memset(open_in, 0, sizeof open_in);
}
