// For a build without OpenSSL.
#include "cli/store/tls.h"

static bool refuse(struct store *store) {
    return store_fail(store, "this flopspy was built without TLS. Install libssl-dev and build it "
                             "again, or use redis:// through a tunnel");
}

// Nothing follows that.
const struct tls_library tls_library = {.prepare = refuse};
