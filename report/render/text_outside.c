#include "report/render/text_outside.h"

#include <string.h>

#include "base/system.h"
#include "report/model/outside.h"
#include "report/render/outside_view.h"
#include "report/render/table.h"

#define LEAST_TIME_MISSED (500 * MILLISECOND)
#define WIDEST_BAR 40
#define BAR_MARGINS 5
#define SAMPLED_ROWS 5
#define AUDITED_ROWS 8
// Element-wise kernels may take all of a table's rows but these.
#define ROWS_KEPT_FOR_OTHERS 3

static const char marks[SPLIT_COUNT] = "#=.";

static const char *colour_of(int part, const struct style *style) {
    return part == SPLIT_COUNTED ? style->bold : part == SPLIT_REST ? style->faint : style->alert;
}

static void add_bar(struct text *out, const struct split *split, const struct style *style) {
    unsigned width = style->width && style->width < WIDEST_BAR + BAR_MARGINS
                         ? (unsigned)style->width - BAR_MARGINS
                         : WIDEST_BAR;
    text_add(out, "  [");
    for (int part = 0; part < SPLIT_COUNT; part++) {
        text_add(out, colour_of(part, style));
        for (unsigned left = split_steps(split, part, width); left; left--)
            text_add_bytes(out, &marks[part], 1);
        text_add(out, style->plain);
    }
    text_add(out, "]");
}

// What follows on the same line if it fits there, and else begins the next.
static void add_beside(struct text *out, const struct text *more, const struct style *style) {
    const char *line = strrchr(text_string(out), '\n') ?: text_string(out);
    bool fits = !style->width || width_of(line) + 2 + width_of(text_string(more)) <= style->width;
    text_format(out, "%s  %s", fits ? "" : "\n", text_string(more));
}

static void add_mark(struct text *out, int part, const struct style *style) {
    text_format(out, "%s%c%s ", colour_of(part, style), marks[part], style->plain);
}

static void add_time_split(struct text *out, const struct split *split, const struct style *style) {
    static const char *const names[] = {"counted calls", "other arithmetic", "the rest"};
    struct text words = {.arena = out->arena};
    add_bar(out, split, style);
    text_format(&words, "%s of CPU time%s", as_duration((uint64_t)split->whole).text, split->scope);
    add_beside(out, &words, style);
    text_add(out, "\n");
    for (int part = 0; part < SPLIT_COUNT; part++) {
        words.length = 0;
        add_mark(&words, part, style);
        text_format(&words, "%s ~%u%%", names[part], split_steps(split, part, 100));
        add_beside(out, &words, style);
    }
    text_add(out, "\n");
}

static void add_executed(struct text *out, const struct profile *profile,
                         const struct style *style) {
    struct split split = split_of_audit(profile);
    struct text words = {.arena = out->arena};
    text_format(out, "  %s%s%s", style->bold, as_scaled(split.whole, "FLOP").text, style->plain);
    if (split.whole >= 1000)
        text_format(out, " (%s)", as_grouped(split.whole).text);
    text_format(out, " executed%s\n", split.scope);
    if (split.whole) {
        add_bar(out, &split, style);
        text_add(out, "\n");
    }
    flops_t counted = audited_counted_flops(profile);
    for (int part = 0; (split.whole || counted) && part < SPLIT_REST; part++) {
        text_add(out, "  ");
        add_mark(out, part, style);
        text_format(out, "%s counted calls %s%%: %s", part == SPLIT_COUNTED ? "in" : "outside",
                    as_percent(split.parts[part], split.whole).text,
                    as_grouped(split.parts[part]).text);
        if (part == SPLIT_COUNTED && counted)
            text_format(out, ", counted as %s", as_grouped(counted).text);
        text_add(out, "\n");
    }
    if (undecoded_matters(&profile->audit)) {
        undecoded_describe(&words, profile->audit.undecoded_instructions);
        add_paragraph(out, style, "undecoded", text_string(&words));
    }
}

// A thread gives its first sample only after a whole period, and none in the kernel.
static bool samples_miss_the_run(const struct profile *profile) {
    return profile->unseen.method && !profile->unseen.is_partial &&
           !split_of_samples(profile).whole &&
           profile->cpu_nanoseconds >= profile->cpu_nanoseconds_in_calls + LEAST_TIME_MISSED;
}

