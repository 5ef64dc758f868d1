// libunwind is loaded, never linked: linking it would replace libgcc's unwinder in the host.
#include "interpose/site/unwind.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "arch.h"
#include "interpose/bind/fork_gate.h"
#include "interpose/site/private_library.h"

// No descriptor has this number.
#define IMAGINARY_PIPE (-7)

static struct {
    int (*_Atomic backtrace)(void **frames, int size);
    int (*get_context)(ucontext_t *context);
    int (*init_local)(void *cursor, ucontext_t *context);
    int (*step)(void *cursor);
    int (*get_register)(void *cursor, int number, uintptr_t *value);
    void (*flush_cache)(void *address_space, uintptr_t low, uintptr_t high);
    void **address_space;
} libunwind;

// unw_backtrace() remembers the frame at each address, and cannot be made to forget. It is given up
// once other code comes to lie where a frame has been.
static uintptr_t retired_start = UINTPTR_MAX;
static uintptr_t retired_end;
static uint64_t retired_contents;
static _Atomic bool addresses_reused;

// libunwind tests an address by writing from it into a pipe. That pipe would take two of the host's
// descriptor numbers, and if the host closed and reused them, libunwind would write into its files.
static int open_imaginary_pipe(int ends[2], int flags) {
    (void)flags;
    POKE(ends[0], IMAGINARY_PIPE);
    POKE(ends[1], IMAGINARY_PIPE);
    return 0;
}

static long write_without_pipe(int descriptor, long bytes, long size) {
    if (descriptor != IMAGINARY_PIPE)
        return syscall(SYS_write, descriptor, bytes, size);
    bool readable = memory_is_readable((void *)(bytes & ~7L));
    errno = readable ? 0 : EFAULT;
    return readable ? size : -1;
}

static long syscall_without_pipe(long number, long a, long b, long c, long d, long e, long f) {
    return number == SYS_write ? write_without_pipe((int)a, b, c)
                               : syscall(number, a, b, c, d, e, f);
}

// libunwind puts off freeing a thread's cache until the last round of destructors. By then
// ThreadSanitizer has dropped the thread, and would crash. So all the rounds are given to it at
// once.
static pthread_key_t cache_key;
static void (*free_cache)(void *cache);

static void free_cache_now(void *cache) {
    for (int round = 0; cache && round < PTHREAD_DESTRUCTOR_ITERATIONS; round++) {
        free_cache(cache);
        cache = pthread_getspecific(cache_key);
        pthread_setspecific(cache_key, NULL);
    }
}

static int create_cache_key(pthread_key_t *key, void (*destructor)(void *)) {
    if (free_cache || !destructor)
        return pthread_key_create(key, destructor);
    free_cache = destructor;
    int error = pthread_key_create(key, free_cache_now);
    cache_key = *key;
    return error;
}

void unwind_load(void) {
    static _Atomic bool tried;
    static const struct import_replacement imports[] = {{"pipe2", open_imaginary_pipe},
                                                        {"syscall", syscall_without_pipe},
                                                        {"write", write_without_pipe},
                                                        {"pthread_key_create", create_cache_key},
                                                        {NULL, NULL}};
    void *library =
        atomic_exchange(&tried, true) ? NULL : private_library_open("libunwind.so.8", imports);
    if (!library)
        return;
    libunwind.get_context = dlsym(library, UNWIND_GENERIC("getcontext")) ?: (void *)getcontext;
    libunwind.init_local = dlsym(library, UNWIND_LOCAL("init_local"));
    libunwind.step = dlsym(library, UNWIND_LOCAL("step"));
    libunwind.get_register = dlsym(library, UNWIND_LOCAL("get_reg"));
    libunwind.flush_cache = dlsym(library, UNWIND_GENERIC("flush_cache"));
    libunwind.address_space = dlsym(library, UNWIND_LOCAL("local_addr_space"));
    if (libunwind.init_local && libunwind.step && libunwind.get_register && libunwind.flush_cache &&
        libunwind.address_space)
        libunwind.backtrace = dlsym(library, "unw_backtrace");
    dlerror();
}

static uint64_t contents_of(const struct object *object) {
    uint64_t hash = hash_word(object->base, object->modified);
    return hash_word(hash, hash_bytes(object->build_id, strlen(object->build_id)));
}

void unwind_note_unloaded(const struct object *object) {
    if (!object->seen_in_stack)
        return;
    // Loading one plug-in again and again at one address does no harm.
    bool only_one = !retired_end || retired_contents == contents_of(object);
    retired_contents = only_one ? contents_of(object) : 0;
    retired_start = object->start < retired_start ? object->start : retired_start;
    retired_end = object->end > retired_end ? object->end : retired_end;
}

void unwind_note_loaded(const struct object *object) {
    if (object->start >= retired_end || object->end <= retired_start ||
        contents_of(object) == retired_contents)
        return;
    addresses_reused = true;
    if (libunwind.backtrace && *libunwind.address_space)
        libunwind.flush_cache(*libunwind.address_space, 0, 0);
}

__attribute__((noinline)) static int backtrace_by_steps(uintptr_t *frames, int size) {
    ucontext_t context;
    uintptr_t cursor[UNWIND_CURSOR_WORDS];
    int depth = 0;
    libunwind.get_context(&context);
    if (libunwind.init_local(cursor, &context) == 0)
        while (depth < size && libunwind.step(cursor) > 0 &&
               libunwind.get_register(cursor, UNWIND_REGISTER_IP, &frames[depth]) == 0)
            depth++;
    return depth;
}

bool stack_unwind(struct stack *stack, uintptr_t caller) {
    int depth = 0;
    if (libunwind.backtrace) {
        int size = sizeof stack->frames / sizeof *stack->frames;
        int cancellation;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
        fork_gate_enter();
        errno = 0; // libunwind retries for as long as it finds EINTR here
        depth = addresses_reused ? backtrace_by_steps(stack->frames, size)
                                 : libunwind.backtrace((void **)stack->frames, size);
        fork_gate_leave();
        pthread_setcancelstate(cancellation, NULL);
    }
    int own = 0;
    while (own < depth && stack->frames[own] != caller)
        own++;
    if (own >= depth)
        return false;
    stack->depth = depth - own < MAX_STACK_DEPTH ? depth - own : MAX_STACK_DEPTH;
    stack->hash = 0;
    for (int i = 0; i < stack->depth; i++) {
        stack->frames[i] = stack->frames[own + i];
        stack->hash = hash_word(stack->hash, stack->frames[i]);
    }
    return true;
}
