// What flopspy knows of a library's objects, by their addresses. The room of one that is removed is
// used again.
#pragma once

#include "base/arena.h"
#include "interpose/bind/brief_lock.h"

#define HANDLE_BUCKETS 1024

struct handle_table {
    size_t value_size;
    struct arena arena;
    struct handle_node *unused;
    struct handle_node **buckets;
};

// All need the brief lock, and no call into a library may be made while that is held.
void *handle_find(const struct handle_table *table, const void *handle);

// Finds its value, or adds one that is zeroed. NULL if memory has run out.
void *handle_add(struct handle_table *table, const void *handle);
void handle_remove(struct handle_table *table, const void *handle);
