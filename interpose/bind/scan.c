// Keeps the list of objects. It is changed only inside dl_iterate_phdr(), whose lock is recursive,
// keeps objects from being unmapped, and makes scans take turns. Counted calls read it with no
// lock.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/hash.h"
#include "base/invariant.h"
#include "interpose/bind/fork_gate.h"
#include "interpose/bind/redirect.h"

#define MAX_OBJECTS 8192
#define MAX_ATTEMPTS 100

struct record {
    struct object object;
    uint64_t identity; // zero if the record is free
    uint64_t contents;
    uint64_t layout;       // a hash of its segments
    _Atomic bool is_whole; // so readers may use it
    bool present;
    bool is_new;
    bool is_foreign; // neither this library nor the kernel's
    bool trouble_told;
};

struct load_counts {
    unsigned long long adds;
    unsigned long long subs;
};

struct scan {
    const struct bind_client *client;
    void (*step)(struct scan *scan, struct load_counts now);
    struct load_counts expected;
    size_t cursor;
    bool done;
    struct span redirected;
    bool skipped;
};

static struct record records[MAX_OBJECTS];
static _Atomic size_t record_count;
static struct load_counts scanned;
static bool scanning;
static int (*find_object)(void *address, void *result); // _dl_find_object(), from glibc 2.35

#define FOR_EACH_RECORD(each) \
    for (struct record *each = records; each < records + record_count; each++) \
        if (each->identity)

// Built with ThreadSanitizer, this tells it of the loader's lock.
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define ANNOTATE(step) __tsan_##step(records)
#else
#define ANNOTATE(step)
#endif

// The counts come with each object, and the first will do.
static int run_step(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct scan *scan = argument;
    ANNOTATE(acquire);
    scan->step(scan, (struct load_counts){info->dlpi_adds, info->dlpi_subs});
    ANNOTATE(release);
    return 1;
}

static void with_loader_lock(void (*step)(struct scan *, struct load_counts), struct scan *scan) {
    scan->step = step;
    fork_gate_enter();
    dl_iterate_phdr(run_step, scan);
    fork_gate_leave();
}

static uint64_t layout_of(const struct object *object) {
    return hash_bytes(object->segments, object->segment_count * sizeof *object->segments);
}

// An object stays listed from its unloading until the next scan, and other code may take its place.
static bool is_still_mapped(const struct record *record) {
    const struct object *object = &record->object;
    const uint64_t *last = (const uint64_t *)(object->segments + object->segment_count) - 1;
    bool is_on_one_page = ((uintptr_t)last ^ (uintptr_t)object->segments) < (size_t)getpagesize();
    return memory_is_readable(object->segments) && (is_on_one_page || memory_is_readable(last)) &&
           layout_of(object) == record->layout;
}

// A small library may lie in the gap between another's segments.
struct object *bind_object_at(uintptr_t address) {
    ANNOTATE(release); // dlclose() comes here first, and then takes the lock
    for (struct record *record = records, *end = records + record_count; record < end; record++)
        if (record->is_whole && object_contains(&record->object, address) &&
            is_still_mapped(record) && object_protection(&record->object, (void *)address))
            return &record->object;
    return NULL;
}

static uint64_t identity_of(const struct dl_phdr_info *info) {
    return hash_word(hash_word(0, info->dlpi_addr), (uintptr_t)info->dlpi_phdr) | 1;
}

// Objects come in the order in which they were recorded, so the next record is nearly always it.
static struct record *find_record(struct scan *scan, const struct dl_phdr_info *info) {
    uint64_t identity = identity_of(info);
    for (size_t tried = 0; tried < record_count; tried++) {
        struct record *record = &records[scan->cursor++ % record_count];
        if (record->identity == identity)
            return record;
    }
    return NULL;
}

static uint64_t contents_of(const struct object *object, const char *name) {
    uint64_t hash =
        hash_word(layout_of(object), hash_bytes(object->build_id, strlen(object->build_id)));
    return hash_word(hash, hash_bytes(name, strlen(name)));
}

// After an unload, another object may lie at the same address, or the same one with its symbols
// fresh from the file.
static int mark_present(struct dl_phdr_info *info, size_t size, void *scan) {
    (void)size;
    struct record *record = find_record(scan, info);
    if (!record)
        return 0;
    const struct object *known = &record->object;
    struct object now;
    object_read(&now, info);
    record->object.was_unloaded = false;
    record->present =
        contents_of(&now, info->dlpi_name) == record->contents &&
        (!known->patched_symbol || known->patched_symbol->st_value == known->patched_value);
    return 0;
}

static void retire_unloaded(struct scan *scan) {
    INVARIANT(scanning);
    FOR_EACH_RECORD(record) {
        record->present = false;
    }
    dl_iterate_phdr(mark_present, scan);
    FOR_EACH_RECORD(record) {
        if (record->present)
            continue;
        record->is_whole = false;
        if (record->object.has_bindings)
            bindings_retire(&record->object);
        scan->client->unloaded(&record->object);
        record->identity = 0;
    }
}

