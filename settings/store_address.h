// Where a shared budget is kept.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PASSWORD_VARIABLE "FLOPSPY_STORE_PASSWORD"
#define PASSWORD_FILE_VARIABLE "FLOPSPY_STORE_PASSWORD_FILE"
// OpenSSL's own names for the authorities that it trusts.
#define CA_FILE_VARIABLE "SSL_CERT_FILE"
#define CA_FOLDER_VARIABLE "SSL_CERT_DIR"

#define LONGEST_HOST 255

// Takes why a store might lose a write.
#define STORE_DOUBT \
    "warning: the store %s, so after a crash a budget could be spent again. Set appendonly yes " \
    "and appendfsync always there."

struct store_address {
    char shown[160];
    char place[512]; // a host, or an absolute path
    char user[64];
    uint16_t port; // zero for a file
    uint16_t database;
    bool has_tls;
};

// Returns NULL, or what is wrong and a form that works.
const char *store_address_parse(const char *text, struct store_address *address);

bool store_address_equal(const struct store_address *a, const struct store_address *b);
