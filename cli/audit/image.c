#include "cli/audit/image.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/output.h"
#include "base/system.h"
#include "cli/decode/generated.h"

#define PAGE 4096

// Valgrind keeps its own memory, all of it executable, from here up.
#define VALGRINDS_MEMORY 0x1002000000

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t position;
    const char *path;
};

struct page {
    uint8_t bytes[PAGE];
    uint8_t rewritten[PAGE / 8];
};

static struct page **page_at(struct arena *arena, struct image *image, uint64_t address) {
    uint64_t number = address / PAGE;
    return map_get(arena, &image->pages, &number, sizeof number, sizeof(struct page *), &(bool){0});
}

// A page fills up bit by bit, so a zero is taken for a byte that is not written yet.
static void update(struct page *page, const uint8_t bytes[PAGE]) {
    if (memcmp(page->bytes, bytes, PAGE) == 0)
        return;
    for (size_t i = 0; i < PAGE; i++) {
        if (!page->bytes[i])
            page->bytes[i] = bytes[i];
        else if (bytes[i] && page->bytes[i] != bytes[i])
            page->rewritten[i / 8] |= 1 << i % 8;
    }
}

static void copy_pages(struct arena *arena, struct image *image, int memory, struct mapping mapping,
                       size_t *room) {
    static const uint8_t zeros[PAGE];
    uint8_t bytes[PAGE];
    for (uint64_t at = mapping.start;
         at < mapping.end && pread(memory, bytes, PAGE, (off_t)at) == PAGE; at += PAGE) {
        struct page **page = memcmp(bytes, zeros, PAGE) ? page_at(arena, image, at) : NULL;
        if (page && !*page && *room >= sizeof **page) {
            *page = arena_allocate(arena, sizeof **page);
            *room -= sizeof **page;
        }
        if (page && *page)
            update(*page, bytes);
    }
}

static bool is_same(const struct mapping *a, const struct mapping *b) {
    return a->start - a->position == b->start - b->position && strcmp(a->path, b->path) == 0;
}

static void add_file(struct arena *arena, struct image *image, struct mapping mapping) {
    LIST_FOR_EACH(struct mapping, known, image->mappings) {
        if (known->start == mapping.start && known->end == mapping.end && is_same(known, &mapping))
            return;
    }
    mapping.path = arena_copy_text(arena, mapping.path);
    if (mapping.path)
        list_push_copy(arena, &image->mappings, &mapping, sizeof mapping);
}

// "start-end r-xp position device inode path". Returns whether it may be the program's code.
static bool read_mapping(char *line, struct mapping *mapping) {
    mapping->start = strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    mapping->end = strtoull(line + 1, &line, 16);
    if (strlen(line) < strlen(" r-xp ") || line[3] != 'x' || mapping->start >= VALGRINDS_MEMORY)
        return false;
    mapping->position = strtoull(line + strlen(" r-xp "), &line, 16);
    mapping->path = strchr(line, '/');
    return true;
}

static int open_of_process(pid_t pid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

void image_look(struct arena *arena, struct image *image, pid_t pid, size_t *room) {
    struct arena scratch = {0};
    struct text maps = {.arena = &scratch};
    int memory = open_of_process(pid, "mem");
    int file = open_of_process(pid, "maps");
    // Between two programs the process is Valgrind's launcher.
    if (file >= 0 && !text_read(&maps, file, SIZE_MAX) &&
        strstr(text_string(&maps), "/callgrind-")) {
        for (char *line; (line = strsep(&maps.bytes, "\n"));) {
            struct mapping mapping;
            if (!read_mapping(line, &mapping))
                continue;
            if (mapping.path && access(mapping.path, R_OK) == 0)
                add_file(arena, image, mapping);
            else
                copy_pages(arena, image, memory, mapping, room);
        }
    }
    if (file >= 0)
        close(file);
    if (memory >= 0)
        close(memory);
    arena_release(&scratch);
}

const char *image_file(const struct image *image, uint64_t address, uint64_t *position) {
    const struct mapping *found = NULL;
    LIST_FOR_EACH(struct mapping, mapping, image->mappings) {
        if (address < mapping->start || address >= mapping->end)
            continue;
        if (found && !is_same(found, mapping))
            return NULL;
        found = mapping;
    }
    *position = found ? address - found->start + found->position : 0;
    return found ? found->path : NULL;
}

static bool has_library(const void *image, const char *name) {
    LIST_FOR_EACH(struct mapping, mapping, ((const struct image *)image)->mappings) {
        if (starts_with(base_name(mapping->path), name))
            return true;
    }
    return false;
}

const char *image_name(const struct image *image) {
    return name_of_generated_code(has_library, image);
}

size_t image_read(struct arena *arena, struct image *image, uint64_t address, uint8_t *code,
                  size_t size) {
    struct page **page = NULL;
    bool is_written = false;
    size_t count = 0;
    for (; count < size; count++) {
        size_t at = (address + count) % PAGE;
        if (!page || !at)
            page = page_at(arena, image, address + count);
        if (!page || !*page || (*page)->rewritten[at / 8] & 1 << at % 8)
            break;
        code[count] = (*page)->bytes[at];
        is_written |= code[count] != 0;
    }
    return is_written ? count : 0;
}
