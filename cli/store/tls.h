// TLS on a socket that hiredis has connected.
//
// hiredis has a library for this, but Debian 12 and conda-forge build it without, and it does not
// check that a certificate names the host. So hiredis writes and reads the protocol, and OpenSSL
// carries the bytes.
#pragma once

#include "cli/store/store.h"

struct tls;

// The store's error says why each failed.
extern const struct tls_library {
    // Loads the authorities that are trusted.
    bool (*prepare)(struct store *store);
    // NULL unless the server proves that it is `host`, which is a name or an IP address.
    struct tls *(*open)(struct store *store, int socket, const char *host);
    bool (*send)(struct store *store, struct tls *tls, const char *bytes, int length);
    // Returns how many bytes came, or zero if it failed.
    int (*receive)(struct store *store, struct tls *tls, char *bytes, int room);
    // Leaves the socket open.
    void (*close)(struct tls *tls);
} tls_library;
