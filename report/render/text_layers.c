#include "report/render/text_layers.h"

#include "report/model/layers.h"
#include "report/render/table.h"

// Unless all rows are asked for, a layer needs this part of the total to get one.
#define SMALLEST_PART 200

// The passes' columns lie between SHARE and TIME.
enum { LAYER, CLASS, FLOPS, SHARE, TIME = SHARE + 1 + PASS_COUNT, PARAMETERS, CALLS, SHAPES };

struct tree {
    struct table table;
    flops_t total;
    flops_t least;
    size_t left_out;
};

static struct text *add_figures(struct tree *tree, const struct layer_figures *figures) {
    struct text *cells = table_add_row(&tree->table);
    text_format(&cells[FLOPS], "%s%s", figures->is_inexact ? "~" : "",
                as_scaled(figures->tally.flops, "").text);
    text_format(&cells[SHARE], "%s%%", as_percent(figures->tally.flops, tree->total).text);
    for (enum pass pass = 0; pass < PASS_COUNT; pass++)
        if (figures->passes[pass])
            text_add(&cells[SHARE + 1 + pass], as_scaled(figures->passes[pass], "").text);
    if (figures->tally.nanoseconds)
        text_add(&cells[TIME], as_duration(figures->tally.nanoseconds).text);
    return cells;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as layers nest
static void add_rows(struct tree *tree, struct list rows, int depth) {
    LIST_FOR_EACH(struct layer_row, row, rows) {
        flops_t flops = row->figures.tally.flops;
        // The outermost rows add up to the total.
        if (!flops || (depth && flops < tree->least)) {
            tree->left_out += flops > 0;
            continue;
        }
        struct text *cells = add_figures(tree, &row->figures);
        text_format(&cells[LAYER], "%*s", 2 * depth, "");
        text_add_printable(&cells[LAYER], row->label);
        if (strcmp(row->label, row->first->class_name) != 0)
            text_add_printable(&cells[CLASS], row->first->class_name);
        if (row->parameters)
            text_add(&cells[PARAMETERS], as_scaled(row->parameters, "").text);
        if (row->runs)
            text_add(&cells[CALLS], as_grouped(row->runs).text);
        text_add_printable(&cells[SHAPES], row->first->shapes ?: "");
        add_rows(tree, row->children, depth + 1);
    }
}

void add_layer_tree(struct text *out, const struct profile *profile,
                    const struct format_options *options) {
    static const struct column columns[] = {
        {"layer", false, 0},  {"class", false, 6},   {"FLOPs", true, 0},      {"share", true, 3},
        {"forward", true, 1}, {"backward", true, 1}, {"recomputed", true, 1}, {"time", true, 2},
        {"params", true, 4},  {"calls", true, 5},    {"shapes", false, 7}};
    flops_t total = profile->total.flops;
    if (!profile->paths.count || !total)
        return;
    struct tree tree = {TABLE_OF(out->arena, columns), total,
                        options->most_rows ? total / SMALLEST_PART : 0};
    add_rows(&tree, layer_rows(profile, true), 0);
    struct layer_figures outside = figures_outside_layers(profile);
    if (outside.tally.flops)
        text_add(&add_figures(&tree, &outside)[LAYER], NO_LAYER);
    text_add(out, "\n");
    table_write(out, &tree.table, &options->style);
    if (tree.left_out)
        text_format(out, "  %s%zu smaller %s listed by: flopspy report --all%s\n",
                    options->style.faint, tree.left_out,
                    tree.left_out == 1 ? "layer is" : "layers are", options->style.plain);
}
