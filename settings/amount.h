// Numbers of FLOPs, read exactly and as people type them.
#pragma once

#include "base/flops.h"

// Returns NULL on success, or why the text is no amount and a form that works.
const char *amount_parse(const char *text, flops_t *amount);

// The same for a number times 10^scale, rounded down.
const char *amount_parse_scaled(const char *text, int scale, flops_t *amount);
