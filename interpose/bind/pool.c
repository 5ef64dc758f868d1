#include "interpose/bind/pool.h"

#include <sys/mman.h>

#include "base/invariant.h"

#define POOL_SIZE ((size_t)1 << 19)

static char *pool;
static size_t used;

// Below the executable if possible, since its heap grows upwards.
void *pool_next(const struct object *executable, size_t size, uintptr_t reach) {
    uintptr_t start = executable->start & -POOL_SIZE;
    uintptr_t hints[] = {start - POOL_SIZE, start - 4 * POOL_SIZE, start + reach * 3 / 4};
    for (size_t i = 0; !pool && i < sizeof hints / sizeof *hints; i++) {
        void *memory = mmap((void *)hints[i], POOL_SIZE, PROT_READ | PROT_EXEC,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == (void *)hints[i])
            pool = memory;
        else if (memory != MAP_FAILED)
            munmap(memory, POOL_SIZE);
    }
    return pool && used + size <= POOL_SIZE ? pool + used : NULL;
}

bool pool_install(struct binding *binding, const void *trampoline, size_t size, void *original,
                  const void *jump, size_t jump_size) {
    INVARIANT(pool && used + size <= POOL_SIZE);
    used += size;
    void *code = binding->real;
    if (!memory_write(pool + used - size, trampoline, size, PROT_READ | PROT_EXEC))
        return false;
    binding->real = original;
    if (object_write(binding->object, code, jump, jump_size))
        return true;
    binding->real = code;
    return false;
}
