#include "interpose/cpu_time.h"

#include "interpose/run.h"

static __thread bool has_entered;

// Calls on several threads overlap, and the time that they share must count once.
static _Atomic int calls_in_flight;
static _Atomic uint64_t counted_until;

void cpu_time_enter(void) {
    has_entered = true;
    if (calls_in_flight == 0)
        counted_until = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    calls_in_flight++;
}

void cpu_time_leave(uint64_t elapsed) {
    if (!has_entered)
        return;
    has_entered = false;
    uint64_t now = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t since = counted_until;
    while (since < now && !atomic_compare_exchange_weak(&counted_until, &since, now))
        continue;
    calls_in_flight--;
    for (int i = 0; i < run.chain.depth; i++) {
        run.chain.ledgers[i]->long_calls_cpu += now > since ? now - since : 0;
        run.chain.ledgers[i]->long_calls_elapsed += elapsed;
    }
}

void cpu_time_after_fork_in_child(void) {
    has_entered = false;
    calls_in_flight = 0;
}
