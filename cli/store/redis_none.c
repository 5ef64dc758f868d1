// For a build without hiredis.
#include "cli/store/store.h"

static bool refuse(struct store *store, struct arena *arena, const char *holder, bool all,
                   struct contents *contents) {
    (void)arena, (void)holder, (void)all, (void)contents;
    return store_fail(store, "this flopspy was built without hiredis. Install libhiredis-dev and "
                             "build it again, or use file:PATH");
}

// Nothing follows a read that fails.
const struct store_kind redis_store = {.read = refuse};
