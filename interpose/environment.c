#include "interpose/environment.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ledger/files.h"
#include "report/text.h"

static struct arena arena;
static const char *loaded_as = "";
static char resolved[PATH_MAX];
static char preloadable[PATH_MAX];
static bool was_preloaded;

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

void environment_init(void) {
    Dl_info self;
    if (dladdr(resolved, &self) && realpath(self.dli_fname, resolved))
        loaded_as = self.dli_fname;
    was_preloaded = preloads_us(environ);
}

bool environment_drops_preload(char *const *environment) {
    return was_preloaded && !preloads_us(environment);
}

// Edits `environ` itself, because bash replaces setenv(). The old array stays valid for whoever
// is reading it.
static void put(const struct text *entry) {
    size_t name_length = strcspn(text_string(entry), "=") + 1;
    size_t count = 0;
    for (; !arena.exhausted && environ && environ[count]; count++) {
        if (strncmp(environ[count], entry->bytes, name_length) == 0) {
            environ[count] = entry->bytes;
            return;
        }
    }
    char **longer = arena_allocate(&arena, (count + 2) * sizeof *longer);
    if (arena.exhausted)
        return;
    for (size_t i = 0; i < count; i++)
        longer[i] = environ[i];
    longer[count] = entry->bytes;
    __atomic_store_n(&environ, longer, __ATOMIC_RELEASE);
}

static void make_preload_absolute(void) {
    static const char separators[] = " :";
    const char *list = environment_find(environ, "LD_PRELOAD");
    if (!list || *loaded_as == '/' || !*loaded_as || strpbrk(resolved, separators))
        return;
    struct text entry = {.arena = &arena};
    text_add(&entry, "LD_PRELOAD=");
    while (*list) {
        size_t length = strcspn(list, separators) ?: 1;
        if (length == strlen(loaded_as) && strncmp(list, loaded_as, length) == 0)
            text_add(&entry, resolved);
        else
            text_add_bytes(&entry, list, length);
        list += length;
    }
    put(&entry);
}

void environment_pass_on(const char *ledger_path) {
    make_preload_absolute();
    if (strcmp(environment_find(environ, RUN_VARIABLE) ?: "", ledger_path) != 0) {
        struct text entry = {.arena = &arena};
        text_format(&entry, RUN_VARIABLE "=%s", ledger_path);
        put(&entry);
    }
}

void environment_prepare_preload(void) {
    memcpy(preloadable, resolved, sizeof resolved);
    make_preloadable(preloadable);
}

int environment_exec_preloaded(const char *program, char *const *arguments,
                               char *const *environment, const char *ledger_path) {
    const char *others = environment_find(environment, "LD_PRELOAD") ?: "";
    bool has_us = strstr(others, base_name(resolved));
    char preload[sizeof "LD_PRELOAD=:" + strlen(others) + strlen(preloadable)];
    snprintf(preload, sizeof preload, "LD_PRELOAD=%s%s%s", others, *others && !has_us ? ":" : "",
             has_us ? "" : preloadable);
    char ledger[sizeof RUN_VARIABLE + LEDGER_PATH_SIZE];
    snprintf(ledger, sizeof ledger, RUN_VARIABLE "=%s", ledger_path);

    size_t count = 0;
    while (environment && environment[count])
        count++;
    char *changed[count + 3];
    char **next = changed;
    for (size_t i = 0; i < count; i++)
        if (!starts_with(environment[i], "LD_PRELOAD=") &&
            !starts_with(environment[i], RUN_VARIABLE "="))
            *next++ = environment[i];
    *next++ = preload;
    *next++ = ledger;
    *next = NULL;
    return execve(program, arguments, changed);
}
