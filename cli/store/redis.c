// A budget is one hash in Redis or Valkey. Each script touches that key alone, as a cluster needs.
#include "base/system.h"
#include "cli/store/route.h"

#define KEY "flopspy:budget:%s"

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

// The key is never empty in between: in a slot that is being moved, it could not be written again.
static const char swap_script[] = SHIFT_FUNCTION
    "local found = redis.call('HMGET', KEYS[1], 'head', ARGV[3]) "
    "local head = ARGV[2] "
    "if ARGV[1] ~= '*' and (found[1] or '') ~= ARGV[1] then "
    "  head = ARGV[6] == '1' and found[1] and shift(found[1], ARGV[1], ARGV[2]) "
    "  if not head then return 0 end "
    "end "
    "if ARGV[3] == '*' then "
    "  for i, each in ipairs(redis.call('HGETALL', KEYS[1])) do "
    "    if i % 2 == 1 and each ~= 'head' then redis.call('HDEL', KEYS[1], each) end "
    "  end "
    "elseif (found[2] or '') ~= ARGV[4] then return 0 "
    "elseif ARGV[5] == '' then redis.call('HDEL', KEYS[1], ARGV[3]) "
    "else redis.call('HSET', KEYS[1], ARGV[3], ARGV[5]) end "
    "if ARGV[1] ~= '*' then redis.call('HSET', KEYS[1], 'head', head) end "
    "return 1";

static bool read_contents(struct store *store, struct arena *arena, const char *holder, bool all,
                          struct contents *contents) {
    redisReply *reply = route_command(store, "EVAL %s 1 " KEY " %s %d", read_script,
                                      store->settings->store_name, holder, all);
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
    redisReply *reply = route_command(
        store, "EVAL %s 1 " KEY " %s %s %s %s %s %d", swap_script, store->settings->store_name,
        change->old_head ?: "*", change->new_head ?: "", change->holder ?: "*",
        change->old_record ?: "", change->new_record ?: "", change->may_shift);
    enum store_result result = !reply ? STORE_FAILED : reply->integer ? STORE_DONE : STORE_CONFLICT;
    freeReplyObject(reply);
    return result;
}

static const char *doubt(struct store *store) {
    static const char *const needed[][2] = {{"appendonly", "yes"}, {"appendfsync", "always"}};
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++) {
        redisReply *reply = route_command(store, "CONFIG GET %s", needed[i][0]);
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
