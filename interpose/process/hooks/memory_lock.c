// mlockall() fails if all that a process has mapped is more than it may lock, and flopspy's
// mappings count. When they alone make the difference, the program's own are locked one by one.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/output.h"
#include "interpose/process/hooks/hooks.h"

#define LONGEST_LIST ((size_t)16 << 20)

static bool is_flopspys(uintptr_t start, const struct object *library) {
    for (int i = 0; i < run.chain.depth; i++)
        if (start == (uintptr_t)run.chain.ledgers[i])
            return true;
    return library && object_contains(library, start);
}

// Goes through the lines of /proc/self/maps, and returns the size of what the program can touch.
static size_t visit_mappings(const char *line, bool locks, int flags) {
    const struct object *library = bind_object_at((uintptr_t)visit_mappings);
    size_t total = 0;
    for (char *rest; *line; line = rest + strcspn(rest, "\n") + (strchr(rest, '\n') != NULL)) {
        uintptr_t start = strtoull(line, &rest, 16);
        size_t size = strtoull(rest + (*rest == '-'), &rest, 16) - start;
        if (starts_with(rest, " ---") || is_flopspys(start, library))
            continue;
        total += size;
        if (locks)
            mlock2((void *)start, size, flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
    }
    return total;
}

static bool lock_programs_own(int flags) {
    AUTO_RELEASE struct arena arena = {0};
    struct text list = {.arena = &arena};
    struct rlimit limit;
    AUTO_CLOSE int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    bool fits = file >= 0 && text_read(&list, file, LONGEST_LIST) == 0 &&
                getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
                visit_mappings(text_string(&list), false, flags) <= limit.rlim_cur;
    if (fits)
        visit_mappings(text_string(&list), true, flags);
    return fits;
}

// What stays locked counts against what the program may lock later.
static void unlock_flopspys(void) {
    const struct object *library = bind_object_at((uintptr_t)visit_mappings);
    for (int i = 0; i < run.chain.depth; i++)
        munlock(run.chain.ledgers[i], run.chain.ledgers[i]->size);
    if (library)
        munlock((void *)library->start, library->end - library->start);
}

static void *on_mlockall(struct binding *binding, struct call_frame *frame) {
    int flags = (int)frame_word(frame, 0);
    int error = errno;
    arch_call(binding->real, frame, binding->hook.words);
    if (!(int)frame->result[0]) {
        unlock_flopspys();
        errno = error;
    }
    if (!(int)frame->result[0] || errno != ENOMEM)
        return NULL;
    bool is_locked = lock_programs_own(flags);
    errno = is_locked ? error : ENOMEM;
    if (is_locked)
        frame->result[0] = flags & MCL_FUTURE ? (uintptr_t)mlockall(flags & ~MCL_CURRENT) : 0;
    return NULL;
}

READY_AT_LOAD const struct entry_point memory_lock_hooks[] = {
    {"mlockall", 1, .handle = on_mlockall},
    {0},
};
