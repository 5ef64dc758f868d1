// A thread's seat in one ledger, with private tables that spare it the search for a call's site.
#pragma once

#include "interpose/quick.h"
#include "ledger/budget.h"

#define KNOWN_SITES 2048

struct account {
    struct quick_entry quick[1 << QUICK_BITS];
    struct thread_seat *seat; // NULL in the child of a fork
    struct known_site {
        uint64_t key;
        struct site *site;
    } known[KNOWN_SITES];
};

// A quick table that matches nothing.
extern struct quick_entry no_quick_entries[1 << QUICK_BITS];

// Takes a seat for the calling thread, unless that has failed before.
struct account *account_open(int index);

// The calling thread's account in one of its runs. NULL if it can have none.
static inline struct account *account_of_thread(int index) {
    struct account *account = thread.accounts[index];
    return account && account->seat ? account : account_open(index);
}

struct site *account_site(struct account *account, struct ledger *ledger, const struct call *call);

// Code has been unloaded, so an address may come to mean another place.
void accounts_forget_sites(void);

void accounts_after_fork_in_child(void);
