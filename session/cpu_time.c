#include "session/cpu_time.h"

#include <unistd.h>

#include "session/job.h"

#define MAX_ANCESTORS 64

static void note_cpu_time(struct ledger *ledger, struct member *member) {
    uint64_t noted = member->cpu_noted;
    pid_t pid = member->pid;
    clockid_t clock;
    uint64_t now = pid && clock_getcpuclockid(pid, &clock) == 0 ? clock_read(clock) : 0;
    if (now > noted && atomic_compare_exchange_strong(&member->cpu_noted, &noted, now))
        ledger->cpu_noted += now - noted;
}

// Whether its time will reach the run through one of its ancestors.
static bool is_awaited(struct ledger *ledger) {
    // From another namespace, the ancestors cannot be seen.
    if (own_pid_namespace() != ledger->first.pid_namespace)
        return true;
    FOR_EACH_ANCESTOR(ancestor, MAX_ANCESTORS) {
        if (members_find(ledger, ancestor) || run_is_held_by(ledger, ancestor))
            return true;
    }
    return false;
}

// A process that only helps is spared the system calls, which its sandbox might forbid.
void member_leave(struct ledger *ledger, struct member *member) {
    if (member->pid != getpid())
        return;
    bool leads_rank = rank_is_led_by_caller(ledger, member->rank);
    if (leads_rank)
        rank_state_of(ledger, member->rank)->has_left = true;
    if (member->computes)
        note_cpu_time(ledger, member);
    bool hands_in = (leads_rank || member->computes) && !run_is_held_by(ledger, getpid()) &&
                    !is_awaited(ledger);
    // Any thread may be the one to exit, so the mutex is left for the kernel to release.
    if (atomic_exchange(&member->pid, 0) && hands_in)
        members_hand_in_cpu_time(ledger);
}

void members_note_cpu_time(struct ledger *ledger) {
    uint64_t pid_namespace = own_pid_namespace();
    FOR_EACH_MEMBER(member, ledger) {
        if (member->computes && member_is_reachable(member, pid_namespace))
            note_cpu_time(ledger, member);
    }
}

uint64_t members_cpu_time(struct ledger *ledger) {
    uint64_t pid_namespace = own_pid_namespace();
    uint64_t total = ledger->cpu_of_departed;
    FOR_EACH_MEMBER(member, ledger) {
        if (member_is_reachable(member, pid_namespace))
            total += member->pid == getpid() ? own_cpu_time() : process_cpu_time(member->pid);
    }
    uint64_t before = ledger->cpu_before;
    total = total > before ? total - before : 0;
    members_note_cpu_time(ledger);
    return total > ledger->cpu_noted ? total : ledger->cpu_noted;
}
