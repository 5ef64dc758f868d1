// A budget is one hash in Redis or Valkey.
#include <errno.h>
#include <hiredis/hiredis.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/store/store.h"
#include "ledger/system.h"

#define KEY "flopspy:budget:%s"

static const struct timeval patience = {2, 0};

static const char read_script[] =
    "local time = redis.call('TIME') "
    "local found = redis.call('HMGET', KEYS[1], 'head', ARGV[1]) "
    "local all = {} "
    "if ARGV[2] == '1' then all = redis.call('HGETALL', KEYS[1]) end "
    "return {time[1] * 1000 + math.floor(time[2] / 1000), found[1] or '', found[2] or '', all}";

// The head's fields are those of head_text(). Lua's numbers are doubles, so sums go by 13 digits.
#define SHIFT_FUNCTION \
    "local function fields(text) " \
    "  local all = {} " \
    "  for each in text:gmatch('%d+') do all[#all + 1] = ('0'):rep(39 - #each) .. each end " \
    "  return all " \
    "end " \
    "local function move(number, from, to) " \
    "  local sum, carry = '', 0 " \
    "  for at = 27, 1, -13 do " \
    "    local part = number:sub(at, at + 12) - from:sub(at, at + 12) + to:sub(at, at + 12) + " \
    "carry " \
    "    carry = math.floor(part / 1e13) " \
    "    sum = ('%013.0f'):format(part - carry * 1e13) .. sum " \
    "  end " \
    "  return carry == 0 and sum " \
    "end " \
    "local function shift(now, old, new) " \
    "  now, old, new = fields(now), fields(old), fields(new) " \
    "  for _, i in ipairs{1, 2, 3, 7} do if now[i] ~= old[i] then return end end " \
    "  local limit, charged = now[3], move(now[4], old[4], new[4]) " \
    "  now[4], now[5] = charged, move(now[5], old[5], new[5]) " \
    "  if not (charged and now[5]) then return end " \
    "  if charged > limit and new[4] > old[4] and new[4] <= limit then return end " \
    "  if new[6] > now[6] then now[6] = new[6] end " \
    "  return (table.concat(now, ' '):gsub('0*(%d+)', '%1')) .. ' ' " \
    "end "

static const char swap_script[] =
    SHIFT_FUNCTION "local found = redis.call('HMGET', KEYS[1], 'head', ARGV[3]) "
                   "local head = ARGV[2] "
                   "if ARGV[1] ~= '*' and (found[1] or '') ~= ARGV[1] then "
                   "  head = ARGV[6] == '1' and found[1] and shift(found[1], ARGV[1], ARGV[2]) "
                   "  if not head then return 0 end "
                   "end "
                   "if ARGV[3] == '*' then redis.call('DEL', KEYS[1]) "
                   "elseif (found[2] or '') ~= ARGV[4] then return 0 "
                   "elseif ARGV[5] == '' then redis.call('HDEL', KEYS[1], ARGV[3]) "
                   "else redis.call('HSET', KEYS[1], ARGV[3], ARGV[5]) end "
                   "if ARGV[1] ~= '*' then redis.call('HSET', KEYS[1], 'head', head) end "
                   "return 1";

static void disconnect(struct store *store) {
    redisFree(store->connection);
    store->connection = NULL;
}

// NULL if it fails. A connection that has failed is not used again, so no late reply is misread.
static redisReply *command(struct store *store, const char *format, ...) {
    redisContext *context = store->connection;
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = redisvCommand(context, format, arguments);
    va_end(arguments);
    if (reply && reply->type != REDIS_REPLY_ERROR)
        return reply;
    if (reply && starts_with(reply->str, "NOAUTH"))
        store_fail(store,
                   "it needs a password. Set " PASSWORD_VARIABLE " or " PASSWORD_FILE_VARIABLE);
    // Some errors quote the command.
    else if (reply && starts_with(format, "AUTH"))
        store_fail(store, "it refuses the password. Check " PASSWORD_VARIABLE
                          " or " PASSWORD_FILE_VARIABLE);
    else
        store_fail(store, "%s",
                   reply             ? reply->str
                   : errno == EAGAIN ? "it does not answer"
                                     : context->errstr);
    freeReplyObject(reply);
    disconnect(store);
    return NULL;
}

static bool succeeded(redisReply *reply) {
    freeReplyObject(reply);
    return reply;
}

static bool log_in(struct store *store) {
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
    return !*password || succeeded(*user ? command(store, "AUTH %s %s", user, password)
                                         : command(store, "AUTH %s", password));
}

static bool connect_if_needed(struct store *store) {
    const struct store_address *address = &store->settings->store;
    if (store->connection)
        return true;
    redisContext *context = redisConnectWithTimeout(address->place, address->port, patience);
    store->connection = context;
    if (!context || context->err || redisSetTimeout(context, patience) != REDIS_OK)
        store_fail(store, "%s", context ? context->errstr : "there is no memory");
    else if (log_in(store) &&
             (!address->database || succeeded(command(store, "SELECT %d", address->database))))
        return true;
    disconnect(store);
    return false;
}

static bool read_contents(struct store *store, struct arena *arena, const char *holder, bool all,
                          struct contents *contents) {
    redisReply *reply = connect_if_needed(store)
                            ? command(store, "EVAL %s 1 " KEY " %s %d", read_script,
                                      store->settings->store_name, holder, all)
                            : NULL;
    if (!reply)
        return false;
    bool is_whole = reply->type == REDIS_REPLY_ARRAY && reply->elements == 4 &&
                    reply->element[1]->str && reply->element[2]->str;
    if (is_whole) {
        *contents = (struct contents){(uint64_t)reply->element[0]->integer,
                                      arena_copy_text(arena, reply->element[1]->str),
                                      arena_copy_text(arena, reply->element[2]->str),
                                      {0}};
        const redisReply *pairs = reply->element[3];
        for (size_t i = 0; i + 1 < pairs->elements; i += 2)
            if (strcmp(pairs->element[i]->str ?: "head", "head") != 0)
                list_push(arena, &contents->holders,
                          arena_copy_text(arena, pairs->element[i + 1]->str));
    }
    freeReplyObject(reply);
    return (is_whole && !arena->exhausted) ||
           store_fail(store, "its answer is not one of Redis or Valkey");
}

static enum store_result swap(struct store *store, const struct store_change *change) {
    redisReply *reply =
        connect_if_needed(store)
            ? command(store, "EVAL %s 1 " KEY " %s %s %s %s %s %d", swap_script,
                      store->settings->store_name, change->old_head ?: "*", change->new_head ?: "",
                      change->holder ?: "*", change->old_record ?: "", change->new_record ?: "",
                      change->may_shift)
            : NULL;
    enum store_result result = !reply ? STORE_FAILED : reply->integer ? STORE_DONE : STORE_CONFLICT;
    freeReplyObject(reply);
    return result;
}

static const char *doubt(struct store *store) {
    static const char *const needed[][2] = {{"appendonly", "yes"}, {"appendfsync", "always"}};
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++) {
        redisReply *reply =
            connect_if_needed(store) ? command(store, "CONFIG GET %s", needed[i][0]) : NULL;
        bool is_known = reply && reply->elements == 2 && reply->element[1]->str;
        bool is_right = is_known && strcmp(reply->element[1]->str, needed[i][1]) == 0;
        freeReplyObject(reply);
        if (!is_right)
            return is_known ? "is not set to persist every write"
                            : "does not say whether it persists every write";
    }
    return NULL;
}

const struct store_kind redis_store = {read_contents, swap, doubt};
