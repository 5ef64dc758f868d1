// A command as it is shown.
#pragma once

#include <stddef.h>

// Puts spaces between arguments that are each ended by a zero, as far as they fit.
void command_join(char *text, size_t room, const char *command, size_t size);

// Writes asterisks over a store's password, wherever the text may hold one.
void hide_passwords(char *text);
