#include "report/table.h"

const struct style *style_for(bool colour) {
    static const struct style coloured = {"\033[1m", "\033[2m", "\033[1;33m", "\033[0m"};
    static const struct style plain = {"", "", "", ""};
    return colour ? &coloured : &plain;
}

int width_of(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

struct text *table_add_row(struct table *table) {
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
                      const char *const *cells) {
    int padding = 0;
    for (int i = 0; i < table->column_count; i++) {
        if (!widths[i])
            continue;
        int spare = widths[i] - width_of(cells[i]);
        padding += 2 + (i < table->figure_count ? spare : 0);
        if (*cells[i]) {
            text_format(out, "%*s%s", padding, "", cells[i]);
            padding = 0;
        }
        padding += i < table->figure_count ? 0 : spare;
    }
}

void table_write(struct text *out, const struct table *table, const struct style *style) {
    int widths[MAX_COLUMNS] = {0};
    for (int i = 0; i < table->column_count; i++) {
        LIST_FOR_EACH(struct text, cells, table->rows) {
            int width = width_of(text_string(&cells[i]));
            widths[i] = width > widths[i] ? width : widths[i];
        }
        if (widths[i] && widths[i] < width_of(table->headings[i]))
            widths[i] = width_of(table->headings[i]);
    }
    text_add(out, style->faint);
    write_row(out, table, widths, table->headings);
    text_format(out, "%s\n", style->plain);
    LIST_FOR_EACH(struct text, cells, table->rows) {
        const char *strings[MAX_COLUMNS];
        for (int i = 0; i < table->column_count; i++)
            strings[i] = text_string(&cells[i]);
        write_row(out, table, widths, strings);
        text_add(out, "\n");
    }
}
