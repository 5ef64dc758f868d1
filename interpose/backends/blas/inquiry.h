// Asks a BLAS for its version and kernel, and for the threads that a call may use.
#pragma once

#include "interpose/bind/object.h"

// For a scan. From then on the object is asked as its calls are counted, whichever back end
// describes them.
void inquiry_prepare(struct object *object, const struct elf_file *file);
