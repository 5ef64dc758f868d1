// Text built in an arena. Numbers are formatted with integers alone, so that the host's locale
// and floating-point state play no part.
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/flops.h"

struct text {
    struct arena *arena;
    char *bytes; // ends in a zero once anything is added
    size_t length;
    size_t capacity;
};

// Makes room for that much more.
bool text_reserve(struct text *text, size_t more);

void text_add_bytes(struct text *text, const void *bytes, size_t length);
void text_add(struct text *text, const char *string);
__attribute__((format(printf, 2, 3))) void text_format(struct text *text, const char *format, ...);

// Whether a character acts on the text around it: moves the cursor, breaks the line, or changes the
// direction of what follows.
bool is_control(uint32_t code);

// Adds users' text with those characters and broken UTF-8 made harmless.
void text_add_printable(struct text *text, const char *string);

// The same, between two texts of flopspy's own.
void text_add_between(struct text *text, const char *before, const char *string, const char *after);

static inline const char *text_string(const struct text *text) {
    return text->bytes ?: "";
}

// The length of the well-formed UTF-8 character at `bytes`, or 0.
int utf8_length(const char *bytes);
uint32_t utf8_code(const char *bytes, int length);
// The length of as many whole characters as fit `most` bytes.
size_t utf8_prefix(const char *string, size_t most);

struct number_text {
    char text[56];
};

struct number_text as_integer(flops_t value);                  // 12000
struct number_text as_grouped(flops_t value);                  // 12,000
struct number_text as_scaled(flops_t value, const char *unit); // 12.0 kFLOP
struct number_text as_duration(uint64_t nanoseconds);          // 1.21 ms
// 100 × part / whole with one decimal, without a percent sign.
struct number_text as_percent(flops_t part, flops_t whole);
struct number_text as_gigaflop_rate(flops_t flops, uint64_t nanoseconds);
