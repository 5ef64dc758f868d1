// One row for each group, as RFC 4180 has it.
#include "base/system.h"
#include "report/model/peak.h"
#include "report/render/formats.h"

// A spreadsheet would run a cell that begins like a formula.
static void put_cell(struct text *out, struct text *scratch, const char *value) {
    scratch->length = 0;
    text_add_printable(scratch, value ?: "");
    const char *clean = scratch->length ? scratch->bytes : "";
    char first = clean[strspn(clean, " ")];
    bool is_quoted = strpbrk(clean, ",\";");
    text_add(out, is_quoted ? "\"" : "");
    text_add(out, first && strchr("=+-@", first) ? "'" : "");
    for (; *clean; clean++)
        text_add_bytes(out, *clean == '"' ? "\"\"" : clean, *clean == '"' ? 2 : 1);
    text_add(out, is_quoted ? "\"," : ",");
}

static void put_site(struct text *out, struct text *scratch, const struct profile_site *site) {
    struct number_text line = as_integer(site->place.line);
    const char *const cells[] = {site->routine,
                                 site->place.function,
                                 site->place.file,
                                 site->place.line ? line.text : NULL,
                                 site->place.module,
                                 site->type,
                                 direction_name(site->direction),
                                 site->device,
                                 main_shape(site)};
    for (size_t i = 0; i < sizeof cells / sizeof *cells; i++)
        put_cell(out, scratch, cells[i]);
}

static void put_figures(struct text *out, const struct group *group) {
    uint64_t time = group->tally.nanoseconds;
    text_format(out, "%s,%s,", as_integer(group->tally.flops).text,
                as_integer(group->tally.calls).text);
    if (time)
        text_format(out, "%llu.%09llu", time / SECOND, time % SECOND);
    text_format(out, ",%s,%s",
                rate_state_of(group) == RATE_KNOWN ? as_integer(rate_of(group)).text : "",
                accuracy_name(group->accuracy));
}

void format_csv(struct text *out, const struct profile *profile,
                const struct format_options *options) {
    bool by_site = options->grouping == BY_SITE;
    text_format(out, "%s,flops,calls,seconds,flops_per_second,accuracy%s\r\n",
                by_site ? "routine,function,file,line,module,type,direction,device,shape"
                        : grouping_names[options->grouping],
                by_site ? ",peak,peak_source" : "");
    struct text scratch = {.arena = out->arena};
    struct list groups = groups_of(profile, options->grouping, options->order);
    for (size_t i = 0; i < groups.count && (!options->most_rows || i < options->most_rows); i++) {
        const struct group *group = groups.items[i];
        if (by_site)
            put_site(out, &scratch, group->site);
        else
            put_cell(out, &scratch, group->name);
        put_figures(out, group);
        struct peak peak = by_site ? site_peak(profile, group->site) : (struct peak){0};
        if (by_site)
            text_format(out, ",%s,%s", peak.rate ? as_integer(peak.rate).text : "",
                        peak_source_name(peak.source) ?: "");
        text_add(out, "\r\n");
    }
}
