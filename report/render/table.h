// A table for a terminal. Columns that are empty below their heading are left out.
#pragma once

#include "report/render/terminal.h"

#define MAX_COLUMNS 12

struct column {
    const char *heading;
    bool is_figure;        // set to the right
    uint8_t expendability; // on a narrow terminal the highest goes first, and zero never
};

// What still does not fit is cut from the last column.
struct table {
    struct arena *arena;
    const struct column *columns;
    int column_count;
    struct list rows;
    struct text spare[MAX_COLUMNS];
};

#define TABLE_OF(arena_, columns_) \
    {.arena = (arena_), \
     .columns = (columns_), \
     .column_count = sizeof(columns_) / sizeof *(columns_)}

// Its cells. If memory has run out, they are ones that nobody sees.
struct text *table_add_row(struct table *table);

void table_clear_column(struct table *table, int column);

void table_write(struct text *out, struct table *table, const struct style *style);
