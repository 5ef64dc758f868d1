// The processes of a run, and the programs that they form. A process holds its seat until it ends
// or execs.
#pragma once

#include "ledger/ledger.h"

enum member_role {
    ROLE_LEADER, // the first process of a program
    ROLE_FORK,
    ROLE_WORKER, // started by multiprocessing or joblib, in its parent's program
    ROLE_HELPER, // a program that outlives its parent by design, and computes nothing
};

enum program_state { PROGRAM_RUNNING, PROGRAM_STOPPING, PROGRAM_STOPPED };

struct member {
    ledger_ref previous;
    enum member_role role;
    pthread_mutex_t holder;
    pid_t pid;
    uint64_t pid_namespace;
    uint64_t program;
    _Atomic uint64_t
        start_time; // set if the thread that held the seat has ended before its process
    // The state of the program, which each of its members carries.
    _Atomic enum program_state state;
    int stop_status; // an exit status, or minus a signal's number
    bool computes;
    bool signalled;
};

// Seats the calling process in `program`, or in a new one if that is zero. NULL if there is no
// room.
struct member *member_join(struct ledger *ledger, enum member_role role, uint64_t program);
void member_leave(struct member *member);

// For the thread that joined, if it ends while its process goes on.
void member_outlive_thread(struct member *member);

// The program of a live process, or zero.
uint64_t members_program_of(struct ledger *ledger, pid_t pid);

// Brackets the way in of a new process, during which it has no seat.
void members_expect(struct ledger *ledger);
void members_arrived(struct ledger *ledger);

bool members_any_other(struct ledger *ledger);
// How many other processes are, or may soon be, at work. Idle workers and helpers are left out.
int members_at_work(struct ledger *ledger);

// Of the whole run so far, as far as its processes are alive or have been waited for.
uint64_t members_cpu_time(struct ledger *ledger);

void program_mark_computing(struct ledger *ledger, const struct member *member);

// Sends the budget's signal to each program that computes and has not had it.
void programs_signal(struct ledger *ledger);

// The live first process of the member's program, or zero.
pid_t program_leader(struct ledger *ledger, const struct member *member);

// Returns false if another thread has begun to stop the member's program.
bool program_begin_stop(struct ledger *ledger, const struct member *member, int stop_status);

// Kills the program's other processes. The first one only gets the signal of the stop, if any.
void program_finish_stop(struct ledger *ledger, const struct member *member);
