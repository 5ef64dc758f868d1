#include "ledger/ledger.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"

// Every process maps the largest size, but the file is only as long as it needs to be. It is sparse
// too, but mlockall() would fill all of it with memory.
#define LARGEST_SIZE (64u << 20)
#define FIRST_LENGTH (2u << 20)
#define SMALLEST_SIZE (64u << 10)
#define PAGE 4096u

static uint32_t round_up(size_t size, uint32_t unit) {
    return (uint32_t)((size + unit - 1) / unit * unit);
}

// Touching a page of a full file system raises SIGBUS. When the kernel touches it for us, it
// returns an error instead.
static bool back_with_memory(char *start, uint32_t from, uint32_t to) {
    for (uint32_t offset = from; offset < to; offset += PAGE) {
        if (syscall(SYS_clock_gettime, CLOCK_MONOTONIC, start + offset) != 0)
            return false;
        memset(start + offset, 0, sizeof(struct timespec));
    }
    return true;
}

// Growing a file past this raises SIGXFSZ.
static rlim_t longest_file(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

// Most of the address space and of a container's small /dev/shm is the program's.
static uint32_t allowed_size(int file) {
    rlim_t size = LARGEST_SIZE;
    struct statfs system;
    if (fstatfs(file, &system) == 0 && system.f_blocks &&
        system.f_blocks * (rlim_t)system.f_bsize / 4 < size)
        size = MAX(SMALLEST_SIZE, system.f_blocks * (rlim_t)system.f_bsize / 4);
    size = MIN(size, longest_file());
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur / 64 < size)
        size = limit.rlim_cur / 64;
    return (uint32_t)(size / PAGE * PAGE);
}

static uint32_t length_for(uint32_t backed, uint32_t size) {
    uint32_t length = FIRST_LENGTH;
    while (length < backed && length < size)
        length *= 2;
    return length < size ? length : size;
}

// By its name, since a descriptor would be in the program's way.
static bool lengthen(const struct ledger *ledger, uint32_t backed) {
    uint32_t length = length_for(backed, ledger->size);
    return length <= length_for(ledger->backed, ledger->size) ||
           (length <= longest_file() && truncate(ledger->path, length) == 0);
}

