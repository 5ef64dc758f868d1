// A table for a terminal. Columns that are empty below their heading are left out.
#pragma once

#include "report/text.h"

#define MAX_COLUMNS 12

struct table {
    struct arena *arena;
    int column_count;
    int figure_count; // the first columns, which are set to the right
    const char *const *headings;
    struct list rows;
    struct text spare[MAX_COLUMNS];
};

// Its cells. If memory has run out, they are ones that nobody sees.
struct text *table_add_row(struct table *table);

void table_clear_column(struct table *table, int column);

// Escape sequences, or nothing.
struct style {
    const char *bold;
    const char *faint;
    const char *alert;
    const char *plain;
};

const struct style *style_for(bool colour);

void table_write(struct text *out, const struct table *table, const struct style *style);

// In characters.
int width_of(const char *text);
