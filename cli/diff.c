// flopspy diff: what grew and shrank between two profiles, and a gate on the total.
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/files.h"
#include "report/model/transposes.h"
#include "report/model/verdict.h"
#include "report/offline/compare.h"
#include "report/render/formats.h"
#include "report/render/outside_view.h"
#include "report/render/table.h"

#define EXIT_GATE_FAILED 1

// A threshold is in millionths of a per cent.
#define THRESHOLD_DIGITS 6
#define THRESHOLD_WHOLE 100000000

static const char usage[] =
    "Usage: flopspy diff [options] OLD NEW\n"
    "\n"
    "Shows the sites whose FLOPs grew or shrank, also where lines have moved.\n"
    "\n"
    "  --fail-above N%  exit 1 if the total grew by more than this\n"
    "  --fail-below N%  exit 1 if it shrank by more than this\n"
    "  --all            list every change, not only the largest\n"
    "\n"
    "A gate exits 2 if a run failed, is incomplete or empty, or has a new blind spot.\n"
    "\n"
    "Examples:\n"
    "  flopspy diff before.json after.json\n"
    "  flopspy diff main.json branch.json --fail-above 2% --fail-below 10%\n";

struct gate {
    const char *option;
    const char *text; // NULL if it is not set
    flops_t threshold;
};

static int read_gate(struct gate *gate, const char *text) {
    char number[64];
    snprintf(number, sizeof number, "%s", text + strspn(text, " +-"));
    size_t length = strspn(number, "0123456789.,");
    const char *rest = number + length + strspn(number + length, " ");
    bool has_sign = *rest == '%';
    bool ends = !rest[has_sign + strspn(rest + has_sign, " \r")];
    number[length] = '\0';
    gate->text = text;
    // Without the sign, 0.02 might mean 2%.
    if (!ends || amount_parse_scaled(number, THRESHOLD_DIGITS, &gate->threshold) ||
        (!has_sign && gate->threshold))
        return complain("%s '%s' is not a percentage. Write it like 2%% or 0.5%%.", gate->option,
                        text);
    return 0;
}

// Whether change / base is above the threshold, exactly.
static bool exceeds(flops_t change, flops_t base, flops_t threshold) {
    flops_t allowed =
        flops_add(flops_multiply(base / THRESHOLD_WHOLE, threshold),
                  flops_multiply(base % THRESHOLD_WHOLE, threshold) / THRESHOLD_WHOLE);
    return change > allowed;
}

static void add_difference(struct text *amount, struct text *percent, flops_t before, flops_t after,
                           const char *unit) {
    const char *sign = after < before ? "-" : "+";
    flops_t change = flops_distance(before, after);
    text_format(amount, "%s%s", sign, as_scaled(change, unit).text);
    if (before && after)
        text_format(percent, "%s%s%%", sign, as_percent(change, before).text);
    else
        text_add(percent, before ? "gone" : "new");
}

enum { CHANGE, PERCENT, OLD, NEW, CALLS, ROUTINE, PASS, SHAPE, SITE };

static void fill_change(struct text *cells, const struct change *change) {
    const struct profile_site *before = change->before;
    const struct profile_site *after = change->after;
    const struct profile_site *site = after ?: before;
    text_add(&cells[CHANGE], site->accuracy == ACCURACY_EXACT ? "" : "~");
    add_difference(&cells[CHANGE], &cells[PERCENT], site_flops(before), site_flops(after), "");
    text_add(&cells[OLD], before ? as_scaled(before->tally.flops, "").text : "-");
    text_add(&cells[NEW], after ? as_scaled(after->tally.flops, "").text : "-");
    bool is_pair = before && after;
    if (is_pair && before->tally.calls != after->tally.calls)
        text_format(&cells[CALLS], "%s to ", as_grouped(before->tally.calls).text);
    text_add(&cells[CALLS], as_grouped(site->tally.calls).text);
    text_add_printable(&cells[ROUTINE], site->routine);
    text_add(&cells[PASS], direction_name(site->direction) ?: "");
    if (is_pair && main_shapes_differ(cells->arena, before, after)) {
        shapes_describe(&cells[SHAPE], before);
        text_add(&cells[SHAPE], " to ");
    }
    shapes_describe(&cells[SHAPE], site);
    place_describe(&cells[SITE], &site->place);
    if (is_pair && before->place.line && before->place.line != after->place.line)
        text_format(&cells[SITE], " (was line %u)", before->place.line);
}

static void add_changes(struct text *out, struct list changes, size_t most,
                        const struct style *style) {
    static const struct column columns[] = {
        {"change", true, 0}, {"by", true, 1},     {"old", true, 6},
        {"new", true, 5},    {"calls", true, 3},  {"routine", false, 0},
        {"pass", false, 2},  {"shape", false, 4}, {"site", false, 0}};
    struct table table = TABLE_OF(out->arena, columns);
    size_t all = changes.count;
    LIST_KEEP_IF(struct change, change, changes, change->size);
    for (size_t i = 0; i < changes.count && (!most || i < most); i++)
        fill_change(table_add_row(&table), changes.items[i]);
    if (table.rows.count < changes.count)
        text_format(&table_add_row(&table)[SITE], "%s more; see --all",
                    as_grouped(changes.count - most).text);
    if (changes.count) {
        text_add(out, "\n");
        table_write(out, &table, style);
    }
    text_format(out, "\n  %s of %s site%s changed.\n", as_grouped(changes.count).text,
                as_grouped(all).text, all == 1 ? "" : "s");
}

