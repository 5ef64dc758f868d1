#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool text_reserve(struct text *text, size_t more) {
    if (text->length + more < text->capacity)
        return true;
    size_t capacity = 2 * (text->length + more) + 32;
    char *bytes = arena_allocate(text->arena, capacity);
    if (!bytes)
        return false;
    if (text->length)
        memcpy(bytes, text->bytes, text->length);
    text->bytes = bytes;
    text->capacity = capacity;
    return true;
}

void text_add_bytes(struct text *text, const void *bytes, size_t length) {
    if (text_reserve(text, length)) {
        memcpy(text->bytes + text->length, bytes, length);
        text->length += length;
        text->bytes[text->length] = '\0';
    }
}

void text_add(struct text *text, const char *string) {
    text_add_bytes(text, string, strlen(string));
}

void text_format(struct text *text, const char *format, ...) {
    va_list arguments;
    size_t room = text->capacity - text->length;
    va_start(arguments, format);
    int length = vsnprintf(room ? text->bytes + text->length : NULL, room, format, arguments);
    va_end(arguments);
    if (length < 0 || !text_reserve(text, (size_t)length)) {
        text_add(text, "");
        return;
    }
    if ((size_t)length >= room) {
        va_start(arguments, format);
        vsnprintf(text->bytes + text->length, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    text->length += (size_t)length;
}

int utf8_length(const char *bytes) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)*bytes;
    if (lead < 0x80)
        return 1;
    int length = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
    for (int i = 1; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    uint32_t code = utf8_code(bytes, length);
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

uint32_t utf8_code(const char *bytes, int length) {
    uint32_t code = (unsigned char)*bytes & (length == 1 ? 0xffU : 0xffU >> (length + 1));
    for (int i = 1; i < length; i++)
        code = code << 6 | (bytes[i] & 0x3f);
    return code;
}

size_t utf8_prefix(const char *string, size_t most) {
    size_t length = 0;
    for (size_t next;
         string[length] && (next = length + (utf8_length(string + length) ?: 1)) <= most;)
        length = next;
    return length;
}

static bool is_line_break(uint32_t code) {
    return code == '\n' || code == 0x2028 || code == 0x2029;
}

// The joiners, variation selectors and tags are not here: Persian, Indic scripts and emoji need
// them, and they act only on their neighbours.
bool is_control(uint32_t code) {
    static const uint32_t ranges[][2] = {
        {0x7f, 0x9f},     // DEL and C1
        {0x61c, 0x61c},   // Arabic letter mark
        {0x200e, 0x200f}, // left-to-right and right-to-left marks
        {0x2028, 0x202e}, // line and paragraph separators, embeddings and overrides
        {0x2066, 0x206f}, // isolates, and the old switches of mirroring, shaping and digits
        {0xfff9, 0xfffb}, // annotations, which hide text
    };
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges && code >= ranges[i][0]; i++)
        if (code <= ranges[i][1])
            return true;
    return code < ' ';
}

void text_add_printable(struct text *text, const char *string) {
    while (*string) {
        int length = utf8_length(string);
        uint32_t code = length ? utf8_code(string, length) : 0;
        if (is_control(code))
            text_add(text, is_line_break(code) || code == '\t' ? " " : "?");
        else
            text_add_bytes(text, string, (size_t)length);
        string += length ?: 1;
    }
}

void text_add_between(struct text *text, const char *before, const char *string,
                      const char *after) {
    text_add(text, before);
    text_add_printable(text, string);
    text_add(text, after);
}

static struct number_text digits(flops_t value, bool grouped) {
    struct number_text number;
    char *start = number.text + sizeof number.text;
    *--start = '\0';
    for (int count = 0; value || !count; value /= 10, count++) {
        if (grouped && count && count % 3 == 0)
            *--start = ',';
        *--start = (char)('0' + value % 10);
    }
    memmove(number.text, start, strlen(start) + 1);
    return number;
}

struct number_text as_integer(flops_t value) {
    return digits(value, false);
}

struct number_text as_grouped(flops_t value) {
    return digits(value, true);
}

// Three significant digits of value / 1000^step, with the largest step up to `most` that fits.
static struct number_text three_digits(flops_t value, int least, int most, int *step) {
    int exponent = 0;
    flops_t divisor = 1;
    for (; value / divisor + (value % divisor > (divisor - 1) / 2) >= 1000; exponent++)
        divisor *= 10;
    unsigned leading = (unsigned)(value / divisor + (value % divisor > (divisor - 1) / 2));
    *step = (exponent + 2) / 3;
    *step = *step < least ? least : *step > most ? most : *step;
    int decimals = 3 * *step - exponent;
    if (decimals <= 0) {
        flops_t whole = leading;
        for (; decimals < 0; decimals++)
            whole *= 10;
        return as_grouped(whole);
    }
    unsigned unit = decimals == 1 ? 10 : decimals == 2 ? 100 : 1000;
    struct number_text number;
    snprintf(number.text, sizeof number.text, "%u.%0*u", leading / unit,
             decimals > 3 ? 3 : decimals, leading % unit);
    return number;
}

static struct number_text with_unit(struct number_text number, const char *prefix,
                                    const char *unit) {
    size_t length = strlen(number.text);
    if (*prefix || *unit)
        snprintf(number.text + length, sizeof number.text - length, " %s%s", prefix, unit);
    return number;
}

struct number_text as_scaled(flops_t value, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E", "Z", "Y"};
    int step;
    struct number_text number = three_digits(value, 0, 8, &step);
    return with_unit(number, prefixes[step], unit);
}

struct number_text as_duration(uint64_t nanoseconds) {
    static const char *const prefixes[] = {"n", "µ", "m", ""};
    int step;
    struct number_text number = three_digits(nanoseconds, 0, 3, &step);
    return with_unit(number, prefixes[step], "s");
}

// part × scale / whole, rounded down.
static flops_t scaled_ratio(flops_t part, flops_t whole, unsigned scale) {
    for (; part > FLOPS_MAX / scale; whole >>= 1)
        part >>= 1;
    return whole ? part * scale / whole : 0;
}

struct number_text as_percent(flops_t part, flops_t whole) {
    flops_t tenths = (scaled_ratio(part, whole, 2000) + 1) / 2;
    struct number_text number = as_grouped(tenths / 10);
    size_t length = strlen(number.text);
    snprintf(number.text + length, sizeof number.text - length, ".%u", (unsigned)(tenths % 10));
    return number;
}

struct number_text as_gigaflop_rate(flops_t flops, uint64_t nanoseconds) {
    int step;
    return three_digits(scaled_ratio(flops, nanoseconds, 1000), 1, 1, &step);
}
