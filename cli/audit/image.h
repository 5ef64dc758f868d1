// The code of one program in one process, as far as callgrind does not say which file it is from.
// That is generated code, and all of a file's but its ".text". It has to be read while the process
// lives, and so is looked at again and again.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/arena.h"

struct image {
    struct list mappings; // of files
    struct map pages;     // of generated code
};

// `room` is how many more bytes may be kept.
void image_look(struct arena *arena, struct image *image, pid_t pid, size_t *room);

// The file that was at an address, and where in it. NULL if there was none, or more than one.
const char *image_file(const struct image *image, uint64_t address, uint64_t *position);

// What its generated code is called.
const char *image_name(const struct image *image);

// Returns how many of the bytes are known. Those that were written over are not.
size_t image_read(struct arena *arena, struct image *image, uint64_t address, uint8_t *code,
                  size_t size);
