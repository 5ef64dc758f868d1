// The servers of a Redis Cluster, and the replies by which one points at another.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "settings/store_address.h"

// Any node that is up knows the way, so a large cluster need not be known whole.
#define MOST_NODES 32

struct node {
    char host[LONGEST_HOST + 1];
    uint16_t port;
};

struct nodes {
    struct node all[MOST_NODES];
    int count;
    int turn;
};

bool node_equal(const struct node *a, const struct node *b);

// From a host and port that `teller` gave. False if they name no server.
bool node_from(struct node *node, const char *host, int length, long long port,
               const struct node *teller);

// From the error "MOVED 3999 10.0.0.7:6379", or the same with ASK.
bool node_from_redirection(struct node *node, const char *error, const struct node *teller);

// Unless it is there, or there is no room.
void nodes_add(struct nodes *nodes, const struct node *node);

// The next in turn, and another than `failed` if there is one.
struct node nodes_next(struct nodes *nodes, const struct node *failed);
