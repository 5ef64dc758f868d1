// flopspy top: watches a live run through its ledger, which it only reads.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/files.h"
#include "cli/live.h"
#include "cli/screen.h"
#include "report/collect/collect.h"
#include "report/model/ceiling.h"
#include "report/render/formats.h"
#include "report/render/table.h"
#include "session/job.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define LONGEST_INTERVAL (3600 * SECOND)

static const char usage[] =
    "Usage: flopspy top [options] PID\n"
    "\n"
    "Watches a live run: its rate, its budget, and the sites that are at work. PID is\n"
    "any process of the run, or its flopspy run. Press s to sort by total, and q to quit.\n"
    "\n"
    "  --interval SECONDS  between updates (default 1)\n"
    "  --once              print one view and exit, as it does into a pipe\n"
    "\n"
    "Example:\n"
    "  flopspy run --budget 1P -- ./app & sleep 1; flopspy top $!\n";

struct view {
    struct arena arena;
    struct profile profile;
    uint64_t time;
};

struct top {
    struct live live;
    struct view views[2];
    size_t count;
    bool by_total;
};

// Lines are looked up once, not at every update.
static const char *resolve_once(struct arena *arena, struct list *modules) {
    static struct arena kept;
    static struct map known;
    struct list wanted = {0};
    struct list pairs = {0}; // each address, and then its lasting twin
    struct text key = {.arena = arena};
    LIST_FOR_EACH(struct module, module, *modules) {
        struct module *unknown = arena_allocate(arena, sizeof *unknown);
        if (!unknown)
            break;
        *unknown = (struct module){module->path, module->build_id, .modified = module->modified};
        LIST_FOR_EACH(struct address, address, module->addresses) {
            bool is_new;
            key.length = 0;
            text_format(&key, "%s %s %llx", module->path, module->build_id,
                        (unsigned long long)address->offset);
            struct address *twin =
                map_get(&kept, &known, text_string(&key), key.length, sizeof *twin, &is_new);
            if (is_new && list_push(arena, &unknown->addresses, twin))
                twin->offset = address->offset;
            if (twin && list_push(arena, &pairs, address))
                list_push(arena, &pairs, twin);
        }
        if (unknown->addresses.count)
            list_push(arena, &wanted, unknown);
    }
    if (wanted.count)
        resolve_addresses(&kept, &wanted);
    for (size_t i = 0; i + 1 < pairs.count; i += 2)
        *(struct address *)pairs.items[i] = *(struct address *)pairs.items[i + 1];
    return NULL;
}

static void update(struct top *top) {
    struct view *view = &top->views[top->count++ % 2];
    arena_release(&view->arena);
    profile_init(&view->profile, &view->arena);
    live_sample(&top->live);
    view->time = clock_now();
    profile_glimpse(&view->profile, top->live.ledger, resolve_once);
    view->profile.machine = live_machine();
}

struct activity {
    flops_t rate;
    const struct profile_site *site;
};

static bool is_busier(const void *a, const void *b) {
    return ((const struct activity *)a)->rate > ((const struct activity *)b)->rate;
}

// Since the last update, or at first since the start.
static struct list activities(struct arena *arena, struct top *top) {
    struct view *now = &top->views[(top->count - 1) % 2];
    struct view *then = top->count > 1 ? &top->views[top->count % 2] : NULL;
    uint64_t elapsed = now->time - (then ? then->time : top->live.ledger->started);
    struct list list = {0};
    LIST_FOR_EACH(struct profile_site, site, now->profile.sites) {
        struct profile_site like = *site;
        like.tally.flops = 0;
        const struct profile_site *earlier = then ? profile_site(&then->profile, &like) : NULL;
        flops_t done = less(site->tally.flops, earlier ? earlier->tally.flops : 0);
        struct activity activity = {flops_multiply(done, SECOND) / (elapsed ?: 1), site};
        list_push_copy(arena, &list, &activity, sizeof activity);
    }
    if (!top->by_total)
        list_sort(arena, &list, is_busier);
    return list;
}

