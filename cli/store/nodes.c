#include "cli/store/nodes.h"

#include <stdlib.h>
#include <string.h>

bool node_equal(const struct node *a, const struct node *b) {
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

// No host means the teller's own, and "?" one that has not been given a name.
bool node_from(struct node *node, const char *host, int length, long long port,
               const struct node *teller) {
    if (length > LONGEST_HOST || (length && (!*host || *host == '?')) || port <= 0 ||
        port > UINT16_MAX)
        return false;
    *node = length ? (struct node){0} : *teller;
    if (length)
        memcpy(node->host, host, (size_t)length);
    node->port = (uint16_t)port;
    return true;
}

// An IPv6 address comes without brackets, so the port follows the last colon.
bool node_from_redirection(struct node *node, const char *error, const struct node *teller) {
    const char *space = strrchr(error, ' ');
    const char *colon = space ? strrchr(space, ':') : NULL;
    return colon && node_from(node, space + 1, (int)(colon - space - 1),
                              strtoll(colon + 1, NULL, 10), teller);
}

void nodes_add(struct nodes *nodes, const struct node *node) {
    for (int i = 0; i < nodes->count; i++)
        if (node_equal(&nodes->all[i], node))
            return;
    if (nodes->count < MOST_NODES)
        nodes->all[nodes->count++] = *node;
}

struct node nodes_next(struct nodes *nodes, const struct node *failed) {
    nodes->turn = (nodes->turn + 1) % nodes->count;
    if (node_equal(&nodes->all[nodes->turn], failed))
        nodes->turn = (nodes->turn + 1) % nodes->count;
    return nodes->all[nodes->turn];
}
