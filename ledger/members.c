#include "ledger/members.h"

#include <unistd.h>

// How many processes that are no members may stand between a member and its parent.
#define MAX_WRAPPERS 3

bool covers(struct coverage coverage, const struct lineage *lineage) {
    if (lineage->serial == coverage.serial)
        return true;
    for (int i = 0; coverage.with_workers && i < KNOWN_ANCESTORS && lineage->ancestors[i]; i++)
        if (lineage->ancestors[i] == coverage.serial)
            return true;
    return false;
}

static bool lives_without_holder(const struct member *member) {
    return member->start_time && process_is_alive((struct process_id){
                                     member->pid, member->start_time, member->pid_namespace});
}

bool member_is_alive(const struct member *member) {
    return member->pid && (robust_is_held(&member->holder) || lives_without_holder(member));
}

bool member_is_reachable(const struct member *member, uint64_t pid_namespace) {
    return member_is_alive(member) && member->pid_namespace == pid_namespace;
}

static struct member *take_seat(struct ledger *ledger) {
    FOR_EACH_MEMBER(member, ledger) {
        if (!lives_without_holder(member) && robust_try_lock(&member->holder))
            return member;
    }
    struct member *member = ledger_allocate(ledger, sizeof *member, NEED_ESSENTIAL);
    if (member) {
        robust_init(&member->holder);
        robust_try_lock(&member->holder);
        ledger_append(ledger, LIST_MEMBERS, member);
    }
    return member;
}

struct heritage heritage_of(const struct ledger *ledger, const struct member *parent) {
    struct heritage heritage = {0};
    if (!parent)
        return heritage;
    heritage.program = parent->program;
    heritage.rank = parent->rank;
    heritage.lineage.parent = ledger_ref_of(ledger, parent);
    heritage.lineage.ancestors[0] = parent->lineage.serial;
    memcpy(heritage.lineage.ancestors + 1, parent->lineage.ancestors,
           (KNOWN_ANCESTORS - 1) * sizeof(uint32_t));
    // However deep the forks go, the program's first process is kept.
    uint32_t first = parent->lineage.ancestors[KNOWN_ANCESTORS - 1];
    if (first)
        heritage.lineage.ancestors[KNOWN_ANCESTORS - 1] = first;
    return heritage;
}

struct member *member_join(struct ledger *ledger, enum member_role role,
                           const struct heritage *heritage) {
    uint64_t program = heritage->program;
    uint64_t pid_namespace = own_pid_namespace();
    // A fork's clock starts afresh, but an exec's runs on.
    uint64_t cpu_so_far = role == ROLE_FORK ? 0 : clock_read(CLOCK_PROCESS_CPUTIME_ID);
    HOLD_LEDGER(ledger);
    struct member fellow = {.program = program ?: ++ledger->program_count};
    FOR_EACH_MEMBER(member, ledger) {
        if (member->program == program)
            fellow = *member;
    }
    struct member *member = take_seat(ledger);
    if (member) {
        member->role = role;
        member->lineage = heritage->lineage;
        member->lineage.serial = ++ledger->member_count;
        member->rank = heritage->rank;
        member->cpu_noted = cpu_so_far;
        member->region = 0;
        member->start_time = 0;
        member->pid = getpid();
        member->pid_namespace = pid_namespace;
        member->program = fellow.program;
        member->stop_status = fellow.stop_status;
        member->state = fellow.state;
        member->computes = fellow.computes;
        member->signalled = fellow.signalled;
    }
    return member;
}

void member_outlive_thread(struct member *member) {
    member->start_time = own_process_id().start_time;
}

const struct member *members_find(struct ledger *ledger, pid_t pid) {
    uint64_t pid_namespace = own_pid_namespace();
    FOR_EACH_MEMBER(member, ledger) {
        if (member->pid == pid && member_is_reachable(member, pid_namespace))
            return member;
    }
    return NULL;
}

void members_mark_as_helper(struct ledger *ledger) {
    struct member *self = (struct member *)members_find(ledger, getpid());
    if (self)
        self->role = ROLE_HELPER;
}

