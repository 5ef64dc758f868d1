#include "cli/sample/target.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/elf_file.h"
#include "base/output.h"
#include "cli/decode/generated.h"
#include "report/model/elementwise.h"

#define MOST_TARGETS 256

// Reading a large program's mappings takes a millisecond. New code is noticed at once, so this
// matters only where one library is unloaded and another takes its place.
#define OLDEST_MAPPINGS (2 * SECOND)
#define FORGOTTEN_AFTER (2 * SECOND)

static struct target targets[MOST_TARGETS];

static void forget(struct target *target) {
    if (target->pid && target->memory >= 0)
        close(target->memory);
    free(target->python);
    arena_release(&target->arena);
    *target = (struct target){0};
}

// Through the thread, since a process whose first thread has ended shows no memory.
static int open_in_proc(pid_t tid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static char *read_in_proc(struct arena *arena, pid_t tid, const char *name) {
    struct text text = {.arena = arena};
    int file = open_in_proc(tid, name);
    if (file >= 0) {
        text_read(&text, file, SIZE_MAX);
        close(file);
    }
    return text.bytes;
}

static bool is_file(const char *path) {
    return strcmp(path, "[vdso]") == 0 ||
           (*path == '/' && !starts_with(path, "/memfd:") && !starts_with(path, "/dev/zero"));
}

// The first mapping of a file whose name begins so, or NULL.
static struct mapping *target_library(const struct target *target, const char *name) {
    LIST_FOR_EACH(struct mapping, mapping, target->mappings) {
        if (mapping->path && starts_with(base_name(mapping->path), name))
            return mapping;
    }
    return NULL;
}

// A line is: start-end rwxp offset device inode path
static void read_mappings(struct target *target, pid_t tid) {
    struct arena arena = {0};
    char *lines = read_in_proc(&arena, tid, "maps");
    if (!lines || !*lines)
        lines = read_in_proc(&arena, target->pid, "maps");
    if (!lines || !*lines) {
        arena_release(&arena);
        return;
    }
    arena_release(&target->arena);
    target->arena = arena;
    target->mappings = (struct list){0};
    target->read_at = clock_now();
    for (char *at; (at = strsep(&lines, "\n")) && *at;) {
        struct mapping mapping = {.start = strtoull(at, &at, 16)};
        mapping.end = strtoull(at + 1, &at, 16);
        if (!starts_with(at + strlen(" rw"), "x"))
            continue;
        mapping.offset = strtoull(at + strlen(" rwxp"), &at, 16);
        at += strcspn(at, "/[");
        mapping.path = is_file(at) ? at : NULL;
        list_push_copy(&target->arena, &target->mappings, &mapping, sizeof mapping);
    }
    target->interpreter = target_library(target, "libpython3") ?: target_library(target, "python");
}

// The memory of a process that has ended, or has become another program, reads as empty. That of
// one which is still there fails at this address.
static bool is_gone(const struct target *target) {
    return target->memory >= 0 && pread(target->memory, &(char){0}, 1, 0) == 0;
}

static bool has_memory(pid_t tid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    return access(path, F_OK) == 0;
}

struct target *target_of(pid_t pid, pid_t tid) {
    static uint64_t next_sweep;
    uint64_t now = clock_now();
    if (now > next_sweep) {
        next_sweep = now + FORGOTTEN_AFTER;
        for (struct target *each = targets; each < targets + MOST_TARGETS; each++)
            if (each->pid && now - each->last_used > FORGOTTEN_AFTER)
                forget(each);
    }
    struct target *target = NULL;
    struct target *oldest = targets;
    for (struct target *each = targets; !target && each < targets + MOST_TARGETS; each++) {
        target = each->pid == pid ? each : NULL;
        oldest = each->last_used < oldest->last_used ? each : oldest;
    }
    // A process that has ended is kept for its last samples, whose code is still in its files.
    if (!target || (is_gone(target) && (has_memory(tid) || has_memory(pid)))) {
        target = target ?: oldest;
        forget(target);
        tid = has_memory(tid) ? tid : pid;
        char path[64];
        struct stat status;
        snprintf(path, sizeof path, "/proc/%d/ns/pid", tid);
        *target = (struct target){
            .pid = pid,
            .first_used = now,
            .memory = open_in_proc(tid, "mem"),
            .pid_namespace = path_status(path, &status) ? status.st_ino : own_pid_namespace()};
    }
    target->last_used = now;
    return target;
}

// The last number on the line.
static pid_t innermost_id(char *status, const char *label) {
    char *at = status ? strstr(status, label) : NULL;
    long id = 0;
    for (at = at ? at + strlen(label) : ""; *at == '\t';)
        id = strtol(at + 1, &at, 10);
    return (pid_t)id;
}

struct thread_id target_thread_id(const struct target *target, pid_t tid) {
    static uint64_t own;
    own = own ?: own_pid_namespace();
    struct thread_id id = {target->pid, tid, target->pid_namespace};
    if (id.pid_namespace != own) {
        struct arena arena = {0};
        char *status = read_in_proc(&arena, tid, "status");
        id.pid = innermost_id(status, "\nNStgid:");
        id.tid = innermost_id(status, "\nNSpid:");
        arena_release(&arena);
    }
    return id;
}

size_t target_read(const struct target *target, uint64_t address, void *bytes, size_t size) {
    ssize_t count = pread(target->memory, bytes, size, (off_t)address);
    return count > 0 ? (size_t)count : 0;
}

static struct mapping *known_mapping(const struct target *target, uint64_t address) {
    LIST_FOR_EACH(struct mapping, mapping, target->mappings) {
        if (mapping->start <= address && address < mapping->end)
            return mapping;
    }
    return NULL;
}

struct mapping *target_mapping(struct target *target, pid_t tid, uint64_t address) {
    if (!known_mapping(target, address) || clock_now() - target->read_at > OLDEST_MAPPINGS)
        read_mappings(target, tid);
    return known_mapping(target, address);
}

static bool has_library(const void *target, const char *name) {
    return target_library(target, name);
}

void mapping_examine(struct mapping *mapping, const struct target *target, struct ledger *ledger) {
    if (mapping->is_examined)
        return;
    mapping->is_examined = true;
    struct elf_file elf = {0};
    int file = mapping->path ? open(mapping->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file >= 0) {
        elf_file_open(&elf, file);
        close(file);
    }
    mapping->base =
        mapping->start - elf_code_address(&elf, mapping->offset, mapping->end - mapping->start);
    struct module_key key = {
        elf.modified,
        intern_text(ledger, mapping->path ?: name_of_generated_code(has_library, target)),
        intern_text(ledger, elf.build_id)};
    mapping->module = key.path && key.build_id ? intern(ledger, LIST_MODULES, &key, sizeof key) : 0;
    elf_file_close(&elf);
}
