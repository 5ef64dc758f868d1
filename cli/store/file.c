// Budgets in one file, a line for each record: name, field and text, with tabs between. It is
// replaced whole, under a lock on a file beside it.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/output.h"
#include "base/system.h"
#include "cli/store/store.h"

#define FIRST_LINE "flopspy-store 1\n"
#define LARGEST_STORE ((size_t)64 << 20)
#define LOCK_PATIENCE (2 * SECOND)

static bool read_lines(struct store *store, struct text *text) {
    AUTO_CLOSE int file = open(store->settings->store.place, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int error = file < 0 ? errno : text_read(text, file, LARGEST_STORE);
    char *folder = arena_copy_text(text->arena, store->settings->store.place);
    if (folder)
        *(char *)base_name(folder) = '\0';
    // Without its folder it is out of reach, as when a file system is not mounted.
    if (error && (error != ENOENT || !folder || access(folder, F_OK) != 0))
        return store_fail(store, "%s", error_text(error));
    if (text->length &&
        (!starts_with(text->bytes, FIRST_LINE) || text->bytes[text->length - 1] != '\n'))
        return store_fail(store, "it is not a file of budgets. Name another file");
    return true;
}

// Sorts the lines: this budget's into `contents`, and those that a change leaves alone into `kept`.
static void sort_lines(const struct store *store, struct text *text, const char *holder,
                       struct contents *contents, struct text *kept) {
    *contents = (struct contents){clock_read(CLOCK_REALTIME) / MILLISECOND, "", "", {0}};
    char *rest = text->length ? text->bytes + strlen(FIRST_LINE) : NULL;
    for (char *record; rest && *rest && (record = strsep(&rest, "\n"));) {
        const char *name = strsep(&record, "\t");
        const char *field = strsep(&record, "\t");
        bool is_ours = record && strcmp(name, store->settings->store_name) == 0;
        if (is_ours && strcmp(field, "head") == 0) {
            contents->head = record;
            continue;
        }
        if (is_ours)
            list_push(text->arena, &contents->holders, record);
        if (is_ours && holder && strcmp(field, holder) == 0)
            contents->own = record;
        else if (record && kept && (!is_ours || holder))
            text_format(kept, "%s\t%s\t%s\n", name, field, record);
    }
}

static bool read_contents(struct store *store, struct arena *arena, const char *holder, bool all,
                          struct contents *contents) {
    (void)all;
    struct text text = {.arena = arena};
    if (!read_lines(store, &text))
        return false;
    sort_lines(store, &text, holder, contents, NULL);
    return true;
}

// Beside the file's true name, so that links to it share the lock.
static int open_lock(const char *path) {
    char name[PATH_MAX + 8];
    snprintf(name, sizeof name, "%s.lock", path);
    return open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
}

static bool lock(struct store *store, int file) {
    struct flock whole = {.l_type = F_WRLCK};
    for (uint64_t start = clock_now(); file < 0 || fcntl(file, F_SETLK, &whole) != 0;
         sleep_for(MILLISECOND))
        if (file < 0 || (errno != EAGAIN && errno != EACCES) || clock_now() - start > LOCK_PATIENCE)
            return store_fail(store, "it cannot be locked: %s", error_text(errno));
    return true;
}

// The folder is synced too, or a crash could bring the old file back.
static int replace(const struct text *text, int file, const char *draft, char *path) {
    int error = text->arena->exhausted ? ENOMEM : text_write(text, file);
    if (!error && (fsync(file) != 0 || rename(draft, path) != 0))
        error = errno;
    *(char *)base_name(path) = '\0';
    AUTO_CLOSE int folder = error ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (folder >= 0)
        fsync(folder);
    return error;
}

static enum store_result fail_with(struct store *store, int error) {
    store_fail(store, "%s", error_text(error));
    return STORE_FAILED;
}

static enum store_result swap_through(struct store *store, const struct store_change *change,
                                      int file, const char *draft, char *path) {
    AUTO_CLOSE int held = open_lock(path);
    AUTO_RELEASE struct arena arena = {0};
    struct text old = {.arena = &arena};
    struct text new = {.arena = &arena};
    if (!lock(store, held) || !read_lines(store, &old))
        return STORE_FAILED;
    struct contents found;
    text_add(&new, FIRST_LINE);
    sort_lines(store, &old, change->holder, &found, &new);
    if ((change->old_head && strcmp(change->old_head, found.head) != 0) ||
        strcmp(change->old_record ?: "", found.own) != 0)
        return STORE_CONFLICT;
    const char *name = store->settings->store_name;
    text_format(&new, "%s\thead\t%s\n", name, change->new_head ?: found.head);
    if (change->new_record && *change->new_record)
        text_format(&new, "%s\t%s\t%s\n", name, change->holder, change->new_record);
    int error = replace(&new, file, draft, path);
    return error ? fail_with(store, error) : STORE_DONE;
}

static enum store_result swap(struct store *store, const struct store_change *change) {
    char path[PATH_MAX];
    char draft[PATH_MAX];
    snprintf(path, sizeof path, "%s", store->settings->store.place);
    AUTO_CLOSE int file = draft_open(path, draft);
    if (file < 0)
        return fail_with(store, errno);
    enum store_result result = swap_through(store, change, file, draft, path);
    if (result != STORE_DONE)
        unlink(draft);
    return result;
}

const struct store_kind file_store = {read_contents, swap, NULL};
