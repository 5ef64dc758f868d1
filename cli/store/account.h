// A shared budget's records, and the rules by which runs take leases of it.
//
// A lease is charged when it is granted, and a holder lowers its own before the store hears of it.
// So whatever is lost, the store never knows of less than may be spent. A holder writes totals, not
// increments, and only over the record that it read, so a repeated request changes nothing.
#pragma once

#include "cli/store/store.h"

#define RECORD_UNREADABLE \
    "its record is damaged, or of a newer flopspy. Upgrade, or use another name"
#define STORE_CROWDED "too many hosts are writing to it at once"

struct head {
    uint64_t identity; // another one each time that the budget is created or reset
    flops_t limit;
    flops_t charged; // to runs that have ended, and leased to the others
    uint64_t holders;
    uint64_t scarce_until; // somebody is waiting, so nobody is to keep more than they need
    enum head_state {
        HEAD_SET,       // by flopspy budget
        HEAD_BROKEN,    // it vanished or went back while it was in use
        HEAD_AUTOMATIC, // a run found none, and created it
    } state;
};

struct holder {
    flops_t granted;
    flops_t spent;
    uint64_t serial;
    uint64_t silent_from; // when it is given up, if it has not written again
    char name[128];
};

bool head_read(const char *text, struct head *head);
const char *head_text(struct arena *arena, const struct head *head);
bool holder_read(const char *text, struct holder *holder);

uint64_t random_number(void);

// One run's side.
struct account {
    struct store store;
    char id[24];
    char name[128];
    uint64_t heartbeat; // in milliseconds
    struct head head;   // as last seen
    uint64_t serial;    // of the last record that the store is known to have had
    uint64_t next_survey;
    bool has_created;
    // A run that has left may come back for a straggler, as a new holder.
    flops_t left_with;    // what it had spent then
    flops_t leaving_with; // the same, of an attempt whose outcome is not known
    bool has_tried_leaving;
};

struct position {
    flops_t spent;
    flops_t granted;
    flops_t needed; // in all, for the call that waits; or zero
    flops_t wished; // beyond what is spent, to last a while
    bool is_leaving;
};

enum answer {
    ANSWER_GRANTED,   // `granted` is what the run may now spend in all
    ANSWER_GIVE_BACK, // lower it to what is spent, and ask again
    ANSWER_WAIT,      // others hold what is needed, and have been asked for it
    ANSWER_DENIED,
    ANSWER_UNREACHABLE, // the store's error says why, for this and the next
    ANSWER_BROKEN,
};

// Finds the budget, or creates it if a limit is given. If that fails, the store's error says why.
bool account_open(struct account *account, const struct settings *settings);

enum answer account_update(struct account *account, struct position *position);

// What silent holders have not spent, as far as the store knows.
flops_t account_stranded(struct account *account);