static void add_sites(struct text *out, struct top *top, const struct profile *profile, size_t most,
                      const struct style *style) {
    enum { RATE, FLOPS, SHARE, CALLS, ROUTINE, PASS, SHAPE, SITE };
    static const struct column columns[] = {
        {"FLOP/s now", true, 0}, {"FLOPs", true, 1}, {"share", true, 5},  {"calls", true, 4},
        {"routine", false, 0},   {"pass", false, 2}, {"shape", false, 3}, {"site", false, 0}};
    struct table table = TABLE_OF(out->arena, columns);
    struct list list = activities(out->arena, top);
    bool has_gpu = uses_gpu(profile);
    bool has_marked_rate = false;
    for (size_t i = 0; i < list.count && i < most; i++) {
        const struct activity *activity = list.items[i];
        const struct profile_site *site = activity->site;
        struct text *cells = table_add_row(&table);
        // The run may have any number of GPUs, and declared work may run on them.
        bool is_marked = !site->device && (site->type || !has_gpu) &&
                         activity->rate > site_ceiling(profile, site);
        has_marked_rate |= is_marked;
        text_add(&cells[RATE], is_marked        ? ABOVE_PEAK_MARK
                               : activity->rate ? as_scaled(activity->rate, "").text
                                                : "-");
        text_format(&cells[FLOPS], "%s%s", accuracy_mark(site->accuracy),
                    as_scaled(site->tally.flops, "").text);
        text_format(&cells[SHARE], "%s%%",
                    as_percent(site->tally.flops, profile->total.flops).text);
        text_add(&cells[CALLS], as_grouped(site->tally.calls).text);
        text_add_printable(&cells[ROUTINE], site->routine);
        text_add(&cells[PASS], direction_name(site->direction) ?: "");
        shapes_describe(&cells[SHAPE], site);
        place_describe(&cells[SITE], &site->place);
    }
    if (list.count)
        table_write(out, &table, style);
    else
        text_add(out, "  No call has been counted yet.\n");
    if (has_marked_rate)
        add_wrapped(out,
                    "\n  * would be above the peak: a long call has just begun, or calls do less "
                    "than their count.\n",
                    style->width);
}

// `rows` is zero for a view that is printed.
static void describe(struct text *out, struct top *top, int rows) {
    const struct profile *profile = &top->views[(top->count - 1) % 2].profile;
    struct style style = style_for(STDOUT_FILENO);
    struct text line = {.arena = out->arena};
    add_clock_time(&line, profile->nanoseconds / SECOND);
    text_add_between(&line, "  ", profile->command, "");
    if (style.width)
        text_shorten(&line, style.width - (int)strlen("flopspy top: "));
    text_format(out, "%sflopspy top: %s%s\n", style.bold, text_string(&line), style.plain);
    line.length = 0;
    text_add(&line, "  ");
    live_describe(&line, &top->live, style.width);
    text_format(out, "%s\n", text_string(&line));
    LIST_FOR_EACH(struct profile_warning, warning, profile->warnings) {
        add_paragraph(out, &style, "warning", warning->message);
    }
    if (profile->budget.message)
        add_paragraph(out, &style, "budget", profile->budget.message);
    text_add(out, "\n");
    add_sites(out, top, profile, rows ? (size_t)rows : DEFAULT_MOST_ROWS, &style);
}

static bool has_ended(const struct ledger *ledger) {
    return ledger->ended || !run_is_going(ledger);
}

static void watch(struct top *top, uint64_t interval) {
    screen_open();
    uint64_t due = clock_now() + interval;
    for (int key = 0; key != 'q' && !has_ended(top->live.ledger);) {
        AUTO_RELEASE struct arena arena = {0};
        struct text text = {.arena = &arena};
        describe(&text, top, screen_rows());
        screen_show(&arena, text_string(&text));
        uint64_t now = clock_now();
        key = screen_wait(due > now ? due - now + MILLISECOND : 0);
        top->by_total ^= key == 's';
        if (clock_now() >= due) {
            update(top);
            due = clock_now() + interval;
        }
    }
    screen_close();
}

static int find_run(const char *text, struct ledger **ledger) {
    char *end;
    long pid = strtol(text, &end, 10);
    if (end == text || end[strspn(end, " \r\n")] || pid <= 0 || pid > INT_MAX)
        return complain("'%s' is not one process id. Write: flopspy top PID", text);
    if ((*ledger = ledger_of_process((pid_t)pid)))
        return 0;
    if (errno == ESRCH)
        return complain("there is no process %ld. Its run may have ended.", pid);
    if (errno == ENOENT)
        return complain("process %ld is in no run. Start the program with: flopspy run -- PROGRAM",
                        pid);
    return complain("cannot watch process %ld: %s. Run top as its user, with the same flopspy.",
                    pid, error_text(errno));
}

int command_top(int argc, char **argv) {
    static const struct option options[] = {
        {"interval", required_argument, NULL, 'i'},
        {"once", no_argument, NULL, '1'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    bool once = !is_capable_terminal(STDOUT_FILENO);
    flops_t interval = SECOND;
    for (int option; (option = next_option(argc, argv, ":h", options, usage));) {
        if (option == '1')
            once = true;
        else if (amount_parse_scaled(optarg, 9, &interval) || interval < SHORTEST_INTERVAL ||
                 interval > LONGEST_INTERVAL)
            return complain("--interval '%s' is not a number of seconds from 0.1 to 3600.", optarg);
    }
    if (argc - optind != 1)
        return complain("top takes one process id. Write: flopspy top PID");
    static struct top top;
    if (find_run(argv[optind], &top.live.ledger))
        return EXIT_BAD_USAGE;

    update(&top);
    if (once)
        sleep_for((uint64_t)interval);
    else
        watch(&top, (uint64_t)interval);
    bool ended = has_ended(top.live.ledger);
    if (!once && !ended)
        return 0;
    update(&top);
    struct arena arena = {0};
    struct text text = {.arena = &arena};
    top.by_total |= ended;
    describe(&text, &top, 0);
    text_add(&text, ended ? "\n  The run has ended.\n" : "");
    return write_result(&text, NULL);
}
