#include "interpose/bind/pool.h"

#include <sys/mman.h>

#include "base/invariant.h"

#define POOL_SIZE ((size_t)1 << 19)
#define MOST_POOLS 4

static struct pool {
    const struct object *object;
    char *memory;
    size_t used;
} pools[MOST_POOLS];

static struct pool *pool_of(const struct object *object) {
    for (struct pool *pool = pools; pool < pools + MOST_POOLS; pool++)
        if (pool->object == object || !pool->object)
            return pool;
    return NULL;
}

static bool is_within_reach(const struct object *object, uintptr_t memory, uintptr_t reach) {
    return memory < object->start ? object->end - memory < reach
                                  : memory + POOL_SIZE - object->start < reach;
}

// Below an executable if possible, since its heap grows upwards. A library lies among other
// mappings.
void *pool_next(const struct object *object, size_t size, uintptr_t reach) {
    struct pool *pool = pool_of(object);
    uintptr_t start = object->start & -POOL_SIZE;
    uintptr_t hints[] = {start - POOL_SIZE, start - 4 * POOL_SIZE, start + reach * 3 / 4};
    for (size_t i = 0; pool && !pool->memory && i < sizeof hints / sizeof *hints; i++) {
        void *memory = mmap((void *)hints[i], POOL_SIZE, PROT_READ | PROT_EXEC,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == (void *)hints[i] || (memory != MAP_FAILED && !object->is_executable &&
                                           is_within_reach(object, (uintptr_t)memory, reach)))
            *pool = (struct pool){object, memory, 0};
        else if (memory != MAP_FAILED)
            munmap(memory, POOL_SIZE);
    }
    return pool && pool->memory && pool->used + size <= POOL_SIZE ? pool->memory + pool->used
                                                                  : NULL;
}

bool pool_install(struct binding *binding, const void *trampoline, size_t size, void *original,
                  const void *jump, size_t jump_size) {
    struct pool *pool = pool_of(binding->object);
    INVARIANT(pool && pool->memory && pool->used + size <= POOL_SIZE);
    pool->used += size;
    void *code = binding->real;
    if (!memory_write(pool->memory + pool->used - size, trampoline, size, PROT_READ | PROT_EXEC))
        return false;
    binding->real = original;
    if (object_write(binding->object, code, jump, jump_size))
        return true;
    binding->real = code;
    return false;
}
