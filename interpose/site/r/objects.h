// R's objects, read in place. Its accessors may allocate, or raise an error, which is a longjmp.
// They have lain so since R 3.5. Each function gives NULL for NULL, or for an object of another
// type than it expects.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum r_type {
    R_SYMBOL = 1,
    R_PAIR = 2,
    R_CLOSURE = 3,
    R_ENVIRONMENT = 4,
    R_CALL = 6,
    R_CHARACTERS = 9,
    R_INTEGERS = 13,
    R_STRINGS = 16,
    R_LIST = 19,
    R_BYTECODE = 21,
};

struct r_value {
    uint64_t type : 5, : 2, is_altrep : 1, : 40;
    uint64_t is_unboxed : 16; // a binding that holds a number in place of an object
    const struct r_value *attributes;
    const void *collector[2];
    union {
        struct {
            const struct r_value *first, *rest, *tag;
        } pair;
        struct {
            const struct r_value *name;
        } symbol;
        struct {
            const struct r_value *formals, *body, *environment;
        } closure;
        struct {
            const struct r_value *frame, *parent, *table;
        } environment;
        struct {
            const struct r_value *code, *constants;
        } bytecode;
        struct {
            ptrdiff_t length, room; // the items follow
        } vector;
    };
};

static inline const struct r_value *r_as(enum r_type type, const struct r_value *value) {
    return value && value->type == type ? value : NULL;
}

static inline const void *r_items(const struct r_value *vector) {
    return &vector->vector + 1;
}

static inline const char *r_characters(const struct r_value *characters) {
    return r_as(R_CHARACTERS, characters) ? r_items(characters) : NULL;
}

static inline const char *r_name(const struct r_value *symbol) {
    return r_as(R_SYMBOL, symbol) ? r_characters(symbol->symbol.name) : NULL;
}

// To give a long vector an attribute, R may wrap it. Other ALTREP vectors have no items to read.
static inline const struct r_value *r_vector(enum r_type type, const struct r_value *value) {
    while (value && value->type == type && value->is_altrep) {
        const struct r_value *class = r_as(R_PAIR, value->pair.tag->attributes);
        const char *name = class ? r_name(class->pair.first) : NULL;
        value = name && strncmp(name, "wrap_", strlen("wrap_")) == 0 ? value->pair.first : NULL;
    }
    return r_as(type, value);
}

static inline const struct r_value *r_item(enum r_type type, const struct r_value *value,
                                           ptrdiff_t index) {
    const struct r_value *vector = r_vector(type, value);
    return vector && index >= 0 && index < vector->vector.length
               ? ((const struct r_value *const *)r_items(vector))[index]
               : NULL;
}

static inline const char *r_first_string(const struct r_value *strings) {
    return r_characters(r_item(R_STRINGS, strings, 0));
}

static inline const struct r_value *r_tagged(const struct r_value *pairs, const char *name) {
    for (; r_as(R_PAIR, pairs); pairs = pairs->pair.rest) {
        const char *tag = r_name(pairs->pair.tag);
        if (tag && *tag == *name && strcmp(tag, name) == 0)
            return pairs->is_unboxed ? NULL : pairs->pair.first;
    }
    return NULL;
}

static inline const struct r_value *r_attribute(const struct r_value *value, const char *name) {
    return value ? r_tagged(value->attributes, name) : NULL;
}

// A promise stays one. The hash is P. J. Weinberger's, by which saved environments are laid out
// too.
static inline const struct r_value *r_variable(const struct r_value *environment,
                                               const char *name) {
    if (!r_as(R_ENVIRONMENT, environment))
        return NULL;
    const struct r_value *table = r_vector(R_LIST, environment->environment.table);
    if (!table || !table->vector.length)
        return r_tagged(environment->environment.frame, name);
    uint32_t hash = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < strlen(name); i++) {
        hash = (hash << 4) + (uint32_t)name[i];
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    return r_tagged(r_item(R_LIST, table, hash % table->vector.length), name);
}
