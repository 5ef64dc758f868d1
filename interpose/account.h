// A thread's seat in one ledger, with private tables that spare it the search for a call's site.
#pragma once

#include "interpose/call.h"
#include "ledger/budget.h"

#define QUICK_BITS 8
#define KNOWN_SITES 2048

// All that a wrapper needs to count a small call that is like an earlier one.
struct quick_entry {
    _Alignas(CACHE_LINE) uintptr_t caller;
    const struct binding *binding;
    int64_t key[QUICK_KEY_SIZE];
    uint64_t flops;
    struct row *row;
    struct lease *lease;
};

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

// The calling thread's account in one of its runs. NULL if it can have none.
struct account *account_of_thread(int index);

struct site *account_site(struct account *account, struct ledger *ledger, const struct call *call);

// Code has been unloaded, so an address may come to mean another place.
void accounts_forget_sites(void);

void accounts_after_fork_in_child(void);
