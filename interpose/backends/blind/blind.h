// Libraries that are known to compute out of sight. A framework is warned of when it is loaded.
// What other libraries merely link is warned of when it is used.
#pragma once

#include "interpose/bind/bind.h"

claimer blind_claim;

// Returns whether the object is such a library.
bool blind_inspect(struct object *object, const struct elf_file *file);
