// Finds the back end and the handler for a function, by its name.
#pragma once

#include "interpose/backend/backend.h"

// Offers a function to each back end in turn, once they are prepared.
void backends_prepare(void);
claimer backends_claim;

// For a claimer that has a table of its own.
const struct entry_point *entry_point_find(const struct entry_point *table, const char *name);
struct hook entry_point_hook(const struct entry_point *entry);
bool entry_point_claim(const struct entry_point *table, const char *name, struct hook *hook);