void add_outside_summary(struct text *out, const struct profile *profile,
                         const struct style *style) {
    struct split split = split_of_samples(profile);
    uint64_t all = profile->cpu_nanoseconds;
    if (split.whole)
        add_time_split(out, &split, style);
    else if (all && all >= profile->cpu_nanoseconds_in_calls)
        text_format(out, "  ~%s%% of %s of CPU time lay outside counted calls\n",
                    as_percent(all - profile->cpu_nanoseconds_in_calls, all).text,
                    as_duration(all).text);
    if (samples_miss_the_run(profile))
        text_add(out,
                 "  Too few samples to tell whether that was arithmetic. For very short threads, "
                 "use flopspy audit.\n");
    if (profile->how_to_sample)
        text_add_between(out, "  ", profile->how_to_sample, "\n");
    if (profile->audit.was_made)
        add_executed(out, profile, style);
}

enum { AMOUNT, SHARE, KIND, LIBRARY, SCRIPT, PLACE };

struct listing {
    struct list rows;
    struct split split;
    bool is_time;
    size_t most; // zero for all
};

static void fill_amount(struct text *cells, const struct listing *listing, flops_t amount) {
    if (listing->is_time)
        text_format(&cells[AMOUNT], "~%s", as_duration((uint64_t)amount).text);
    else
        text_add(&cells[AMOUNT], as_scaled(amount, "").text);
    text_format(&cells[SHARE], "%s%%", as_percent(amount, listing->split.whole).text);
}

static void fill_row(struct text *cells, const struct listing *listing,
                     const struct outside_row *row) {
    fill_amount(cells, listing, row->amount);
    text_add(&cells[KIND], row->is_elementwise ? "element-wise" : "");
    module_describe(&cells[LIBRARY], row->place.module);
    if (row->script.file)
        place_describe(&cells[SCRIPT], &row->script);
    outside_place_describe(&cells[PLACE], &row->place);
    if (row->other_lines)
        text_format(&cells[PLACE], " (+%zu line%s)", row->other_lines,
                    row->other_lines == 1 ? "" : "s");
}

// They are no fault, so they must not crowd out what is one. A speck is not worth a row, though.
static size_t room_for_elementwise(const struct listing *listing, size_t room) {
    size_t others = 0;
    LIST_FOR_EACH(struct outside_row, row, listing->rows) {
        others += !row->is_elementwise && row->amount >= listing->split.whole / 100;
    }
    return (size_t)less(room, others < ROWS_KEPT_FOR_OTHERS ? others : ROWS_KEPT_FOR_OTHERS);
}

static void add_listing(struct text *out, const struct listing *listing,
                        const struct style *style) {
    struct text heading = {.arena = out->arena};
    text_format(&heading, "other arithmetic%s", listing->split.scope);
    const struct column columns[] = {{listing->is_time ? "CPU time" : "executed", true, 0},
                                     {"share", true, 3},
                                     {"kind", false, 0},
                                     {"library", false, 2},
                                     {"from", false, 1},
                                     {text_string(&heading), false, 0}};
    struct table table = TABLE_OF(out->arena, columns);
    size_t count = listing->rows.count;
    size_t room = listing->most && count > listing->most + 1 ? listing->most : count;
    size_t elementwise_room = room_for_elementwise(listing, room);
    bool has_elementwise = false;
    bool rest_is_elementwise = true;
    flops_t rest = 0;
    LIST_FOR_EACH(struct outside_row, row, listing->rows) {
        if (table.rows.count < room && (!row->is_elementwise || elementwise_room)) {
            fill_row(table_add_row(&table), listing, row);
            elementwise_room -= row->is_elementwise;
        } else {
            rest = flops_add(rest, row->amount);
            rest_is_elementwise &= row->is_elementwise;
        }
        has_elementwise |= row->is_elementwise;
    }
    size_t left = count - table.rows.count;
    if (left) {
        struct text *cells = table_add_row(&table);
        fill_amount(cells, listing, rest);
        text_add(&cells[KIND], rest_is_elementwise ? "element-wise" : "");
        text_format(&cells[PLACE], "%s more", as_grouped(left).text);
    }
    if (!count)
        return;
    text_add(out, "\n");
    table_write(out, &table, style);
    if (has_elementwise)
        text_format(out, "%s  " ELEMENTWISE_NOTE "%s\n", style->faint, style->plain);
}

// The tables are shorter than that of sites, unless the reader asks for a number of rows.
void add_outside_tables(struct text *out, const struct profile *profile,
                        const struct format_options *options) {
    size_t most = options->most_rows;
    bool is_brief = most == DEFAULT_MOST_ROWS;
    struct list sampled = rows_of_samples(profile);
    add_listing(out,
                &(struct listing){most ? rows_by_function(out->arena, sampled) : sampled,
                                  split_of_samples(profile), true, is_brief ? SAMPLED_ROWS : most},
                &options->style);
    add_listing(out,
                &(struct listing){rows_of_audit(profile), split_of_audit(profile), false,
                                  is_brief ? AUDITED_ROWS : most},
                &options->style);
}
