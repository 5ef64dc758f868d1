#include "base/json.h"

#include <stdint.h>
#include <string.h>

#include "base/invariant.h"

#define MAX_DEPTH 64
#define REPLACEMENT_CHARACTER 0xfffd

struct parser {
    struct arena *arena;
    const char *at;
    const char *end;
    const char *error;
};

static void *fail(struct parser *parser, const char *what) {
    parser->error = parser->error ?: what;
    return NULL;
}

static void skip_spaces(struct parser *parser) {
    parser->at += strspn(parser->at, " \t\r\n");
}

static bool accept(struct parser *parser, const char *token) {
    size_t length = strlen(token);
    if (strncmp(parser->at, token, length) != 0)
        return false;
    parser->at += length;
    return true;
}

static bool accept_digits(struct parser *parser) {
    size_t length = strspn(parser->at, "0123456789");
    parser->at += length;
    return length;
}

static const char *parse_number(struct parser *parser) {
    const char *start = parser->at;
    accept(parser, "-");
    if (!accept(parser, "0") && !accept_digits(parser))
        return fail(parser, "a value was expected");
    if (accept(parser, ".") && !accept_digits(parser))
        return fail(parser, "a number is malformed");
    if (accept(parser, "e") || accept(parser, "E")) {
        parser->at += *parser->at == '+' || *parser->at == '-';
        if (!accept_digits(parser))
            return fail(parser, "a number is malformed");
    }
    char *copy = arena_allocate(parser->arena, (size_t)(parser->at - start) + 1);
    return copy ? memcpy(copy, start, (size_t)(parser->at - start)) : NULL;
}

static uint32_t parse_hex4(struct parser *parser) {
    uint32_t code = 0;
    if (strspn(parser->at, "0123456789abcdefABCDEF") < 4) {
        fail(parser, "an escape is malformed");
        return 0;
    }
    for (int i = 0; i < 4; i++, parser->at++)
        code =
            code * 16 + (*parser->at <= '9' ? *parser->at - '0' : (*parser->at | 0x20) - 'a' + 10);
    return code;
}

// What C text cannot hold, a zero or half a surrogate pair, becomes the replacement character.
static char *put_unicode_escape(struct parser *parser, char *out) {
    uint32_t code = parse_hex4(parser);
    const char *after_first = parser->at;
    if (code >= 0xd800 && code < 0xdc00 && accept(parser, "\\u")) {
        uint32_t low = parse_hex4(parser);
        if (low >= 0xdc00 && low < 0xe000)
            code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
        else
            parser->at = after_first;
    }
    if (code == 0 || (code >= 0xd800 && code < 0xe000))
        code = REPLACEMENT_CHARACTER;
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(trailing ? 0xff80U >> trailing | code >> (6 * trailing) : code);
    while (trailing--)
        *out++ = (char)(0x80 | (code >> (6 * trailing) & 0x3f));
    return out;
}

static const char *parse_string(struct parser *parser) {
    static const char escapes[] = "\"\\/bfnrt";
    if (!accept(parser, "\""))
        return fail(parser, "a name in quotes was expected");
    const char *close = parser->at;
    while (close < parser->end && *close != '"')
        close += *close == '\\' ? 2 : 1;
    if (close >= parser->end) {
        parser->at = parser->end;
        return fail(parser, "a string has no end");
    }
    char *string = arena_allocate(parser->arena, (size_t)(close - parser->at) + 1);
    for (char *out = string; string && parser->at < close && !parser->error;) {
        const char *escape;
        if ((unsigned char)*parser->at < ' ')
            return fail(parser, "a string holds a control character");
        if (!accept(parser, "\\")) {
            *out++ = *parser->at++;
        } else if (accept(parser, "u")) {
            // Too few digits would leave too little room for the character.
            if (close - parser->at < 4)
                return fail(parser, "an escape is malformed");
            out = put_unicode_escape(parser, out);
        } else if (*parser->at && (escape = strchr(escapes, *parser->at))) {
            parser->at++;
            *out++ = "\"\\/\b\f\n\r\t"[escape - escapes];
        } else {
            return fail(parser, "an escape is malformed");
        }
    }
    if (parser->error)
        return NULL;
    parser->at = close + 1;
    return string;
}

static struct json *parse_value(struct parser *parser, int depth);

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static bool parse_members(struct parser *parser, struct json *parent, int depth) {
    const char *closing = parent->type == JSON_OBJECT ? "}" : "]";
    skip_spaces(parser);
    if (accept(parser, closing))
        return true;
    for (struct json **link = &parent->first;; link = &(*link)->next) {
        const char *name = NULL;
        if (parent->type == JSON_OBJECT) {
            skip_spaces(parser);
            if (!(name = parse_string(parser)))
                return false;
            skip_spaces(parser);
            if (!accept(parser, ":"))
                return fail(parser, "a colon was expected");
        }
        if (!(*link = parse_value(parser, depth + 1)))
            return false;
        (*link)->name = name;
        if (accept(parser, closing))
            return true;
        if (!accept(parser, ","))
            return fail(parser, "a comma was expected");
    }
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static struct json *parse_value(struct parser *parser, int depth) {
    if (depth > MAX_DEPTH)
        return fail(parser, "values are nested too deeply");
    struct json *value = arena_allocate(parser->arena, sizeof *value);
    if (!value)
        return NULL;
    skip_spaces(parser);
    bool parsed = true;
    char first = *parser->at;
    if (accept(parser, "{") || accept(parser, "[")) {
        value->type = first == '{' ? JSON_OBJECT : JSON_ARRAY;
        parsed = parse_members(parser, value, depth);
    } else if (accept(parser, "true") || accept(parser, "false")) {
        value->type = JSON_BOOLEAN;
        value->truth = first == 't';
    } else if (!accept(parser, "null")) {
        value->type = first == '"' ? JSON_STRING : JSON_NUMBER;
        parsed = (value->text = first == '"' ? parse_string(parser) : parse_number(parser));
    }
    if (parsed)
        skip_spaces(parser);
    return parsed ? value : NULL;
}

struct json *json_parse(struct arena *arena, const char *bytes, size_t length,
                        struct json_error *error) {
    INVARIANT(bytes[length] == '\0');
    struct parser parser = {arena, bytes, bytes + length, NULL};
    accept(&parser, "\ufeff");
    struct json *value = parse_value(&parser, 0);
    if (value && parser.at == parser.end)
        return value;
    fail(&parser, value ? "more text follows the end" : "memory ran out");
    *error = (struct json_error){parser.error, 1, false};
    // It may have been cut inside true, false or null.
    error->truncated = !value && parser.at + strspn(parser.at, "truefalsn") >= parser.end;
    for (const char *c = bytes; c < parser.at; c++)
        error->line += *c == '\n';
    return NULL;
}

const struct json *json_member(const struct json *object, const char *name) {
    const struct json *member = object && object->type == JSON_OBJECT ? object->first : NULL;
    while (member && strcmp(member->name, name) != 0)
        member = member->next;
    return member;
}