// Work that left the total may have gone there, so the reader is told, though no gate is.
static void add_outside(struct text *out, const struct profile *profiles) {
    struct split before = split_of_samples(&profiles[0]);
    struct split after = split_of_samples(&profiles[1]);
    size_t length = out->length;
    if (before.whole && after.whole && strcmp(before.scope, after.scope) == 0 &&
        (rows_of_samples(&profiles[0]).count || rows_of_samples(&profiles[1]).count))
        text_format(out, "  Other arithmetic%s: from ~%s to ~%s of CPU time\n", after.scope,
                    as_duration((uint64_t)before.parts[SPLIT_ARITHMETIC]).text,
                    as_duration((uint64_t)after.parts[SPLIT_ARITHMETIC]).text);
    before = split_of_audit(&profiles[0]);
    after = split_of_audit(&profiles[1]);
    if (profiles[0].audit.was_made && profiles[1].audit.was_made &&
        strcmp(before.scope, after.scope) == 0)
        text_format(out, "  Executed outside counted calls%s: from %s to %s FLOPs\n", after.scope,
                    as_grouped(before.parts[SPLIT_ARITHMETIC]).text,
                    as_grouped(after.parts[SPLIT_ARITHMETIC]).text);
    if (out->length > length || profile_warning(&profiles[0], UNSEEN_ARITHMETIC) ||
        profile_warning(&profiles[1], UNSEEN_ARITHMETIC))
        text_add(out, "  No gate judges arithmetic outside counted calls.\n");
}

static void add_totals(struct text *out, const struct profile *profiles, char **paths,
                       const struct style *style) {
    struct text lines = {.arena = out->arena};
    text_format(&lines, "%sflopspy diff: ", style->bold);
    text_add_printable(&lines, paths[0]);
    text_add_between(&lines, " to ", paths[1], "");
    text_format(&lines, "%s\n", style->plain);
    for (int i = 0; i < 2; i++) {
        const char *label = i ? "warning, new" : "warning, old";
        struct text why = {.arena = out->arena};
        LIST_FOR_EACH(struct profile_warning, warning, profiles[i].warnings) {
            add_paragraph(&lines, style, label, warning->message);
        }
        if (why_unreliable(&profiles[i]) && profiles[i].total.flops) {
            text_format(&why, "This profile %s.", why_unreliable(&profiles[i]));
            add_paragraph(&lines, style, label, text_string(&why));
        }
    }
    const char *releases = releases_differ(&profiles[0], &profiles[1]);
    if (releases)
        add_paragraph(&lines, style, "warning", releases);
    flops_t before = profiles[0].total.flops;
    flops_t after = profiles[1].total.flops;
    struct text amount = {.arena = out->arena};
    struct text percent = {.arena = out->arena};
    add_difference(&amount, &percent, before, after, "FLOP");
    if (before == after)
        text_format(&lines, "  The total is the same: %s FLOPs\n", as_grouped(after).text);
    else
        text_format(&lines, "  %s%s (%s)%s: from %s to %s FLOPs\n", style->bold,
                    text_string(&amount), text_string(&percent), style->plain,
                    as_grouped(before).text, as_grouped(after).text);
    add_outside(&lines, profiles);
    add_wrapped(out, text_string(&lines), style->width);
}

static int judge(const struct profile *profiles, char **paths, const struct gate *gates) {
    for (int i = 0; i < 2; i++)
        if (why_unreliable(&profiles[i]))
            return complain(
                "the gate cannot pass, because %s %s. Profile a whole run that succeeds.", paths[i],
                why_unreliable(&profiles[i]));
    const char *blind_spot = new_blind_spot(&profiles[0], &profiles[1]);
    if (blind_spot)
        return complain("the gate cannot pass, because %s has a new blind spot. %s If that is "
                        "meant, make it the new baseline.",
                        paths[1], blind_spot);
    flops_t before = profiles[0].total.flops;
    flops_t after = profiles[1].total.flops;
    const struct gate *gate = &gates[after < before];
    if (!gate->text || !exceeds(flops_distance(before, after), before, gate->threshold))
        return 0;
    complain("the total %s by %s FLOPs (%s%%), which is more than %s %s allows.%s",
             after < before ? "shrank" : "grew", as_grouped(flops_distance(before, after)).text,
             as_percent(flops_distance(before, after), before).text, gate->option, gate->text,
             releases_differ(&profiles[0], &profiles[1])
                 ? " The profiles are from releases that count different things, so the baseline "
                   "may need renewing."
                 : "");
    return EXIT_GATE_FAILED;
}

int command_diff(int argc, char **argv) {
    static const struct option options[] = {
        {"fail-above", required_argument, NULL, '>'},
        {"fail-below", required_argument, NULL, '<'},
        {"all", no_argument, NULL, 'a'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct gate gates[] = {{.option = "--fail-above"}, {.option = "--fail-below"}};
    size_t most = DEFAULT_MOST_ROWS;
    for (int option; (option = next_option(argc, argv, ":h", options, usage));) {
        if (option == 'a')
            most = 0;
        else if (read_gate(&gates[option == '<'], optarg))
            return EXIT_BAD_USAGE;
    }
    if (argc - optind != 2)
        return complain("diff takes two profiles. Write: flopspy diff OLD NEW");

    char **paths = argv + optind;
    struct arena arena = {0};
    struct profile profiles[2];
    for (int i = 0; i < 2; i++) {
        profile_init(&profiles[i], &arena);
        if (read_profile(&profiles[i], paths[i], true))
            return EXIT_BAD_USAGE;
        profile_finish(&profiles[i]);
    }
    struct style style = style_for(STDOUT_FILENO);
    struct text text = {.arena = &arena};
    add_totals(&text, profiles, paths, &style);
    add_changes(&text, changes_between(&profiles[0], &profiles[1]), most, &style);
    return write_result(&text, NULL)
               ?: gates[0].text || gates[1].text ? judge(profiles, paths, gates)
                                                 : 0;
}
