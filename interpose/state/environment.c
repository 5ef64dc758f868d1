#include "interpose/state/environment.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/system.h"
#include "session/files.h"

#define PRELOAD "LD_PRELOAD="
#define SEPARATORS " :"

static struct arena arena;
static const char *loaded_as = "";
static char resolved[PATH_MAX];
static char preloadable[PATH_MAX];
static bool was_preloaded;
static uint64_t inherited_run; // a hash, since programs write over their first environment

// In the build folder the two are side by side.
const char *command_path(struct arena *memory) {
    static const char *const folders[] = {".", FLOPSPY_BINDIR_FROM_LIBDIR};
    for (size_t i = 0; *resolved && i < sizeof folders / sizeof *folders; i++) {
        struct text path = {.arena = memory};
        struct stat status;
        text_format(&path, "%.*s%s/flopspy", (int)(base_name(resolved) - resolved), resolved,
                    folders[i]);
        if (path_status(text_string(&path), &status) && S_ISREG(status.st_mode))
            return path.bytes;
    }
    return NULL;
}

static bool preloads_us(char *const *environment) {
    const char *list = environment_find(environment, "LD_PRELOAD");
    return list && (strstr(list, base_name(loaded_as)) || strstr(list, base_name(resolved)));
}

static uint64_t run_named_in(char *const *environment) {
    const char *path = environment_find(environment, RUN_VARIABLE);
    return path && *path ? hash_bytes(path, strlen(path)) : 0;
}

void environment_init(void) {
    Dl_info self;
    if (dladdr(resolved, &self) && realpath(self.dli_fname, resolved))
        loaded_as = self.dli_fname;
    was_preloaded = preloads_us(environ);
    inherited_run = run_named_in(environ);
    const char *absolute =
        *loaded_as == '/' || strpbrk(resolved, SEPARATORS) ? loaded_as : resolved;
    snprintf(preloadable, sizeof preloadable, "%s", absolute);
}

void environment_prepare_preload(void) {
    memcpy(preloadable, resolved, sizeof resolved);
    make_preloadable(preloadable);
}

bool environment_drops_preload(char *const *environment) {
    return was_preloaded && !preloads_us(environment);
}

static bool is_named(const char *entry, size_t length, const char *name) {
    return length == strlen(name) && strncmp(entry, name, length) == 0;
}

static size_t room_for_preload(const char *list) {
    size_t mentions = 1;
    for (const char *at = list; *loaded_as && (at = strstr(at, loaded_as)); at++)
        mentions++;
    return sizeof PRELOAD ":" + strlen(list) + mentions * strlen(preloadable);
}

// Writes the whole entry, and returns whether it differs from the list that was given.
static bool write_preload(char *entry, const char *given, struct inheritance inheritance) {
    char *const start = stpcpy(entry, PRELOAD);
    char *end = start;
    bool has_us = false;
    for (const char *list = given; *list;) {
        size_t length = strcspn(list, SEPARATORS) ?: 1;
        bool is_us = memmem(list, length, base_name(resolved), strlen(base_name(resolved))) ||
                     is_named(list, length, loaded_as);
        has_us |= is_us;
        if (!is_us || inheritance.preload != PRELOAD_REMOVED)
            end = is_named(list, length, loaded_as) ? stpcpy(end, preloadable)
                                                    : mempcpy(end, list, length);
        list += length;
    }
    if (!has_us && inheritance.preload == PRELOAD_ADDED)
        end = stpcpy(stpcpy(end, end > start ? ":" : ""), preloadable);
    *end = '\0';
    return strcmp(start, given) != 0;
}

// Any other run that it names is one that the program has opened, as `flopspy run` does.
static bool needs_run(char *const *environment, const char *path) {
    uint64_t named = run_named_in(environment);
    return path && (!named || (named == inherited_run && named != hash_bytes(path, strlen(path))));
}

void environment_for_child(char *const *given, struct inheritance inheritance,
                           void (*use)(char *const *environment, void *data), void *data) {
    const char *list = environment_find(given, "LD_PRELOAD") ?: "";
    char preload[room_for_preload(list)];
    bool changes_preload = write_preload(preload, list, inheritance);
    bool changes_run = needs_run(given, inheritance.ledger_path);
    if (!changes_preload && !changes_run) {
        use(given, data);
        return;
    }
    size_t count = 0;
    while (given && given[count])
        count++;
    char *changed[count + 3];
    char **next = changed;
    for (size_t i = 0; i < count; i++)
        if (!(changes_preload && starts_with(given[i], PRELOAD)) &&
            !(changes_run && starts_with(given[i], RUN_VARIABLE "=")))
            *next++ = given[i];
    if (changes_preload)
        *next++ = preload;
    char ledger[sizeof RUN_VARIABLE + LEDGER_PATH_SIZE];
    if (changes_run) {
        snprintf(ledger, sizeof ledger, RUN_VARIABLE "=%s", inheritance.ledger_path);
        *next++ = ledger;
    }
    *next = NULL;
    use(changed, data);
}

// Edits `environ` itself, because bash replaces setenv(), and in place if it can, because bash
// reads the array that main() is given.
static void put(const char *entry) {
    char *kept = arena_copy_text(&arena, entry);
    size_t name_length = strcspn(entry, "=") + 1;
    size_t count = 0;
    for (; kept && environ && environ[count]; count++) {
        if (strncmp(environ[count], entry, name_length) == 0) {
            environ[count] = kept;
            return;
        }
    }
    char **longer = arena_allocate(&arena, (count + 2) * sizeof *longer);
    if (arena.exhausted)
        return;
    for (size_t i = 0; i < count; i++)
        longer[i] = environ[i];
    longer[count] = kept;
    environ = longer;
}

void environment_pass_on(const char *ledger_path) {
    const char *list = environment_find(environ, "LD_PRELOAD") ?: "";
    char preload[room_for_preload(list)];
    if (write_preload(preload, list, (struct inheritance){PRELOAD_KEPT, NULL}))
        put(preload);
    char ledger[sizeof RUN_VARIABLE + LEDGER_PATH_SIZE];
    snprintf(ledger, sizeof ledger, RUN_VARIABLE "=%s", ledger_path);
    if (strcmp(environment_find(environ, RUN_VARIABLE) ?: "", ledger_path) != 0)
        put(ledger);
}

static void add_quoted(struct text *text, const char *word) {
    text_add(text, "'");
    for (; *word; word++)
        text_add_bytes(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    text_add(text, "'");
}

bool environment_wrap_command(struct text *wrapped, const char *command,
                              struct inheritance inheritance) {
    bool adds = inheritance.preload == PRELOAD_ADDED;
    if (!adds && !needs_run(environ, inheritance.ledger_path))
        return false;
    text_add(wrapped, "export " RUN_VARIABLE "=");
    add_quoted(wrapped, inheritance.ledger_path);
    if (adds) {
        text_add(wrapped, " " PRELOAD "\"${LD_PRELOAD:+$LD_PRELOAD:}\"");
        add_quoted(wrapped, preloadable);
    }
    text_add(wrapped, "; exec /bin/sh -c ");
    add_quoted(wrapped, command);
    text_add(wrapped, " sh");
    return !wrapped->arena->exhausted;
}
