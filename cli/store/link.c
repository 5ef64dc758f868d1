#include "cli/store/link.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/system.h"

#define SET_PASSWORD "Set " PASSWORD_VARIABLE " or " PASSWORD_FILE_VARIABLE

static const struct timeval patience = {2, 0};

void link_close(struct link *link) {
    if (link->tls)
        tls_library.close(link->tls);
    redisFree(link->context);
    *link = (struct link){0};
}

static void *exchange_plain(struct store *store, struct link *link, const char *request,
                            int length) {
    redisContext *context = link->context;
    void *reply = NULL;
    errno = 0;
    if (redisAppendFormattedCommand(context, request, (size_t)length) == REDIS_OK &&
        redisGetReply(context, &reply) == REDIS_OK)
        return reply;
    if (errno == EAGAIN)
        store_fail(store, "it does not answer");
    else
        store_fail(store, "%s%s", context->errstr,
                   link->has_answered ? "" : ". If that port has TLS, write rediss://");
    return NULL;
}

static void *exchange_encrypted(struct store *store, struct link *link, const char *request,
                                int length) {
    redisReader *reader = link->context->reader;
    void *reply = NULL;
    char bytes[16384];
    if (!tls_library.send(store, link->tls, request, length))
        return NULL;
    for (int count;
         !reply && (count = tls_library.receive(store, link->tls, bytes, sizeof bytes));) {
        if (redisReaderFeed(reader, bytes, (size_t)count) != REDIS_OK ||
            redisReaderGetReply(reader, &reply) != REDIS_OK) {
            store_fail(store, "%s", reader->errstr);
            return NULL;
        }
    }
    return reply;
}

redisReply *link_exchange(struct store *store, struct link *link, const char *request, int length) {
    redisReply *reply = NULL;
    if (length < 0)
        store_fail(store, "there is no memory");
    else
        reply = (link->tls ? exchange_encrypted : exchange_plain)(store, link, request, length);
    link->has_answered = true;
    if (!reply)
        link_close(link);
    return reply;
}

redisReply *link_ask(struct store *store, struct link *link, const char *format, ...) {
    char *request = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = redisvFormatCommand(&request, format, arguments);
    va_end(arguments);
    redisReply *reply = link_exchange(store, link, request, length);
    redisFreeCommand(request);
    return reply;
}

bool reply_explain(struct store *store, const char *error) {
    if (starts_with(error, "NOAUTH"))
        return store_fail(store, "it needs a password. " SET_PASSWORD);
    if (starts_with(error, "CLUSTERDOWN"))
        return store_fail(store, "its cluster is down, or no node serves this budget. See what "
                                 "redis-cli --cluster check says");
    if (strstr(error, "SELECT is not allowed in cluster mode"))
        return store_fail(store, "a cluster has one database. Leave the number out of the address");
    return store_fail(store, "%s", error);
}

bool reply_succeeded(struct store *store, redisReply *reply) {
    bool succeeded =
        reply && (reply->type != REDIS_REPLY_ERROR || reply_explain(store, reply->str));
    freeReplyObject(reply);
    return succeeded;
}

// A user who needs no password logs in with any, such as an empty one.
static bool log_in(struct store *store, struct link *link) {
    const char *user = store->settings->store.user;
    const char *password = getenv(PASSWORD_VARIABLE) ?: "";
    const char *path = getenv(PASSWORD_FILE_VARIABLE);
    char kept[1024];
    if (!*password && path && *path) {
        if (!read_small_file(path, kept, sizeof kept))
            return store_fail(store,
                              "the file in " PASSWORD_FILE_VARIABLE " is empty or cannot be read");
        kept[strcspn(kept, "\r\n")] = '\0';
        password = kept + (starts_with(kept, "\ufeff") ? 3 : 0);
    }
    if (!*user && !*password)
        return true;
    redisReply *reply = *user ? link_ask(store, link, "AUTH %s %s", user, password)
                              : link_ask(store, link, "AUTH %s", password);
    if (!reply)
        return false;
    // A server that is full, or in protected mode, says so, whatever it is asked.
    if (reply->type == REDIS_REPLY_ERROR &&
        (starts_with(reply->str, "ERR max number of clients") || starts_with(reply->str, "DENIED")))
        return reply_succeeded(store, reply);
    // Some errors quote the command, so the server's own words are not shown.
    return reply_succeeded(store, reply) ||
           store_fail(store, *password
                                 ? "it refuses the password. Check " PASSWORD_VARIABLE
                                   " or " PASSWORD_FILE_VARIABLE
                                 : "it has no such user, or it needs a password. " SET_PASSWORD);
}

static bool reach(struct store *store, struct link *link, const struct node *node) {
    bool has_tls = store->settings->store.has_tls;
    if (has_tls && !tls_library.prepare(store))
        return false;
    redisContext *context = link->context =
        redisConnectWithTimeout(node->host, node->port, patience);
    if (!context || context->err || redisSetTimeout(context, patience) != REDIS_OK)
        return store_fail(store, "%s", context ? context->errstr : "there is no memory");
    link->tls = has_tls ? tls_library.open(store, context->fd, node->host) : NULL;
    return !has_tls || link->tls;
}

bool link_open(struct store *store, struct link *link, const struct node *node) {
    int database = store->settings->store.database;
    if (reach(store, link, node) && log_in(store, link) &&
        (!database || reply_succeeded(store, link_ask(store, link, "SELECT %d", database))))
        return true;
    link_close(link);
    return false;
}
