// torch.compile writes C++ loops of its own for some matrix products, and loads them as libraries.
#pragma once

#include "interpose/bind/object.h"

// For an object that is being loaded.
bool is_generated_product(const struct object *object, const struct elf_file *file);
