// The report that people read: what is missing, the total, the largest sites, the libraries.
#include <string.h>

#include "ledger/settings.h"
#include "report/formats.h"
#include "report/stacks.h"
#include "report/table.h"

#define WRAP_WIDTH 100
#define KERNELS_SHOWN 5
#define LONGEST_COMMAND_SHOWN 160

enum column {
    FLOPS,
    SHARE,
    CALLS,
    TIME,
    RATE,
    OF_PEAK,
    ROUTINE,
    PASS,
    TYPE,
    SHAPE,
    SITE,
    COLUMN_COUNT
};

static const char *const headings[COLUMN_COUNT] = {"FLOPs",   "share",   "calls",   "time",
                                                   "GFLOP/s", "of peak", "routine", "pass",
                                                   "type",    "shape",   "site"};
static const char *const accuracy_marks[] = {"", "~", ">"};

static void add_paragraph(struct text *out, const struct style *style, const char *label,
                          const char *message) {
    struct text clean = {.arena = out->arena};
    text_add_printable(&clean, message);
    text_format(out, "  %s%s:%s", style->alert, label, style->plain);
    size_t column = strlen(label) + 3;
    for (const char *word = text_string(&clean); *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        bool wrap = column + 1 + length > WRAP_WIDTH;
        text_format(out, "%s%.*s", wrap ? "\n    " : " ", (int)length, word);
        column = (wrap ? 4 : column + 1) + length;
        word += length;
    }
    text_add(out, "\n");
}

static void add_heading(struct text *out, const struct profile *profile,
                        const struct format_options *options, const struct style *style) {
    struct text command = {.arena = out->arena};
    text_add_bytes(&command, profile->command ?: "",
                   strnlen(profile->command ?: "", LONGEST_COMMAND_SHOWN));
    text_format(out, "%sflopspy: ", style->bold);
    text_add_printable(out, text_string(&command));
    text_format(out, "%s%s\n", command.length == LONGEST_COMMAND_SHOWN ? "..." : "", style->plain);

    LIST_FOR_EACH(struct profile_warning, warning, profile->warnings) {
        add_paragraph(out, style, "warning", warning->message);
    }
    if (profile->budget.message && !options->budget_message_seen)
        add_paragraph(out, style, "budget", profile->budget.message);
    if (!profile->complete)
        add_paragraph(out, style, "incomplete",
                      "The run was stopped or killed. This is what it had done until then.");
}

static void add_summary(struct text *out, const struct profile *profile,
                        const struct style *style) {
    struct tally total = profile->total;
    struct tally inexact = {0};
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        if (site->accuracy != ACCURACY_EXACT)
            tally_add(&inexact, site->tally);
    }
    text_format(out, "  %s%s%s%s", style->bold, inexact.calls ? "~" : "",
                as_scaled(total.flops, "FLOP").text, style->plain);
    if (total.flops >= 1000)
        text_format(out, " (%s)", as_grouped(total.flops).text);
    text_format(out, " in %s call%s, %s of %s", as_grouped(total.calls).text,
                total.calls == 1 ? "" : "s",
                total.nanoseconds ? as_duration(total.nanoseconds).text : "0 s",
                as_duration(profile->nanoseconds).text);
    flops_t limit = profile->budget.limit;
    if (profile->budget.has_limit && limit)
        text_format(out, ", %s%% of the budget of %s",
                    as_percent(flops_add(total.flops, profile->paused_flops), limit).text,
                    as_scaled(limit, "FLOP").text);
    else if (profile->budget.has_limit)
        text_add(out, ", with a budget of 0 FLOP");
    text_add(out, "\n");
}

static void add_passes(struct text *out, const struct profile *profile) {
    flops_t flops[DIRECTION_BACKWARD + 1] = {0};
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        flops[site->direction] = flops_add(flops[site->direction], site->tally.flops);
    }
    if (flops[DIRECTION_BACKWARD])
        text_format(out, "  %s forward, %s backward\n",
                    as_scaled(flops[DIRECTION_FORWARD], "FLOP").text,
                    as_scaled(flops[DIRECTION_BACKWARD], "FLOP").text);
}

static void add_steps(struct text *out, const struct profile_steps *steps) {
    struct tally later = steps->later;
    if (!steps->count)
        return;
    text_format(out, "  %s step%s", as_grouped(steps->count).text, steps->count == 1 ? "" : "s");
    if (later.calls)
        text_format(out, ": after the first, %s and %s each",
                    as_scaled(later.flops / later.calls, "FLOP").text,
                    as_duration((uint64_t)(later.nanoseconds / later.calls)).text);
    text_add(out, "\n");
}

static void add_cpu_time(struct text *out, const struct profile *profile) {
    uint64_t all = profile->cpu_nanoseconds;
    if (all && all >= profile->cpu_nanoseconds_in_calls)
        text_format(out, "  ~%s%% of %s of CPU time lay outside counted calls\n",
                    as_percent(all - profile->cpu_nanoseconds_in_calls, all).text,
                    as_duration(all).text);
}

