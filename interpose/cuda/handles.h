// What flopspy knows of a library's objects, by their addresses. The room of one that is removed is
// used again.
#pragma once

#include <pthread.h>

#include "interpose/bind/fork_gate.h"
#include "report/arena.h"

#define HANDLE_BUCKETS 1024

struct handle_table {
    pthread_mutex_t lock;
    size_t value_size;
    struct arena arena;
    struct handle_node *unused;
    struct handle_node **buckets;
};

// No call into a library may be made between these two.
static inline void handles_lock(struct handle_table *table) {
    fork_gate_enter();
    pthread_mutex_lock(&table->lock);
}

static inline void handles_unlock(struct handle_table *table) {
    pthread_mutex_unlock(&table->lock);
    fork_gate_leave();
}

void *handle_find(const struct handle_table *table, const void *handle);

// Finds its value, or adds one that is zeroed. NULL if memory has run out.
void *handle_add(struct handle_table *table, const void *handle);
void handle_remove(struct handle_table *table, const void *handle);
