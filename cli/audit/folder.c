#include "cli/audit/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/output.h"

#define ROOM_FOR_CODE (512UL << 20)
#define LONGEST_LOG (16 << 20)
// Looking at the processes' code may take one part in this many of the time.
#define LOOKING_SHARE 20
#define PATIENCE (10 * SECOND)
#define POLL (50 * MILLISECOND)
#define TRIGGER "\ndesc: Trigger: "

int folder_create(struct folder *folder, struct arena *arena) {
    const char *parent = getenv("TMPDIR");
    char path[PATH_MAX];
    *folder = (struct folder){.arena = arena, .room_for_code = ROOM_FOR_CODE};
    snprintf(path, sizeof path, "%s/flopspy-audit-XXXXXX", parent && *parent ? parent : "/tmp");
    memcpy(folder->path, path, sizeof path);
    // The program may change its working directory.
    if (!mkdtemp(path) || !realpath(path, folder->path))
        return errno;
    // Valgrind needs the variable too, for each program that it starts.
    if (parent && *parent && *parent != '/' && realpath(parent, path))
        setenv("TMPDIR", path, true);
    return 0;
}

static struct audited_process *process_of(struct folder *folder, pid_t pid) {
    bool is_new;
    struct audited_process *process =
        map_get(folder->arena, &folder->by_number, &pid, sizeof pid, sizeof *process, &is_new);
    if (process && is_new) {
        process->id = (struct process_id){.pid = pid, .pid_namespace = own_pid_namespace()};
        process_describe(pid, &process->id.start_time, &(pid_t){0});
        process->image = arena_allocate(folder->arena, sizeof *process->image);
        list_push(folder->arena, &folder->processes, process);
    }
    return process && process->image ? process : NULL;
}

// A process's next program numbers its files from 1 again, so each is moved out of its way. That
// program takes far longer to start than this takes to come round.
static void save_dump(struct folder *folder, struct audited_process *process, const char *name) {
    char from[2 * PATH_MAX];
    struct text to = {.arena = folder->arena};
    static char head[1 << 17]; // which holds the program's arguments
    snprintf(from, sizeof from, "%s/%s", folder->path, name);
    if (!read_small_file(from, head, sizeof head))
        return;
    const char *trigger = strstr(head, TRIGGER) ?: "";
    text_format(&to, "%s/saved-%zu", folder->path, folder->dumps.count);
    if (rename(from, text_string(&to)) != 0)
        return;
    struct saved_dump dump = {text_string(&to), process->image};
    list_push_copy(folder->arena, &folder->dumps, &dump, sizeof dump);
    process->has_ended |= !strchr(name, '.');
    if (*trigger && memmem(trigger, 1 + strcspn(trigger + 1, "\n"), "exec", strlen("exec")))
        process->image = arena_allocate(folder->arena, sizeof *process->image) ?: process->image;
}

static int is_valgrinds(const struct dirent *entry) {
    return entry->d_name[0] >= '1' && entry->d_name[0] <= '9';
}

// A process's last file has no second number.
static int compare_files(const struct dirent **a, const struct dirent **b) {
    return !strchr((*a)->d_name, '.') - !strchr((*b)->d_name, '.') ?: versionsort(a, b);
}

static void collect(struct folder *folder) {
    struct dirent **entries;
    int count = scandir(folder->path, &entries, is_valgrinds, compare_files);
    for (int i = 0; i < count; i++) {
        char *rest;
        struct audited_process *process =
            process_of(folder, (pid_t)strtol(entries[i]->d_name, &rest, 10));
        if (process && strcmp(rest, LOG_SUFFIX) != 0)
            save_dump(folder, process, entries[i]->d_name);
        free(entries[i]);
    }
    if (count >= 0)
        free((void *)entries);
}

void folder_poll(struct folder *folder) {
    collect(folder);
    uint64_t start = clock_now();
    uint64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (start < folder->next_look)
        return;
    LIST_FOR_EACH(struct audited_process, process, folder->processes) {
        if (!process->has_ended && process_is_alive(process->id))
            image_look(folder->arena, process->image, process->id.pid, &folder->room_for_code);
    }
    folder->next_look = start + LOOKING_SHARE * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time);
}

void folder_await(struct folder *folder) {
    uint64_t start = clock_now();
    for (bool is_alive = true; is_alive && clock_now() - start < PATIENCE;) {
        folder_poll(folder);
        is_alive = false;
        LIST_FOR_EACH(struct audited_process, process, folder->processes) {
            is_alive |= process_is_alive(process->id);
        }
        if (is_alive)
            sleep_for(POLL);
    }
    collect(folder);
}

const char *folder_log(const struct folder *folder, const struct audited_process *process) {
    char path[2 * PATH_MAX];
    struct text log = {.arena = folder->arena};
    snprintf(path, sizeof path, "%s/%d" LOG_SUFFIX, folder->path, process->id.pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        text_read(&log, file, LONGEST_LOG);
        close(file);
    }
    return text_string(&log);
}

void folder_remove(const struct folder *folder) {
    DIR *directory = opendir(folder->path);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder->path, entry->d_name);
        unlink(path);
    }
    if (directory)
        closedir(directory);
    rmdir(folder->path);
}