static void fill_figures(struct text *cells, struct tally tally, enum accuracy accuracy,
                         bool sampled, flops_t total) {
    text_format(&cells[FLOPS], "%s%s", accuracy_marks[accuracy], as_scaled(tally.flops, "").text);
    text_format(&cells[SHARE], "%s%%", as_percent(tally.flops, total).text);
    text_add(&cells[CALLS], as_grouped(tally.calls).text);
    bool timed = tally.nanoseconds;
    text_format(&cells[TIME], "%s%s", timed && sampled ? "~" : "",
                timed ? as_duration(tally.nanoseconds).text : "-");
    text_add(&cells[RATE], timed && accuracy != ACCURACY_LOWER_BOUND
                               ? as_gigaflop_rate(tally.flops, tally.nanoseconds).text
                               : "-");
}

// Only the device's own time gives a rate.
static void fill_device_figures(struct text *cells, const struct profile_site *site) {
    struct tally timed = site->on_device;
    if (!timed.nanoseconds)
        return;
    cells[TIME].length = cells[RATE].length = 0;
    text_format(&cells[TIME], "%s%s", timed.calls < site->tally.calls ? ">" : "",
                as_duration(timed.nanoseconds).text);
    text_add(&cells[RATE], as_gigaflop_rate(timed.flops, timed.nanoseconds).text);
    if (site->peak)
        text_format(
            &cells[OF_PEAK], "%s%%",
            as_percent(flops_multiply(timed.flops, SECOND), (flops_t)site->peak * timed.nanoseconds)
                .text);
}

static void fill_shape(struct text *cell, const struct profile_site *site) {
    const char *main_shape = NULL;
    size_t named = 0;
    LIST_FOR_EACH(struct profile_shape, shape, site->shapes) {
        main_shape = main_shape ?: shape->text;
        named += shape->text != NULL;
    }
    text_add_printable(cell, main_shape && *main_shape ? main_shape : "-");
    if (named && named < site->shapes.count)
        text_add(cell, " (+many shapes)");
    else if (named > 1)
        text_format(cell, " (+%zu shape%s)", named - 1, named == 2 ? "" : "s");
}

static void fill_site(struct text *cells, const struct profile_site *site, flops_t total) {
    fill_figures(cells, site->tally, site->accuracy, site->time_sampled, total);
    text_add_printable(&cells[ROUTINE], site->routine);
    text_add(&cells[PASS], direction_name(site->direction) ?: "");
    bool is_narrowed = site->device && site->type && strcmp(site->type, "float32") == 0 &&
                       site->precision && strcmp(site->precision, "FP32") != 0;
    text_add_printable(&cells[TYPE], is_narrowed ? site->precision : site->type ?: "");
    fill_device_figures(cells, site);
    fill_shape(&cells[SHAPE], site);
    place_describe(&cells[SITE], &site->place);
}

static void add_sites(struct text *out, const struct profile *profile, size_t most,
                      const struct style *style) {
    struct table table = {.arena = out->arena,
                          .column_count = COLUMN_COUNT,
                          .figure_count = ROUTINE,
                          .headings = headings};
    bool needs_types = false;
    size_t count = profile->sites.count;
    size_t shown = most && count > most + 1 ? most : count;
    struct profile_site rest = {0};
    for (size_t i = 0; i < count; i++) {
        const struct profile_site *site = profile->sites.items[i];
        if (i >= shown) {
            tally_add(&rest.tally, site->tally);
            rest.accuracy = site->accuracy ? ACCURACY_ESTIMATE : rest.accuracy;
            rest.time_sampled |= site->time_sampled;
        } else {
            fill_site(table_add_row(&table), site, profile->total.flops);
            needs_types |= site->direction || site->device;
        }
    }
    if (shown < count) {
        struct text *cells = table_add_row(&table);
        fill_figures(cells, rest.tally, rest.accuracy, rest.time_sampled, profile->total.flops);
        text_format(&cells[SITE], "%s more sites", as_grouped(count - shown).text);
    }
    // A BLAS routine's name tells its type.
    if (!needs_types)
        table_clear_column(&table, TYPE);
    table_write(out, &table, style);
}

enum { REGION_ENTRIES = RATE + 1, REGION_NAME };

// NOLINTNEXTLINE(misc-no-recursion): as deep as regions nest
static void fill_regions(struct table *table, struct list regions, size_t most, flops_t total) {
    for (size_t i = 0; i < regions.count; i++) {
        const struct profile_region *region = regions.items[i];
        struct text *cells = table_add_row(table);
        text_format(&cells[REGION_NAME], "%*s", 2 * (int)region->depth, "");
        if (most && table->rows.count > most && i + 1 < regions.count) {
            text_format(&cells[REGION_NAME], "%s more", as_grouped(regions.count - i).text);
            return;
        }
        struct tally tally = {region->tally.flops, region->tally.calls, region->wall_nanoseconds};
        fill_figures(cells, tally, region->is_inexact ? ACCURACY_ESTIMATE : ACCURACY_EXACT, false,
                     total);
        text_add(&cells[REGION_ENTRIES], as_grouped(region->entries).text);
        text_add_printable(&cells[REGION_NAME], region->name);
        fill_regions(table, region->children, most, total);
    }
}

