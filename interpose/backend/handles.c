#include "interpose/backend/handles.h"

#include "base/hash.h"

struct handle_node {
    struct handle_node *next;
    const void *handle;
    _Alignas(16) char value[];
};

static struct handle_node **link_to(const struct handle_table *table, const void *handle) {
    struct handle_node **link = &table->buckets[hash_word(0, (uintptr_t)handle) % HANDLE_BUCKETS];
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    return link;
}

void *handle_find(const struct handle_table *table, const void *handle) {
    struct handle_node *node = table->buckets ? *link_to(table, handle) : NULL;
    return node ? node->value : NULL;
}

void *handle_add(struct handle_table *table, const void *handle) {
    table->buckets = table->buckets
                         ?: (struct handle_node **)arena_allocate(&table->arena,
                                                                  HANDLE_BUCKETS * sizeof(void *));
    if (!table->buckets)
        return NULL;
    struct handle_node **link = link_to(table, handle);
    if (*link)
        return (*link)->value;
    size_t size = sizeof(struct handle_node) + table->value_size;
    struct handle_node *node = table->unused ?: arena_allocate(&table->arena, size);
    if (!node)
        return NULL;
    table->unused = node->next;
    memset(node, 0, size);
    node->handle = handle;
    *link = node;
    return node->value;
}

void handle_remove(struct handle_table *table, const void *handle) {
    struct handle_node **link = table->buckets ? link_to(table, handle) : NULL;
    struct handle_node *node = link ? *link : NULL;
    if (node) {
        *link = node->next;
        node->next = table->unused;
        table->unused = node;
    }
}
