// TLS on a socket that hiredis has connected.
//
// hiredis has a library for this, but Debian 12 and conda-forge build it without, and it does not
// check that a certificate names the host. So hiredis writes and reads the protocol, and OpenSSL
// carries the bytes.
#pragma once

#include "cli/store/store.h"

struct tls;

// Loads the authorities that are trusted. Here and below, the store's error says why it failed.
bool tls_prepare(struct store *store);

// NULL unless the server proves that it is `host`, which is a name or an IP address.
struct tls *tls_open(struct store *store, int socket, const char *host);

bool tls_send(struct store *store, struct tls *tls, const char *bytes, int length);

// Returns how many bytes came, or zero if it failed.
int tls_receive(struct store *store, struct tls *tls, char *bytes, int room);

// Takes NULL too, and leaves the socket open.
void tls_close(struct tls *tls);
