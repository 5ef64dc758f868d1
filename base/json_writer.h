// Writing JSON. `before` is the punctuation and layout that precede a member.
#pragma once

#include "base/text.h"

// Broken UTF-8 becomes U+FFFD, and NULL becomes null.
void put_string(struct text *out, const char *string);

void put_text(struct text *out, const char *before, const char *name, const char *value);
void put_count(struct text *out, const char *before, const char *name, bool known, flops_t value);
void put_flag(struct text *out, const char *before, const char *name, bool value);
void put_seconds(struct text *out, const char *before, const char *name, uint64_t nanoseconds);
