#include "base/arena.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/hash.h"
#include "base/invariant.h"

#define FIRST_BLOCK ((size_t)256 << 10)
#define HUGE_BLOCK ((size_t)8 << 20)
#define LARGEST_BLOCK ((size_t)32 << 20)
#define SMALLEST_BLOCK ((size_t)64 << 10)
#define LARGEST_RESERVE ((size_t)8 << 20)
#define FIRST_MAP_SIZE 4
#define ALIGNMENT 16

#ifndef __has_feature
#define __has_feature(name) 0 // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define RED_ZONE ALIGNMENT
#else
#define RED_ZONE 0
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#endif

struct arena_block {
    struct arena_block *previous;
    size_t size;
    size_t used;
    _Alignas(ALIGNMENT) char bytes[];
};

struct map_slot {
    uint64_t hash;
    struct map_node *node;
};

// Its value follows its key.
struct map_node {
    size_t key_size;
    char key[];
};

static size_t aligned(size_t size) {
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static void *_Atomic reserve;
static size_t reserve_size;

static void *map(size_t size, int protection) {
    void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void arenas_keep_reserve(void) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    reserve_size = limit.rlim_cur / 64 < LARGEST_RESERVE ? limit.rlim_cur / 64 : LARGEST_RESERVE;
    reserve = map(reserve_size, PROT_NONE);
}

// `room` is what is wished for, and becomes what there was.
static struct arena_block *map_block(size_t *room, size_t needed) {
    struct arena_block *block = map(sizeof *block + *room, PROT_READ | PROT_WRITE);
    if (block)
        return block;
    void *kept = atomic_exchange(&reserve, NULL);
    if (kept)
        munmap(kept, reserve_size);
    *room = needed > SMALLEST_BLOCK ? needed : SMALLEST_BLOCK;
    return map(sizeof *block + *room, PROT_READ | PROT_WRITE);
}

void *arena_allocate(struct arena *arena, size_t size) {
    size_t asked = size;
    size = aligned(size) + RED_ZONE;
    struct arena_block *block = arena->block;
    if (!block || size > block->size - block->used) {
        size_t room = !block                            ? FIRST_BLOCK
                      : block->size < LARGEST_BLOCK / 2 ? 2 * block->size
                                                        : LARGEST_BLOCK;
        room = size > room ? size : room;
        block = map_block(&room, size);
        if (!block) {
            arena->exhausted = true;
            return NULL;
        }
        // A large profile would otherwise spend most of its time on page faults.
        if (room >= HUGE_BLOCK)
            madvise(block, sizeof *block + room, MADV_HUGEPAGE);
        *block = (struct arena_block){.previous = arena->block, .size = room};
        arena->block = block;
    }
    block->used += size;
    char *room = block->bytes + block->used - size;
    ASAN_POISON_MEMORY_REGION(room + asked, size - asked);
    return room;
}

char *arena_copy_text(struct arena *arena, const char *text) {
    size_t size = text ? strlen(text) + 1 : 0;
    char *copy = text ? arena_allocate(arena, size) : NULL;
    return copy ? memcpy(copy, text, size) : NULL;
}

void arena_release(struct arena *arena) {
    for (struct arena_block *block; (block = arena->block);) {
        arena->block = block->previous;
        ASAN_UNPOISON_MEMORY_REGION(block->bytes, block->used);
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

void *list_push_copy(struct arena *arena, struct list *list, const void *item, size_t size) {
    void *copy = arena_allocate(arena, size);
    return copy && list_push(arena, list, copy) ? memcpy(copy, item, size) : NULL;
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

static bool grow(struct arena *arena, struct map *map) {
    size_t size = map->size ? 2 * map->size : FIRST_MAP_SIZE;
    struct map_slot *slots = arena_allocate(arena, size * sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < map->size; i++) {
        size_t at = map->slots[i].hash & (size - 1);
        while (map->slots[i].node && slots[at].node)
            at = (at + 1) & (size - 1);
        if (map->slots[i].node)
            slots[at] = map->slots[i];
    }
    map->slots = slots;
    map->size = size;
    return true;
}

void *map_get(struct arena *arena, struct map *map, const void *key, size_t key_size,
              size_t value_size, bool *created) {
    INVARIANT((map->size & (map->size - 1)) == 0);
    *created = false;
    if (4 * map->count >= 3 * map->size && !grow(arena, map))
        return NULL;
    uint64_t hash = hash_bytes(key, key_size);
    size_t value_offset = aligned(sizeof(struct map_node) + key_size);
    size_t at = hash & (map->size - 1);
    for (struct map_node *node; (node = map->slots[at].node); at = (at + 1) & (map->size - 1))
        if (map->slots[at].hash == hash && node->key_size == key_size &&
            memcmp(node->key, key, key_size) == 0)
            return (char *)node + value_offset;
    struct map_node *node = arena_allocate(arena, value_offset + value_size);
    if (!node)
        return NULL;
    node->key_size = key_size;
    memcpy(node->key, key, key_size);
    map->slots[at] = (struct map_slot){hash, node};
    map->count++;
    *created = true;
    return (char *)node + value_offset;
}

bool set_add(struct arena *arena, struct map *set, const char *text) {
    bool is_new = false;
    if (text)
        map_get(arena, set, text, strlen(text), 1, &is_new);
    return is_new;
}
