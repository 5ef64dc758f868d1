// How much arithmetic there is in the few instructions that a thread was about to run.
#pragma once

#include <stddef.h>
#include <stdint.h>

// This much code on either side of the first is enough to follow most loops.
#define WINDOW_REACH 256

struct window {
    uint32_t instructions;
    uint32_t flops;
};

struct window window_at(const uint8_t *code, size_t size, size_t first);
