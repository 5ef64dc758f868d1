#include "settings/command_line.h"

#include <string.h>

#include "settings/store_address.h"

void hide_passwords(char *text) {
    static const char *const marks[] = {PASSWORD_VARIABLE "=", "--password="};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        char *value = strstr(text, marks[i]);
        if (value)
            memset(value + strlen(marks[i]), '*', strlen(value + strlen(marks[i])));
    }
    for (char *user = text; (user = strstr(user, "://"));) {
        user += strlen("://");
        char *end = memrchr(user, '@', strcspn(user, " "));
        char *colon = end ? memchr(user, ':', (size_t)(end - user)) : NULL;
        if (colon)
            memset(colon + 1, '*', (size_t)(end - colon - 1));
    }
}

void command_join(char *text, size_t room, const char *command, size_t size) {
    size_t length = size < room ? size : room;
    memcpy(text, command, length);
    text[length ? length - 1 : 0] = '\0';
    for (char *argument = text; argument < text + length; argument += strlen(argument) + 1) {
        hide_passwords(argument);
        if (argument > text)
            argument[-1] = ' ';
    }
}