static void add_regions(struct text *out, const struct profile *profile, size_t most,
                        const struct style *style) {
    static const char *const titles[] = {"FLOPs",   "share",   "calls", "wall",
                                         "GFLOP/s", "entries", "region"};
    struct table table = {.arena = out->arena,
                          .column_count = REGION_NAME + 1,
                          .figure_count = REGION_NAME,
                          .headings = titles};
    fill_regions(&table, profile->outermost_regions, most, profile->total.flops);
    text_add(out, "\n");
    table_write(out, &table, style);
}

static void add_kernels(struct text *out, const struct profile *profile) {
    uint64_t all = profile->kernel_nanoseconds;
    uint64_t unexplained = 0;
    LIST_FOR_EACH(struct profile_kernel, kernel, profile->kernels) {
        unexplained += kernel->nanoseconds;
    }
    text_format(out, "\n  Of %s in GPU kernels, ", as_duration(all).text);
    if (profile->kernel_nanoseconds_in_graphs)
        text_format(out, "%s%% was in graphs, and ",
                    as_percent(profile->kernel_nanoseconds_in_graphs, all).text);
    text_format(out, "no counted call explains %s%%\n", as_percent(unexplained, all).text);
    for (size_t i = 0; i < profile->kernels.count && i < KERNELS_SHOWN; i++) {
        const struct profile_kernel *kernel = profile->kernels.items[i];
        text_format(out, "  %6s%%  ", as_percent(kernel->nanoseconds, all).text);
        function_describe(out, kernel->name +
                                   (starts_with(kernel->name, "void ") ? strlen("void ") : 0));
        text_add(out, "\n");
    }
}

static bool was_refused_timing(const struct profile *profile) {
    LIST_FOR_EACH(struct profile_warning, warning, profile->warnings) {
        if (strcmp(warning->code, "no_gpu_time") == 0)
            return true;
    }
    return false;
}

static void add_devices(struct text *out, const struct profile *profile) {
    struct map seen = {0};
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        bool is_new = false;
        if (site->device)
            map_get(out->arena, &seen, site->device, strlen(site->device), 1, &is_new);
        if (!is_new)
            continue;
        text_add(out, "  ");
        text_add_printable(out, site->device);
        text_add(out, was_refused_timing(profile) ? "\n"
                      : !profile->kernel_nanoseconds
                          ? ": for its time and rates, set FLOPSPY_GPU_TIME=1.\n"
                      : !site->peak ? ": its peak is not known. Give it in FLOPSPY_GPU_PEAKS.\n"
                                    : ": times are the device's own.\n");
    }
}

static void add_notes(struct text *out, const struct profile *profile) {
    bool estimates = false;
    bool bounds = false;
    bool lacks_lines = false;
    bool lacks_stacks = false;
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        estimates |= site->accuracy == ACCURACY_ESTIMATE || site->time_sampled;
        bounds |= site->accuracy == ACCURACY_LOWER_BOUND;
        lacks_lines |= !site->place.line && place_is_users(&site->place) && site->place.module;
        lacks_stacks |= site->place.file && site->place.module && !place_is_users(&site->place) &&
                        site->tally.flops / BIG_CALL_FLOPS < site->tally.calls;
    }
    text_format(out, "  %s%sA multiply-add is 2 FLOPs.\n", estimates ? "~ estimate. " : "",
                bounds ? "> lower bound. " : "");
    if (lacks_lines)
        text_format(out, "  %s\n",
                    profile->why_no_lines
                        ?: "For file and line, compile with -g and do not strip.");
    if (lacks_stacks)
        text_add(out, "  Small calls are shown at their direct caller. For your own lines, set "
                      "FLOPSPY_STACKS=all.\n");
    add_devices(out, profile);
    LIST_FOR_EACH(struct profile_library, library, profile->libraries) {
        // PyTorch loads many of these, GPU or not.
        if (!library->tally.calls && library->name &&
            (starts_with(library->name, "cu") || strstr(library->path ?: "", "libtorch_cuda")))
            continue;
        text_add(out, "  ");
        text_add_printable(out, library->name ?: "BLAS");
        text_add(out, ": ");
        text_add_printable(out, library->path ?: "unknown");
        text_add(out, "\n");
    }
}

void format_text(struct text *out, const struct profile *profile,
                 const struct format_options *options) {
    const struct style *style = style_for(options->colour);
    add_heading(out, profile, options, style);
    add_summary(out, profile, style);
    add_passes(out, profile);
    add_steps(out, &profile->steps);
    add_cpu_time(out, profile);
    if (profile->sites.count) {
        text_add(out, "\n");
        add_sites(out, profile, options->most_sites, style);
    }
    if (profile->regions.count)
        add_regions(out, profile, options->most_sites, style);
    if (profile->kernel_nanoseconds)
        add_kernels(out, profile);
    if (profile->sites.count || profile->libraries.count) {
        text_format(out, "\n%s", style->faint);
        add_notes(out, profile);
        text_add(out, style->plain);
    }
}
