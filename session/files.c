#include "session/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/scan.h"
#include "base/system.h"
#include "ledger/members.h"
#include "ledger/threads.h"
#include "settings/command_line.h"

// A process that set out this long ago and has not joined never will.
#define LONGEST_START_SECONDS 60
#define MAX_ANCESTORS 64

static const char *const folders[] = {"/dev/shm", "/tmp"};
#define FOLDER_COUNT (sizeof folders / sizeof *folders)

// Launchers copy the environment to other hosts, so a name says which host it is from.
static const char *name_prefix(void) {
    static char prefix[32];
    char host[80];
    if (*prefix)
        return prefix;
    if (!read_small_file("/proc/sys/kernel/random/boot_id", host, sizeof host))
        host_name(host, sizeof host);
    snprintf(prefix, sizeof prefix, "flopspy-%08x-", (uint32_t)hash_bytes(host, strlen(host)));
    return prefix;
}

// `number` tells apart the runs that one process opens as it execs.
static void ledger_path(char path[LEDGER_PATH_SIZE], const char *folder, struct process_id creator,
                        int number) {
    snprintf(path, LEDGER_PATH_SIZE, "%s/%s%llx-%d-%llu-%d", folder, name_prefix(),
             (unsigned long long)creator.pid_namespace, creator.pid,
             (unsigned long long)creator.start_time, number);
}

static bool is_ledger_name(const char *name) {
    return starts_with(name, "flopspy-") && !name[8 + strspn(name + 8, "0123456789abcdef-")] &&
           strlen(name) >= 24;
}

// The shared lock outlives the descriptor, because the mapping keeps the file open.
static struct ledger *map_locked(int opened, struct ledger *(*map)(int file)) {
    AUTO_CLOSE int file = opened;
    if (file < 0)
        return NULL;
    flock(file, LOCK_SH);
    return map(file);
}

static struct ledger *open_ledger(const char *path) {
    return map_locked(open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), ledger_map);
}

bool run_chain_open(struct run_chain *chain, const char *path) {
    struct ledger *innermost_first[MAX_RUN_DEPTH];
    int depth = 0;
    while (*path && depth < MAX_RUN_DEPTH) {
        struct ledger *ledger = open_ledger(path);
        if (!ledger)
            return false;
        innermost_first[depth++] = ledger;
        path = ledger->parent_path;
    }
    for (chain->depth = 0; depth > 0;)
        chain->ledgers[chain->depth++] = innermost_first[--depth];
    return true;
}

// Anyone can create a file in these folders, so only the user's own is believed.
static bool is_own_file(const char *path) {
    struct stat status;
    return path_status(path, &status) && status.st_uid == geteuid();
}

// The latest run that `creator` opened.
static bool find_created_by(struct process_id creator, char path[LEDGER_PATH_SIZE]) {
    for (size_t i = 0; i < FOLDER_COUNT; i++) {
        int count = 0;
        do
            ledger_path(path, folders[i], creator, count);
        while (is_own_file(path) && ++count);
        if (count) {
            ledger_path(path, folders[i], creator, count - 1);
            return true;
        }
    }
    return false;
}

// What precedes the lock, without mapping the file.
static bool read_header(int file, struct ledger *header) {
    ssize_t size = offsetof(struct ledger, lock);
    return pread(file, header, size, 0) == size;
}

static bool is_private(const char *path) {
    struct ledger header;
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    return read_header(file, &header) && header.version == LEDGER_VERSION &&
           (header.is_private || ledger_is_for_workers_only(&header));
}

enum run_search run_chain_find(struct run_chain *chain, bool ask_ancestors) {
    const char *named = environment_find(environ, RUN_VARIABLE);
    named = named && *named ? named : NULL;
    if (named && run_chain_open(chain, named))
        return RUN_FOUND_BY_VARIABLE;
    if (named) {
        KEEP_ERRNO();
        return starts_with(base_name(named), name_prefix()) ? RUN_UNREACHABLE : RUN_ELSEWHERE;
    }
    if (!ask_ancestors)
        return RUN_NONE;
    struct process_id ancestor = {.pid = getpid(), .pid_namespace = own_pid_namespace()};
    pid_t parent;
    for (int i = 0;
         i < MAX_ANCESTORS && process_describe(ancestor.pid, &ancestor.start_time, &parent); i++) {
        char path[LEDGER_PATH_SIZE];
        if (find_created_by(ancestor, path) && !is_private(path))
            return run_chain_open(chain, path) ? RUN_FOUND_BY_ANCESTRY : RUN_UNREACHABLE;
        ancestor.pid = parent;
    }
    return RUN_NONE;
}

struct ledger *ledger_of_process(pid_t pid) {
    char line[PATH_MAX];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "re");
    if (!maps) {
        errno = errno == ENOENT ? ESRCH : errno;
        return NULL;
    }
    struct run_chain deepest = {0};
    int error = ENOENT;
    while (fgets(line, sizeof line, maps)) {
        struct run_chain chain;
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        if (!path || !strstr(line, " rw-s ") || !is_ledger_name(base_name(path)))
            continue;
        if (!run_chain_open(&chain, path))
            error = errno;
        else if (chain.depth > deepest.depth)
            deepest = chain;
    }
    fclose(maps);
    errno = error;
    return run_chain_innermost(&deepest);
}

