// The processes of a run, and the programs that they form. A process holds its seat until it ends
// or execs.
#pragma once

#include "ledger/hold.h"

enum member_role {
    ROLE_LEADER, // the first process of a program
    ROLE_FORK,
    ROLE_WORKER, // started by multiprocessing or joblib, in its parent's program
    ROLE_HELPER, // a program that outlives its parent by design, and computes nothing
};

enum program_state { PROGRAM_RUNNING, PROGRAM_STOPPING, PROGRAM_STOPPED };

#define KNOWN_ANCESTORS 6

// Who a process is in its program. Serial numbers are never used twice in a run, and none is zero.
struct lineage {
    uint32_t serial;
    uint32_t ancestors[KNOWN_ANCESTORS]; // nearest first
    ledger_ref parent;                   // its seat, while that has the first ancestor's number
};

// Which processes a measurement covers.
struct coverage {
    uint32_t serial;
    bool with_workers;
    uint32_t strand; // only the calls made for one thread, or zero
};

bool covers(struct coverage coverage, const struct lineage *lineage);

struct member {
    ledger_ref previous;
    enum member_role role;
    pthread_mutex_t holder;
    _Atomic pid_t pid;
    uint64_t pid_namespace;
    uint64_t program;
    struct lineage lineage;
    ledger_ref rank;            // see launches.h
    _Atomic ledger_ref region;  // that its main thread has open
    _Atomic uint32_t alarms;    // a bell, for its scopes that are passed
    _Atomic uint64_t cpu_noted; // its CPU clock when that was last read
    // Set if the thread that held the seat has ended before its process.
    _Atomic uint64_t start_time;
    // The state of the program, which each of its members carries.
    _Atomic enum program_state state;
    int stop_status; // an exit status, or minus a signal's number
    _Atomic bool computes;
    _Atomic bool signalled;
};

// What a fork or a worker takes over from the process that started it.
struct heritage {
    uint64_t program;
    struct lineage lineage; // but for its serial number
    ledger_ref rank;
};

struct heritage heritage_of(const struct ledger *ledger, const struct member *parent);

// Seats the calling process, in a new program if it has no heritage. NULL if there is no room.
struct member *member_join(struct ledger *ledger, enum member_role role,
                           const struct heritage *heritage);

// For the thread that joined, if it ends while its process goes on.
void member_outlive_thread(struct member *member);

// For a fork that has joined already, and that nobody is to wait for.
void members_mark_as_helper(struct ledger *ledger);

#define FOR_EACH_MEMBER(each, ledger) LEDGER_FOR_EACH(struct member, each, ledger, LIST_MEMBERS)

bool member_is_alive(const struct member *member);

// Whether it is alive, and its number means that process here.
bool member_is_reachable(const struct member *member, uint64_t pid_namespace);

// The seat of a live process, or NULL.
const struct member *members_find(struct ledger *ledger, pid_t pid);

// That of the calling process's parent, which may stand behind a few wrappers; or NULL.
const struct member *members_find_parent(struct ledger *ledger);

// The region of the nearest ancestor that has one open, or zero.
ledger_ref member_inherited_region(const struct ledger *ledger, const struct member *member);

// Brackets the way in of a new process, during which it has no seat.
void members_expect(struct ledger *ledger);
void members_arrived(struct ledger *ledger);

bool members_any_other(struct ledger *ledger);
// How many other processes are at work. Idle workers and helpers are left out.
int members_at_work(struct ledger *ledger);

void program_mark_computing(struct ledger *ledger, const struct member *member);

// Sends the budget's signal to each program that computes and has not had it.
void programs_signal(struct ledger *ledger);

// The live first process of the member's program, or zero.
pid_t program_leader(struct ledger *ledger, const struct member *member);

// Returns false if another thread has begun to stop the member's program.
bool program_begin_stop(struct ledger *ledger, const struct member *member, int stop_status);

// Kills the program's other processes. The first one only gets the signal of the stop, if any.
void program_finish_stop(struct ledger *ledger, const struct member *member);

// For a process at its end, if no other of the run will wait for it.
static inline void members_hand_in_cpu_time(struct ledger *ledger) {
    ledger->cpu_of_departed += own_cpu_time();
}
