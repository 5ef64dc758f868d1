// Memory that is freed all at once. It comes straight from the kernel, because a report may be
// written from a signal handler, or while the host's allocator is locked.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct arena {
    struct arena_block *block;
    bool exhausted; // an allocation has failed, so whatever was built here is incomplete
};

// Zeroed memory, or NULL.
void *arena_allocate(struct arena *arena, size_t size);
char *arena_copy_text(struct arena *arena, const char *text);
void arena_release(struct arena *arena);

// For an arena that is released at the end of its block.
#define AUTO_RELEASE __attribute__((cleanup(arena_release)))

// Once in a process: sets address space aside for the first arena that finds none, as in a program
// that takes all that `ulimit -v` allows. It takes no memory.
void arenas_keep_reserve(void);

// A growing array of pointers.
struct list {
    void **items;
    size_t count;
    size_t capacity;
};

#define LIST_FOR_EACH(type, item, list) \
    for (type **item##_at = (type **)(list).items, *item; \
         item##_at && item##_at != (type **)(list).items + (list).count && \
         (item = *item##_at, true); \
         item##_at++)

#define LIST_KEEP_IF(type, item, list, test) \
    do { \
        size_t kept = 0; \
        LIST_FOR_EACH(type, item, list) { \
            if (test) \
                (list).items[kept++] = item; \
        } \
        (list).count = kept; \
    } while (0)

bool list_push(struct arena *arena, struct list *list, void *item);

// Pushes a copy of the item, and returns that. NULL if memory has run out.
void *list_push_copy(struct arena *arena, struct list *list, const void *item, size_t size);

// Stable, and without the allocation that qsort() makes.
void list_sort(struct arena *arena, struct list *list,
               bool (*precedes)(const void *, const void *));

// Values found by the bytes of a key.
struct map {
    struct map_slot *slots;
    size_t size; // a power of two, or zero
    size_t count;
};

// The zeroed `value_size` bytes that belong to the key; `created` tells whether they are new.
void *map_get(struct arena *arena, struct map *map, const void *key, size_t key_size,
              size_t value_size, bool *created);

// For a map that is a set of texts. Returns whether the text is new to it, which NULL never is.
bool set_add(struct arena *arena, struct map *set, const char *text);
