// What the back ends of C++ libraries share.
#pragma once

#include "interpose/backend/handles.h"
#include "interpose/bind/object.h"

// Room for whatever C++ returns by value, which is large enough that C returns it in the same way.
// A string, a vector and a tensor all begin with a pointer.
struct cpp_result {
    void *words[8];
};

// The mangled name of the class of an object that has virtual functions.
const char *cpp_class_name(const void *object);

// Frees what the library's `new` has allocated, unless it has not yet bound a `delete`.
void cpp_delete(const struct object *library, void *memory);

// To remember something of an object whose destruction cannot be seen. A later object may have the
// same address. So one that is known gets a copy of its class's vtable, which changes nothing that
// it does, and which no new object has. Both need the brief lock, as handles.h's do.
#define MOST_VIRTUAL_FUNCTIONS 94
void *cpp_object_find(const struct handle_table *table, const void *object);

// What it returns may still hold what was kept for an earlier object. NULL if this one is known
// already, or there is no room.
void *cpp_object_add(struct handle_table *table, void *object);
