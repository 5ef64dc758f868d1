// Where shared budgets are kept: for each name, a head and a record for each holder of a lease.
// A store only reads, and writes if nothing has changed. The rules are in account.c.
#pragma once

#include "base/text.h"
#include "settings/settings.h"

// An empty text is a record that is not there.
struct contents {
    uint64_t now; // the store's time, in milliseconds
    const char *head;
    const char *own;
    struct list holders; // if all were asked for
};

struct store_change {
    const char *old_head; // NULL if the head neither matters nor changes
    const char *new_head;
    const char *holder; // NULL to drop every holder
    const char *old_record;
    const char *new_record;
    // If others have only taken or returned leases meanwhile, a store may make the same change to
    // the head as it is, provided that it fits. Otherwise a thousand hosts would take turns.
    bool may_shift;
};

enum store_result { STORE_DONE, STORE_CONFLICT, STORE_FAILED };

struct store {
    const struct settings *settings;
    const struct store_kind *kind;
    void *connection;
    char error[300]; // why the last thing failed, as a phrase
};

struct store_kind {
    bool (*read)(struct store *store, struct arena *arena, const char *holder, bool all,
                 struct contents *contents);
    enum store_result (*swap)(struct store *store, const struct store_change *change);
    // Why a crash might lose a write, or NULL. A kind that never does leaves it out.
    const char *(*doubt)(struct store *store);
};

extern const struct store_kind redis_store;
extern const struct store_kind file_store;

static inline struct store store_of(const struct settings *settings) {
    return (struct store){settings, settings->store.port ? &redis_store : &file_store, NULL, ""};
}

// Returns false, for the caller to return.
__attribute__((format(printf, 2, 3))) bool store_fail(struct store *store, const char *format, ...);
