// oneDNN's C API, versions 2 and 3. Its C++ API is a header on top of that.
#pragma once

#include "interpose/bind/bind.h"

claimer dnnl_claim;
void dnnl_note_unloaded(const struct object *object);