static struct ledger *map(int file, size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

struct ledger *ledger_format(int file) {
    uint32_t size = allowed_size(file);
    if (size < SMALLEST_SIZE) {
        errno = EFBIG;
        return NULL;
    }
    struct ledger *ledger = ftruncate(file, length_for(0, size)) == 0 ? map(file, size) : NULL;
    if (!ledger)
        return NULL;
    // Some room beyond the header, so that a run that starts at all can count.
    uint32_t backed = round_up(sizeof *ledger, PAGE) + PAGE;
    if (!back_with_memory((char *)ledger, 0, backed)) {
        munmap(ledger, size);
        errno = ENOSPC;
        return NULL;
    }
    memcpy(ledger->magic, LEDGER_MAGIC, sizeof ledger->magic);
    ledger->version = LEDGER_VERSION;
    ledger->size = size;
    ledger->owner = geteuid();
    ledger->used = round_up(sizeof *ledger, CACHE_LINE);
    ledger->backed = backed;
    robust_init(&ledger->lock);
    return ledger;
}

// A store changes the budget, which comes first.
static uint64_t seal_of(const struct settings *settings) {
    size_t skipped = offsetof(struct settings, grace);
    return hash_bytes((const char *)settings + skipped, sizeof *settings - skipped);
}

void ledger_set_settings(struct ledger *ledger, const struct settings *settings) {
    ledger->settings = *settings;
    ledger->seal = seal_of(&ledger->settings);
}

#define IS_TEXT(field) memchr(field, '\0', sizeof(field))

// Others are at work on it, so what only grows is read before what bounds it.
static bool is_sound(const struct ledger *ledger, int file) {
    const struct settings *settings = &ledger->settings;
    ledger_ref last = ledger->index > ledger->spare_thread ? ledger->index : ledger->spare_thread;
    for (int i = 0; i < LIST_COUNT; i++)
        last = ledger->lists[i] > last ? ledger->lists[i] : last;
    uint32_t used = PEEK(ledger->used);
    struct stat status;
    return last < used && used <= ledger->size && descriptor_status(file, &status) &&
           used <= status.st_size && ledger->spare_thread >= sizeof *ledger &&
           ledger->report_state <= REPORT_WRITTEN && ledger->budget_state <= BUDGET_STOPPED &&
           IS_TEXT(ledger->path) && IS_TEXT(ledger->parent_path) && IS_TEXT(ledger->command) &&
           ledger->seal == seal_of(settings);
}

struct ledger *ledger_map(int file) {
    struct stat status;
    struct {
        char magic[8];
        uint32_t version;
        uint32_t size;
    } start;
    if (!descriptor_status(file, &status))
        return NULL;
    if (status.st_uid != geteuid() && geteuid() != 0) {
        errno = EACCES;
        return NULL;
    }
    if (pread(file, &start, sizeof start, 0) != sizeof start ||
        memcmp(start.magic, LEDGER_MAGIC, sizeof start.magic) != 0 ||
        start.version != LEDGER_VERSION || start.size < SMALLEST_SIZE ||
        start.size > LARGEST_SIZE || status.st_size < length_for(0, start.size)) {
        errno = EPROTO;
        return NULL;
    }
    struct ledger *ledger = map(file, start.size);
    if (!ledger || is_sound(ledger, file))
        return ledger;
    munmap(ledger, start.size);
    errno = EPROTO;
    return NULL;
}

void ledger_lock(struct ledger *ledger, struct ledger_hold *hold) {
    hold->signals = block_signals();
    robust_lock(&ledger->lock);
}

void ledger_unlock(struct ledger *ledger, const struct ledger_hold *hold) {
    pthread_mutex_unlock(&ledger->lock);
    sigprocmask(SIG_SETMASK, &hold->signals, NULL);
}

void *ledger_allocate(struct ledger *ledger, size_t size, enum ledger_need need) {
    static const uint32_t eighths[] = {[NEED_DETAIL] = 5, [NEED_SITE] = 7, [NEED_ESSENTIAL] = 8};
    uint32_t start = ledger->used;
    uint32_t end = start + round_up(size, CACHE_LINE);
    // Detail leaves a backed page in hand, in case the file system fills up.
    uint32_t backed = round_up(end, PAGE) + (need == NEED_ESSENTIAL ? 0 : PAGE);
    if (end > ledger->size / 8 * eighths[need] || !lengthen(ledger, backed) ||
        !back_with_memory((char *)ledger, ledger->backed, backed)) {
        ledger->detail_lost = true;
        return NULL;
    }
    if (backed > ledger->backed)
        ledger->backed = backed;
    ledger->used = end;
    return (char *)ledger + start;
}

void ledger_append(struct ledger *ledger, enum ledger_list list, void *part) {
    *(ledger_ref *)part = ledger->lists[list];
    ledger->lists[list] = ledger_ref_of(ledger, part);
}

void robust_init(pthread_mutex_t *mutex) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if (pthread_mutex_init(mutex, &attributes) != 0) {
        // Emulators lack robust lists. There, the seats of the dead are not reused.
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_STALLED);
        pthread_mutex_init(mutex, &attributes);
    }
}

static bool acquired(pthread_mutex_t *mutex, int result) {
    if (result == EOWNERDEAD)
        pthread_mutex_consistent(mutex);
    return result == 0 || result == EOWNERDEAD;
}

void robust_lock(pthread_mutex_t *mutex) {
    acquired(mutex, pthread_mutex_lock(mutex));
}

bool robust_try_lock(pthread_mutex_t *mutex) {
    return !robust_is_held(mutex) && acquired(mutex, pthread_mutex_trylock(mutex));
}

// The futex word holds the owner's thread id, which the kernel clears when that thread dies.
bool robust_is_held(const pthread_mutex_t *mutex) {
    return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_ACQUIRE) & FUTEX_TID_MASK;
}
