// A connection to one server of Redis or Valkey, logged in.
#pragma once

#include <hiredis/hiredis.h>

#include "cli/store/nodes.h"
#include "cli/store/tls.h"

struct link {
    redisContext *context; // NULL while it is closed
    struct tls *tls;
    bool has_answered;
};

// Here and below, the store's error says why it failed.
bool link_open(struct store *store, struct link *link, const struct node *node);
void link_close(struct link *link);

// The reply may be an error. Without a reply the link is closed, so that no late one is misread.
redisReply *link_exchange(struct store *store, struct link *link, const char *request, int length);
// The same, for a command in hiredis's format.
redisReply *link_ask(struct store *store, struct link *link, const char *format, ...);

// Makes the store's error of the server's.
bool reply_explain(struct store *store, const char *error);

// Frees the reply, and returns whether there was one that is no error.
bool reply_succeeded(struct store *store, redisReply *reply);
