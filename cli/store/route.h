// Takes a command to the server that has the budget.
//
// A budget is one key, so in a Redis Cluster it lives on one node, and the others point there. That
// changes when its slot is moved, or when a replica takes over. One connection is kept, to the node
// that answered last. If that fails, the next request begins at another node that the cluster has
// named, since the one in the store's address may be gone too.
#pragma once

#include "cli/store/link.h"

// Takes hiredis's format. NULL if it fails, or the reply is an error; the store's error says why.
// A command that may have been carried out is never sent again here.
redisReply *route_command(struct store *store, const char *format, ...);
