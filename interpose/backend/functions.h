// To describe a call, a back end may have to ask the library. It links none, so it looks the
// functions up in the one that the program has loaded.
#pragma once

#include "interpose/bind/binding.h"

// As object_function(), but each place that asks remembers its last answer. `object` may be NULL.
#define LIBRARY_FUNCTION(object, name) \
    ({ \
        static _Atomic unsigned place; \
        library_function(&place, object, name); \
    })

void *library_function(_Atomic unsigned *place, const struct object *object, const char *name);
void library_functions_forget(void);
