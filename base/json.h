// A small JSON reader. It keeps numbers as text, since counts go past 64 bits, and allocates from
// an arena, so that it can run inside the host.
#pragma once

#include "base/arena.h"

enum json_type { JSON_NULL, JSON_BOOLEAN, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

struct json {
    enum json_type type;
    bool truth;
    const char *text; // of a string or a number
    const char *name; // as a member of an object
    struct json *first;
    struct json *next;
};

struct json_error {
    const char *what;
    size_t line;
    bool truncated;
};

// `bytes[length]` must be zero. Returns NULL and fills in `error` if they are not one JSON value.
struct json *json_parse(struct arena *arena, const char *bytes, size_t length,
                        struct json_error *error);

// NULL if `object` is none or has no such member.
const struct json *json_member(const struct json *object, const char *name);