// Paths are kept for good, once each, so that loading a plug-in again takes no more memory.
static const char *keep_path(const char *path) {
    static struct arena arena;
    static struct map paths;
    size_t size = strlen(path) + 1;
    bool created;
    char *kept = map_get(&arena, &paths, path, size, size, &created);
    return !kept ? "unknown" : created ? memcpy(kept, path, size) : kept;
}

static bool open_file(struct object *object, const char *name, struct elf_file *file) {
    static char path[PATH_MAX];
    AUTO_CLOSE int descriptor = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t length = descriptor < 0 ? 0 : readlink(link, path, sizeof path - 1);
    path[length > 0 ? length : 0] = '\0';
    object->path = keep_path(*path ? path : name);
    bool opened = elf_file_open(file, descriptor);
    object->modified = file->modified;
    // The file may have been replaced, or be the loader's, if the program was started through it.
    if (opened && strcmp(file->build_id, object->build_id) == 0)
        return true;
    elf_file_close(file);
    return false;
}

static bool is_relocated(const struct object *object) {
    void *result[16];
    return !find_object || find_object((void *)object->start, result) == 0;
}

static void redirect_object(struct scan *scan, struct record *record, const char *name) {
    INVARIANT(scanning);
    struct object *object = &record->object;
    struct elf_file file = {.stripped = true};
    if (!object->is_executable)
        open_file(object, name, &file);
    else if (!open_file(object, "/proc/self/exe", &file))
        open_file(object, program_invocation_name, &file);
    record->is_whole = true;
    if (record->is_foreign) {
        scan->client->found(object);
        if (object->is_executable)
            redirect_linked_functions(object, &file, scan->client);
        redirect_exports(object, scan->client->claim, &scan->redirected);
        scan->client->loaded(object, &file);
        record->trouble_told = object->trouble;
    }
    elf_file_close(&file);
}

static int add_if_new(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct scan *scan = argument;
    if (find_record(scan, info))
        return 0;
    struct record *record = records;
    while (record < records + record_count && record->identity)
        record++;
    if (record == records + MAX_OBJECTS) {
        scan->client->overwhelmed();
        return 1;
    }
    struct object *object = &record->object;
    object_read(object, info);
    if (!is_relocated(object)) {
        scan->skipped = true;
        return 0;
    }
    object->is_executable = record == records;
    record->identity = identity_of(info);
    record->contents = contents_of(object, info->dlpi_name);
    record->layout = layout_of(object);
    record->is_new = true;
    record->is_foreign = !object_contains(object, (uintptr_t)records) &&
                         !object_contains(object, getauxval(AT_SYSINFO_EHDR));
    record_count += record == records + record_count;
    if (starts_with(object->soname, "ld-linux"))
        find_object = object_function(object, "_dl_find_object");
    redirect_object(scan, record, info->dlpi_name);
    return 0;
}

static void scan_locked(struct scan *scan, struct load_counts now) {
    scan->done = scanning || now.adds == scan->expected.adds;
    if (scanning || !scan->done)
        return;
    scanning = true;
    if (now.subs != scanned.subs)
        retire_unloaded(scan);
    dl_iterate_phdr(add_if_new, scan);
    // An object without the load hook is found late, when older ones may have bound to it.
    FOR_EACH_RECORD(record) {
        if (record->is_foreign && (record->is_new || scan->redirected.highest))
            redirect_slots(&record->object,
                           record->is_new ? (struct span){0, UINTPTR_MAX} : scan->redirected);
        if (record->object.trouble && !record->trouble_told)
            scan->client->loaded(&record->object, &(struct elf_file){.stripped = true});
        if (record->is_foreign && record->is_new)
            scan->client->linked(&record->object);
        record->trouble_told = record->object.trouble;
        record->is_new = false;
    }
    if (!scan->skipped)
        scanned = now;
    scanning = false;
}

static void check_counts(struct scan *scan, struct load_counts now) {
    scan->expected = now;
    scan->done = now.adds == scanned.adds && now.subs == scanned.subs;
}

void bind_scan(const struct bind_client *client) {
    struct scan scan = {.client = client, .redirected.lowest = UINTPTR_MAX};
    for (int attempt = 0; !scan.done && attempt < MAX_ATTEMPTS; attempt++) {
        with_loader_lock(check_counts, &scan);
        if (scan.done)
            break;
        // dladdr() waits for any dlopen() in another thread. If nothing is added meanwhile, no
        // object is still being relocated. This works on every version of glibc.
        Dl_info unused;
        dladdr(NULL, &unused);
        with_loader_lock(scan_locked, &scan);
    }
}
