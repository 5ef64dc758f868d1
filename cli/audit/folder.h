// The temporary folder in which Valgrind's processes leave their counts and their logs.
#pragma once

#include "base/system.h"
#include "cli/audit/image.h"

// A process's log is named by its number and this. Its counts have the number alone, or a further
// number after a dot if more are to come.
#define LOG_SUFFIX ".log"

struct audited_process {
    struct process_id id;
    struct image *image; // of its present program
    bool has_ended;      // and left its counts
};

struct saved_dump {
    const char *path;
    struct image *image;
};

struct folder {
    struct arena *arena;
    char path[PATH_MAX];
    struct map by_number;
    struct list processes;
    struct list dumps;
    size_t room_for_code;
    uint64_t next_look;
};

// Returns zero, or an errno. `path` then says where it was tried.
int folder_create(struct folder *folder, struct arena *arena);

// To be called several times a second while the program runs.
void folder_poll(struct folder *folder);

// Gives the processes that outlived the program's first a while to end.
void folder_await(struct folder *folder);

// What Valgrind said in a process's last program.
const char *folder_log(const struct folder *folder, const struct audited_process *process);

void folder_remove(const struct folder *folder);
