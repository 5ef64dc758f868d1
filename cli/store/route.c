#include "cli/store/route.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/system.h"

// While a slot changes hands, two nodes may point at each other for a moment.
#define MOST_HOPS 24
#define HOPS_WITHOUT_PAUSE 3
#define PAUSE (100 * MILLISECOND)

#define LONGEST_SURVEY_INTERVAL (60 * SECOND)

struct route {
    struct link link;
    struct node node;   // that the link is to, or will be
    struct nodes nodes; // the first is the one in the store's address
    uint64_t next_survey;
    uint64_t survey_interval;
};

static struct route *route_of(struct store *store) {
    const struct store_address *address = &store->settings->store;
    struct route *route = store->connection;
    if (!route && (route = store->connection = calloc(1, sizeof *route))) {
        snprintf(route->node.host, sizeof route->node.host, "%.*s", LONGEST_HOST, address->place);
        route->node.port = address->port;
        nodes_add(&route->nodes, &route->node);
        route->survey_interval = SECOND;
    }
    return route;
}

// Each range of slots is its two ends, its primary, and its replicas. A node is a host and a port.
static void note_nodes(struct route *route, const redisReply *ranges) {
    route->nodes.count = 1;
    for (size_t i = 0; i < ranges->elements; i++) {
        for (size_t j = 2; j < ranges->element[i]->elements; j++) {
            const redisReply *told = ranges->element[i]->element[j];
            struct node node;
            if (told->elements >= 2 &&
                node_from(&node, told->element[0]->str, (int)told->element[0]->len,
                          told->element[1]->integer, &route->node))
                nodes_add(&route->nodes, &node);
        }
    }
}

// Often at first, since a new replica is not listed at once. A server that is in no cluster, or
// does not let this user ask, is not asked again.
static void survey_if_due(struct store *store, struct route *route) {
    if (clock_now() < route->next_survey)
        return;
    redisReply *reply = link_ask(store, &route->link, "CLUSTER SLOTS");
    bool is_refused = reply && reply->type != REDIS_REPLY_ARRAY;
    if (reply && !is_refused)
        note_nodes(route, reply);
    freeReplyObject(reply);
    route->next_survey = is_refused ? UINT64_MAX : clock_now() + route->survey_interval;
    if (route->survey_interval < LONGEST_SURVEY_INTERVAL)
        route->survey_interval *= 2;
}

static bool follow(struct store *store, struct route *route, const char *redirection) {
    struct node node;
    if (!node_from_redirection(&node, redirection, &route->node))
        return store_fail(store, "it is in a cluster, and cannot name the node that has this "
                                 "budget. Set cluster-announce-hostname on each");
    link_close(&route->link);
    route->node = node;
    nodes_add(&route->nodes, &node);
    return true;
}

static redisReply *deliver(struct store *store, struct route *route, const char *request,
                           int length) {
    struct link *link = &route->link;
    bool is_asked = false;
    for (int hop = 0; hop < MOST_HOPS; hop++) {
        if (hop >= HOPS_WITHOUT_PAUSE)
            sleep_for(PAUSE);
        if (!link->context && !link_open(store, link, &route->node))
            return NULL;
        // A node that is being given a slot serves it only to those who say that they were sent.
        if (is_asked && !reply_succeeded(store, link_ask(store, link, "ASKING")))
            return NULL;
        redisReply *reply = link_exchange(store, link, request, length);
        if (!reply || reply->type != REDIS_REPLY_ERROR)
            return reply;
        is_asked = starts_with(reply->str, "ASK ");
        bool goes_on =
            is_asked || starts_with(reply->str, "MOVED ")
                ? follow(store, route, reply->str)
                : starts_with(reply->str, "TRYAGAIN") || reply_explain(store, reply->str);
        freeReplyObject(reply);
        if (!goes_on)
            return NULL;
    }
    store_fail(store, "the nodes of its cluster point at each other. See what redis-cli --cluster "
                      "check says");
    return NULL;
}

static void give_up_on_node(struct store *store, struct route *route) {
    if (!node_equal(&route->node, &route->nodes.all[0])) {
        char why[sizeof store->error];
        memcpy(why, store->error, sizeof why);
        store_fail(store, "at its cluster's node %s:%d, %s", route->node.host, route->node.port,
                   why);
    }
    link_close(&route->link);
    route->node = nodes_next(&route->nodes, &route->node);
}

redisReply *route_command(struct store *store, const char *format, ...) {
    struct route *route = route_of(store);
    if (!route) {
        store_fail(store, "there is no memory");
        return NULL;
    }
    char *request = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = redisvFormatCommand(&request, format, arguments);
    va_end(arguments);
    redisReply *reply = deliver(store, route, request, length);
    redisFreeCommand(request);
    if (reply)
        survey_if_due(store, route);
    else
        give_up_on_node(store, route);
    return reply;
}