const struct member *members_find_parent(struct ledger *ledger) {
    FOR_EACH_ANCESTOR(ancestor, MAX_WRAPPERS) {
        const struct member *member = members_find(ledger, ancestor);
        if (member)
            return member;
    }
    return NULL;
}

ledger_ref member_inherited_region(const struct ledger *ledger, const struct member *member) {
    for (int i = 0; i < KNOWN_ANCESTORS; i++) {
        const struct member *parent = ledger_at(ledger, member->lineage.parent);
        if (!parent || parent->lineage.serial != member->lineage.ancestors[0])
            break;
        if (parent->region)
            return parent->region;
        member = parent;
    }
    return 0;
}

void members_expect(struct ledger *ledger) {
    ledger->last_start = (uint64_t)time(NULL);
    ledger->starting++;
}

void members_arrived(struct ledger *ledger) {
    int starting = ledger->starting;
    while (starting > 0 &&
           !atomic_compare_exchange_weak(&ledger->starting, &starting, starting - 1))
        continue;
}

bool members_any_other(struct ledger *ledger) {
    FOR_EACH_MEMBER(member, ledger) {
        if (member_is_alive(member) && member->pid != getpid())
            return true;
    }
    return false;
}

int members_at_work(struct ledger *ledger) {
    int count = 0;
    FOR_EACH_MEMBER(member, ledger) {
        count += member_is_alive(member) && member->pid != getpid() && member->role <= ROLE_FORK &&
                 member->state == PROGRAM_RUNNING;
    }
    return count;
}

void program_mark_computing(struct ledger *ledger, const struct member *member) {
    HOLD_LEDGER(ledger);
    FOR_EACH_MEMBER(fellow, ledger) {
        fellow->computes |= fellow->program == member->program;
    }
}

pid_t program_leader(struct ledger *ledger, const struct member *member) {
    uint64_t pid_namespace = own_pid_namespace();
    FOR_EACH_MEMBER(fellow, ledger) {
        if (fellow->program == member->program && fellow->role == ROLE_LEADER &&
            member_is_reachable(fellow, pid_namespace))
            return fellow->pid;
    }
    return 0;
}

void programs_signal(struct ledger *ledger) {
    uint64_t pid_namespace = own_pid_namespace();
    struct ledger_hold hold;
    ledger_lock(ledger, &hold);
    // Our own process is signalled last, since that may end it.
    bool self = false;
    FOR_EACH_MEMBER(member, ledger) {
        if (!member->computes || member->signalled || !member_is_reachable(member, pid_namespace))
            continue;
        FOR_EACH_MEMBER(fellow, ledger) {
            fellow->signalled |= fellow->program == member->program;
        }
        pid_t target = program_leader(ledger, member) ?: member->pid;
        if (target == getpid())
            self = true;
        else
            kill(target, ledger->settings.signal);
    }
    ledger_unlock(ledger, &hold);
    if (self)
        kill(getpid(), ledger->settings.signal);
}

bool program_begin_stop(struct ledger *ledger, const struct member *member, int stop_status) {
    HOLD_LEDGER(ledger);
    bool begins = member->state == PROGRAM_RUNNING;
    FOR_EACH_MEMBER(fellow, ledger) {
        if (begins && fellow->program == member->program) {
            fellow->stop_status = stop_status;
            fellow->state = PROGRAM_STOPPING;
        }
    }
    return begins;
}

void program_finish_stop(struct ledger *ledger, const struct member *member) {
    HOLD_LEDGER(ledger);
    // The first process goes first, or it would complain of its lost workers.
    pid_t leader = member->role == ROLE_LEADER ? 0 : program_leader(ledger, member);
    if (leader && member->stop_status < 0)
        kill(leader, -member->stop_status);
    FOR_EACH_MEMBER(fellow, ledger) {
        if (fellow->program != member->program)
            continue;
        fellow->state = PROGRAM_STOPPED;
        if (fellow != member && fellow->role != ROLE_LEADER &&
            member_is_reachable(fellow, member->pid_namespace)) {
            kill(fellow->pid, SIGKILL);
            fellow->pid = 0;
        }
    }
}
