// For a build without OpenSSL.
#include "cli/store/tls.h"

bool tls_prepare(struct store *store) {
    return store_fail(store, "this flopspy was built without TLS. Install libssl-dev and build it "
                             "again, or use redis:// through a tunnel");
}

struct tls *tls_open(struct store *store, int socket, const char *host) {
    (void)socket, (void)host;
    tls_prepare(store);
    return NULL;
}

bool tls_send(struct store *store, struct tls *tls, const char *bytes, int length) {
    (void)tls, (void)bytes, (void)length;
    return tls_prepare(store);
}

// NOLINTNEXTLINE(readability-non-const-parameter)
int tls_receive(struct store *store, struct tls *tls, char *bytes, int room) {
    (void)tls, (void)bytes, (void)room;
    return tls_prepare(store);
}

void tls_close(struct tls *tls) {
    (void)tls;
}
