// torch.compile writes C++ loops of its own for some matrix products, and loads them as libraries.
#pragma once

#include "interpose/bind/object.h"

// Whether it is such a library, and no priced graph accounts for it.
bool is_generated_product(const struct object *object, const struct elf_file *file);