static bool is_abandoned(int file) {
    struct stat status;
    if (flock(file, LOCK_EX | LOCK_NB) != 0 || !descriptor_status(file, &status) ||
        status.st_uid != geteuid())
        return false;
    struct ledger header;
    time_t long_ago = time(NULL) - LONGEST_START_SECONDS;
    if (!read_header(file, &header) || !header.first.pid)
        return status.st_mtime < long_ago;
    return header.version == LEDGER_VERSION && !process_is_alive(header.first) &&
           ((!header.starting && header.awaited_ranks <= 0) ||
            (time_t)header.last_start < long_ago);
}

static void remove_if_abandoned(int folder, const char *name) {
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file >= 0 && is_abandoned(file))
        unlinkat(folder, name, 0);
}

// Removes the ledgers of runs that were killed.
static bool sweep(int folder, const char *name, void *unused) {
    (void)unused;
    if (is_ledger_name(name))
        remove_if_abandoned(folder, name);
    return false;
}

static struct ledger *create_in(const char *folder, struct process_id self) {
    char path[LEDGER_PATH_SIZE];
    int file;
    int number = 0;
    scan_folder(folder, sweep, NULL);
    do {
        ledger_path(path, folder, self, number++);
        file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    } while (file < 0 && errno == EEXIST);
    struct ledger *ledger = map_locked(file, ledger_format);
    if (ledger) {
        memcpy(ledger->path, path, sizeof path);
    } else if (file >= 0) {
        KEEP_ERRNO();
        unlink(path);
    }
    return ledger;
}

struct ledger *run_chain_extend(struct run_chain *chain, const struct settings *settings,
                                const char *command, size_t command_size) {
    if (chain->depth == MAX_RUN_DEPTH) {
        errno = ELOOP;
        return NULL;
    }
    struct process_id self = own_process_id();
    struct ledger *ledger = NULL;
    for (size_t i = 0; !ledger && i < FOLDER_COUNT; i++)
        ledger = create_in(folders[i], self);
    if (!ledger)
        return NULL;

    ledger_set_settings(ledger, settings);
    ledger->started = clock_now();
    ledger->started_at = (uint64_t)time(NULL);
    ledger->cpu_before = own_cpu_time();
    ledger->first_stderr = file_id_of(STDERR_FILENO);
    command_join(ledger->command, sizeof ledger->command, command, command_size);
    if (chain->depth) {
        memcpy(ledger->parent_path, run_chain_innermost(chain)->path, LEDGER_PATH_SIZE);
        run_chain_innermost(chain)->has_inner_runs = true;
    }
    threads_init(ledger);
    ledger->first = self;
    chain->ledgers[chain->depth++] = ledger;
    return ledger;
}

static void keyed_path(char path[LEDGER_PATH_SIZE], const char *folder, uint64_t key) {
    snprintf(path, LEDGER_PATH_SIZE, "%s/%s%016llx", folder, name_prefix(),
             (unsigned long long)key);
}

struct ledger *ledger_of_key(uint64_t key) {
    for (size_t i = 0; i < FOLDER_COUNT; i++) {
        char path[LEDGER_PATH_SIZE];
        keyed_path(path, folders[i], key);
        if (!is_own_file(path))
            continue;
        // A launch that was killed may have left one of the same key.
        remove_if_abandoned(AT_FDCWD, path);
        struct ledger *ledger = open_ledger(path);
        if (ledger)
            return ledger;
    }
    return NULL;
}

static const char *folder_of(const struct ledger *ledger) {
    return folders[!starts_with(ledger->path, folders[0])];
}

// It also gets this process's name, for descendants whose environment is scrubbed.
void run_chain_join(struct run_chain *chain, struct ledger *ledger) {
    char own[LEDGER_PATH_SIZE];
    chain->ledgers[chain->depth++] = ledger;
    int number = 0;
    do
        ledger_path(own, folder_of(ledger), own_process_id(), number++);
    while (link(ledger->path, own) != 0 && errno == EEXIST);
    intern(ledger, LIST_LINKS, own, strlen(own) + 1);
}

bool run_chain_share(struct run_chain *chain, uint64_t key) {
    struct ledger *ledger = run_chain_innermost(chain);
    if (!ledger)
        return false;
    char own[LEDGER_PATH_SIZE];
    memcpy(own, ledger->path, sizeof own);
    intern(ledger, LIST_LINKS, own, strlen(own) + 1);
    keyed_path(ledger->path, folder_of(ledger), key);
    if (link(own, ledger->path) == 0)
        return true;
    memcpy(ledger->path, own, sizeof own);
    struct ledger *first = ledger_of_key(key);
    if (!first)
        return true;
    unlink(own);
    munmap(ledger, ledger->size);
    chain->depth--;
    run_chain_join(chain, first);
    return false;
}

static bool is_newcomer(int folder, const char *name, void *data) {
    (void)folder;
    struct ledger *ledger = data;
    pid_t pid = (pid_t)read_decimal(&name);
    uint64_t start_time;
    pid_t parent;
    return pid > 0 && pid != getpid() && process_describe(pid, &start_time, &parent) &&
           start_time >= ledger->first.start_time && !members_find(ledger, pid) &&
           process_started_with(pid, RUN_VARIABLE, ledger->has_inner_runs ? NULL : ledger->path);
}

bool run_has_newcomer(struct ledger *ledger) {
    return ledger->starting > 0 &&
           (!ledger->first.start_time || scan_folder("/proc", is_newcomer, ledger));
}

void ledger_remove_if_unused(struct ledger *ledger) {
    // In this order: a newcomer takes its seat before it stops counting as starting.
    if (!ledger->ended || ledger->starting || ledger->awaited_ranks > 0 ||
        members_any_other(ledger))
        return;
    unlink(ledger->path);
    LEDGER_FOR_EACH(struct entry, entry, ledger, LIST_LINKS) {
        unlink(entry->key);
    }
}
