#include "report/render/table.h"

#include "base/invariant.h"

#define GAP 2
// Columns give way until the last has this much, if it needs it.
#define ROOM_FOR_LAST 28

struct text *table_add_row(struct table *table) {
    INVARIANT(table->column_count <= MAX_COLUMNS);
    struct text *cells = arena_allocate(table->arena, (size_t)table->column_count * sizeof *cells);
    if (!cells || !list_push(table->arena, &table->rows, cells))
        cells = table->spare;
    for (int i = 0; i < table->column_count; i++)
        cells[i] = (struct text){.arena = table->arena};
    return cells;
}

void table_clear_column(struct table *table, int column) {
    LIST_FOR_EACH(struct text, cells, table->rows) {
        cells[column] = (struct text){.arena = table->arena};
    }
}

static void write_row(struct text *out, const struct table *table, const int *widths,
                      struct text *cells) {
    int padding = 0;
    for (int i = 0; i < table->column_count; i++) {
        if (!widths[i])
            continue;
        text_shorten(&cells[i], widths[i]);
        int spare = widths[i] - width_of(text_string(&cells[i]));
        padding += GAP + (table->columns[i].is_figure ? spare : 0);
        if (cells[i].length) {
            text_format(out, "%*s%s", padding, "", cells[i].bytes);
            padding = 0;
        }
        padding += table->columns[i].is_figure ? 0 : spare;
    }
}

static int excess_over(const struct table *table, const int *widths, int limit) {
    for (int i = 0; i < table->column_count; i++)
        limit -= widths[i] ? GAP + widths[i] : 0;
    return -limit;
}

static void fit(const struct table *table, int *widths, int limit) {
    int *last = &widths[table->column_count - 1];
    int needed = *last;
    *last = needed < ROOM_FOR_LAST ? needed : ROOM_FOR_LAST;
    for (int rank = MAX_COLUMNS; rank > 0; rank--)
        for (int i = 0; i < table->column_count; i++)
            if (table->columns[i].expendability == rank && excess_over(table, widths, limit) > 0)
                widths[i] = 0;
    while (excess_over(table, widths, limit) > 0) {
        int *widest = last;
        for (int i = 0; i < table->column_count; i++)
            widest = !table->columns[i].is_figure && widths[i] > *widest ? &widths[i] : widest;
        if (*widest <= 1)
            return;
        --*widest;
    }
    *last -= excess_over(table, widths, limit);
    *last = *last < needed ? *last : needed;
}

void table_write(struct text *out, struct table *table, const struct style *style) {
    int widths[MAX_COLUMNS] = {0};
    struct text headings[MAX_COLUMNS];
    for (int i = 0; i < table->column_count; i++) {
        headings[i] = (struct text){.arena = table->arena};
        text_add(&headings[i], table->columns[i].heading);
        LIST_FOR_EACH(struct text, cells, table->rows) {
            int width = width_of(text_string(&cells[i]));
            widths[i] = width > widths[i] ? width : widths[i];
        }
        if (widths[i] && widths[i] < (int)headings[i].length)
            widths[i] = (int)headings[i].length;
    }
    if (style->width)
        fit(table, widths, style->width);
    text_add(out, style->faint);
    write_row(out, table, widths, headings);
    text_format(out, "%s\n", style->plain);
    LIST_FOR_EACH(struct text, cells, table->rows) {
        write_row(out, table, widths, cells);
        text_add(out, "\n");
    }
}
