// The named regions that programs open, as a tree, and how long each process has been in them.
#pragma once

#include "ledger/records.h"

// Past this many, each new name is "other".
#define MAX_REGIONS 4096
#define MAX_REGION_DEPTH 64
#define REGION_NAME_SIZE 252

struct region_key {
    ledger_ref parent;
    char name[REGION_NAME_SIZE]; // only as far as its zero
};

struct visits {
    _Atomic uint64_t count;
    _Atomic uint64_t clock; // regions.c has its layout
};

// These return zero or NULL if the ledger is full.
ledger_ref intern_region(struct ledger *ledger, ledger_ref parent, const char *name);
struct visits *intern_visits(struct ledger *ledger, ledger_ref region, ledger_ref process);

void visits_enter(struct visits *visits, uint64_t now);
void visits_leave(struct visits *visits, uint64_t now);

// With the visits that have not ended, up to now.
uint64_t visits_nanoseconds(const struct visits *visits);
