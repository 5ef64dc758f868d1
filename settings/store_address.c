#include "settings/store_address.h"

#include <stdio.h>
#include <unistd.h>

#include "base/system.h"

#define USUAL_PORT 6379

static const char no_store[] =
    "is not a store. Write it like redis://HOST:PORT, rediss://HOST:PORT or file:PATH";

static const char *parse_file(const char *path, struct store_address *address) {
    char folder[sizeof address->place] = "";
    if (!*path)
        return no_store;
    path += starts_with(path, "///") ? 2 : 0;
    if ((*path != '/' && !getcwd(folder, sizeof folder)) ||
        snprintf(address->place, sizeof address->place, "%s%s%s", folder, *folder ? "/" : "",
                 path) >= (int)sizeof address->place)
        return "is too long. Use a shorter path";
    return NULL;
}

static bool read_number(const char **text, char mark, uint16_t *number) {
    if (**text != mark)
        return true;
    ++*text;
    uint64_t value = read_decimal(text);
    *number = (uint16_t)value;
    return value <= UINT16_MAX;
}

// [USER@]HOST[:PORT][/DATABASE], with an IPv6 address in brackets.
static const char *parse_server(const char *text, struct store_address *address) {
    const char *at = strrchr(text, '@');
    if ((at && memchr(text, ':', (size_t)(at - text))) || strchr(text, '?'))
        return "may hold a password, which others could see. Put that in " PASSWORD_VARIABLE
               " or " PASSWORD_FILE_VARIABLE;
    if (at && at - text >= (int)sizeof address->user)
        return "has too long a user. Use a name of up to 63 bytes";
    if (at)
        snprintf(address->user, sizeof address->user, "%.*s", (int)(at - text), text);
    text = at ? at + 1 : text;
    bool is_bracketed = *text == '[';
    size_t length = strcspn(text + is_bracketed, is_bracketed ? "]" : ":/");
    snprintf(address->place, sizeof address->place, "%.*s", (int)length, text + is_bracketed);
    text += is_bracketed + length;
    text += is_bracketed && *text == ']';
    address->port = USUAL_PORT;
    return length && length <= LONGEST_HOST && read_number(&text, ':', &address->port) &&
                   address->port && read_number(&text, '/', &address->database) && !*text
               ? NULL
               : no_store;
}

const char *store_address_parse(const char *text, struct store_address *address) {
    const char *at = starts_with(text, "file:") ? NULL : strrchr(text, '@');
    address->has_tls = starts_with(text, "rediss://") || starts_with(text, "valkeys://");
    // What stands for a user may be a password all the same.
    snprintf(address->shown, sizeof address->shown, "%s%s",
             !at                ? ""
             : address->has_tls ? "rediss://"
                                : "redis://",
             at ? at + 1 : text);
    if (starts_with(text, "file:"))
        return parse_file(text + strlen("file:"), address);
    if (address->has_tls || starts_with(text, "redis://") || starts_with(text, "valkey://"))
        return parse_server(strchr(text, '/') + 2, address);
    return no_store;
}

// The file itself is replaced at every write.
static struct file_id folder_of(const struct store_address *address) {
    char folder[sizeof address->place];
    struct stat status;
    snprintf(folder, sizeof folder, "%.*s", (int)(base_name(address->place) - address->place),
             address->place);
    return path_status(folder, &status) ? (struct file_id){status.st_dev, status.st_ino}
                                        : (struct file_id){0};
}

bool store_address_equal(const struct store_address *a, const struct store_address *b) {
    if (a->port || b->port)
        return a->port == b->port && a->database == b->database && strcmp(a->place, b->place) == 0;
    return *a->place && strcmp(base_name(a->place), base_name(b->place)) == 0 &&
           file_id_equal(folder_of(a), folder_of(b));
}
