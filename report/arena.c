#include "report/arena.h"

#include <string.h>
#include <sys/mman.h>

#include "ledger/hash.h"

#define BLOCK_SIZE ((size_t)1 << 20)
#define ALIGNMENT 16

struct arena_block {
    struct arena_block *previous;
    size_t size;
    size_t used;
    _Alignas(ALIGNMENT) char bytes[];
};

struct map_node {
    struct map_node *children[4];
    size_t key_size;
    void *value;
    char key[];
};

void *arena_allocate(struct arena *arena, size_t size) {
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    struct arena_block *block = arena->block;
    if (!block || size > block->size - block->used) {
        size_t room = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        block = mmap(NULL, sizeof *block + room, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (block == MAP_FAILED) {
            arena->exhausted = true;
            return NULL;
        }
        *block = (struct arena_block){.previous = arena->block, .size = room};
        arena->block = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

char *arena_copy_text(struct arena *arena, const char *text) {
    size_t size = text ? strlen(text) + 1 : 0;
    char *copy = text ? arena_allocate(arena, size) : NULL;
    return copy ? memcpy(copy, text, size) : NULL;
}

void arena_release(struct arena *arena) {
    for (struct arena_block *block; (block = arena->block);) {
        arena->block = block->previous;
        munmap(block, sizeof *block + block->size);
    }
}

bool list_push(struct arena *arena, struct list *list, void *item) {
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? 2 * list->capacity : 2;
        void **items = arena_allocate(arena, capacity * sizeof *items);
        if (!items)
            return false;
        if (list->count)
            memcpy(items, list->items, list->count * sizeof *items);
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = item;
    return true;
}

void list_sort(struct arena *arena, struct list *list,
               bool (*precedes)(const void *, const void *)) {
    size_t count = list->count;
    void **merged = count > 1 ? arena_allocate(arena, count * sizeof *merged) : NULL;
    for (size_t width = 1; merged && width < count; width *= 2) {
        void **items = list->items;
        for (size_t start = 0; start < count; start += 2 * width) {
            size_t middle = start + width < count ? start + width : count;
            size_t end = middle + width < count ? middle + width : count;
            for (size_t out = start, left = start, right = middle; out < end; out++) {
                bool take_right =
                    left == middle || (right < end && precedes(items[right], items[left]));
                merged[out] = items[take_right ? right++ : left++];
            }
        }
        memcpy(items, merged, count * sizeof *items);
    }
}

void *map_get(struct arena *arena, struct map *map, const void *key, size_t key_size,
              size_t value_size, bool *created) {
    struct map_node **link = &map->root;
    *created = false;
    for (uint64_t path = hash_bytes(key, key_size); *link; path >>= 2) {
        if ((*link)->key_size == key_size && memcmp((*link)->key, key, key_size) == 0)
            return (*link)->value;
        link = &(*link)->children[path & 3];
    }
    struct map_node *node = arena_allocate(arena, sizeof *node + key_size);
    if (!node || !(node->value = arena_allocate(arena, value_size)))
        return NULL;
    node->key_size = key_size;
    memcpy(node->key, key, key_size);
    *link = node;
    *created = true;
    return node->value;
}
