// flopspy budget: shows, sets and resets a budget in a store.
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/files.h"
#include "cli/store/account.h"
#include "report/render/table.h"

#define MOST_ATTEMPTS 1000

static const char usage[] =
    "Usage: flopspy budget [options] [show | set AMOUNT | reset [AMOUNT]]\n"
    "\n"
    "Shows a shared budget, sets its limit, or resets what has been spent to zero.\n"
    "\n"
    "  --store STORE  redis://HOST:PORT, rediss://HOST:PORT for TLS, or file:PATH;\n"
    "                 the default is FLOPSPY_STORE\n"
    "  --name NAME    the budget's name there; the default is FLOPSPY_NAME, or default\n"
    "  --force        reset it although runs hold leases, which stops them\n"
    "\n"
    "Examples:\n"
    "  flopspy budget set 1P --store redis://head:6379 --name study\n"
    "  flopspy budget show --store redis://head:6379 --name study\n";

struct request {
    enum { SHOW, SET, RESET } action;
    bool has_amount;
    flops_t amount;
    bool is_forced;
};

static void add_amount(struct table *table, const char *label, flops_t flops, flops_t limit) {
    struct text *cells = table_add_row(table);
    text_add(&cells[0], as_grouped(flops).text);
    text_format(&cells[1], "%s%%", as_percent(flops, limit).text);
    text_add(&cells[2], label);
}

static int show(struct arena *arena, const struct settings *settings, const struct head *head,
                const struct contents *found) {
    static const struct column sums[] = {{"FLOPs", true, 0}, {"share", true, 1}, {"", false, 0}};
    static const struct column columns[] = {
        {"spent", true, 1}, {"unspent lease", true, 0}, {"state", false, 0}, {"run", false, 0}};
    struct table totals = TABLE_OF(arena, sums);
    struct table runs = TABLE_OF(arena, columns);
    flops_t unspent[2] = {0};
    struct holder holder;
    LIST_FOR_EACH(char, record, found->holders) {
        if (!holder_read(record, &holder))
            continue;
        bool is_silent = holder.silent_from < found->now;
        unspent[is_silent] += less(holder.granted, holder.spent);
        struct text *cells = table_add_row(&runs);
        text_add(&cells[0], as_grouped(holder.spent).text);
        text_add(&cells[1], as_grouped(less(holder.granted, holder.spent)).text);
        text_add(&cells[2], is_silent ? "silent" : "running");
        text_add_printable(&cells[3], holder.name);
    }
    add_amount(&totals, "limit", head->limit, head->limit);
    add_amount(&totals, "spent", less(head->charged, unspent[0] + unspent[1]), head->limit);
    add_amount(&totals, "leased to running jobs", unspent[0], head->limit);
    add_amount(&totals, "unspent leases of silent hosts", unspent[1], head->limit);
    add_amount(&totals, "left", less(head->limit, head->charged), head->limit);

    struct style style = style_for(STDOUT_FILENO);
    struct text out = {.arena = arena};
    text_format(&out, "%sflopspy budget: ", style.bold);
    text_add_printable(&out, settings->store_name);
    text_add_between(&out, " in ", settings->store.shown, "");
    text_format(&out, "%s\n", style.plain);
    if (head->state == HEAD_BROKEN)
        add_paragraph(
            &out, &style, "warning",
            "It was lost while a job used it, and these are that job's last figures. No "
            "run can use it until you set what is left with: flopspy budget reset AMOUNT");
    table_write(&out, &totals, &style);
    if (runs.rows.count) {
        text_add(&out, "\n");
        table_write(&out, &runs, &style);
    }
    if (unspent[1])
        add_paragraph(&out, &style, "note",
                      "A silent host may have spent its lease since it last wrote, so that stays "
                      "charged. If you know that it has not, raise the limit by as much.");
    return write_result(&out, NULL);
}

static bool has_running_holders(const struct contents *found) {
    struct holder holder;
    LIST_FOR_EACH(char, record, found->holders) {
        if (holder_read(record, &holder) && holder.silent_from >= found->now)
            return true;
    }
    return false;
}

// Returns false if the request does not suit the budget as it is.
static bool read_head(struct store *store, const struct contents *found, struct request request,
                      struct head *head) {
    if (*found->head && !head_read(found->head, head))
        return store_fail(store, RECORD_UNREADABLE);
    if (!*found->head && request.action != SET)
        return store_fail(store,
                          "there is no such budget. Create it with: flopspy budget set AMOUNT");
    if (request.action == RESET && !request.is_forced && head->state != HEAD_BROKEN &&
        has_running_holders(found))
        return store_fail(store,
                          "runs hold leases of it. Wait for them, or stop them with --force");
    return true;
}

static int complain_of(const struct store *store) {
    return complain("the budget '%s' in %s: %s.", store->settings->store_name,
                    store->settings->store.shown, store->error);
}

static int act(struct store *store, struct request request) {
    struct arena arena = {0};
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        struct contents found;
        struct head head = {.identity = random_number()};
        arena_release(&arena);
        if (!store->kind->read(store, &arena, "-", request.action != SET, &found) ||
            !read_head(store, &found, request, &head))
            return complain_of(store);
        if (request.action == SHOW)
            return show(&arena, store->settings, &head, &found);
        if (request.action == RESET)
            head = (struct head){.identity = random_number(), .limit = head.limit};
        head.limit = request.has_amount ? request.amount : head.limit;
        struct store_change change = {
            found.head, head_text(&arena, &head), request.action == RESET ? NULL : "-", "", "",
            false};
        enum store_result result = store->kind->swap(store, &change);
        if (result == STORE_FAILED)
            return complain_of(store);
        const char *doubt =
            result == STORE_DONE && store->kind->doubt ? store->kind->doubt(store) : NULL;
        if (doubt)
            complain(STORE_DOUBT, doubt);
        request = result == STORE_DONE ? (struct request){.action = SHOW} : request;
    }
    store_fail(store, STORE_CROWDED);
    return complain_of(store);
}

static int read_words(struct request *request, int count, char **words) {
    static const char *const actions[] = {"show", "set", "reset"};
    while (count && request->action <= RESET && strcmp(words[0], actions[request->action]) != 0)
        request->action++;
    request->has_amount = count > 1;
    if (request->action > RESET || count > (request->action == SHOW ? 1 : 2) ||
        (request->action == SET && !request->has_amount))
        return complain("budget takes show, set AMOUNT or reset. See: flopspy budget --help");
    const char *problem = request->has_amount ? amount_parse(words[1], &request->amount) : NULL;
    return problem ? complain("'%s' %s.", words[1], problem) : 0;
}

int command_budget(int argc, char **argv) {
    static const struct option options[] = {
        {"store", required_argument, NULL, 's'},
        {"name", required_argument, NULL, 'n'},
        {"force", no_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct request request = {0};
    struct typed_settings inherited;
    struct typed_settings typed = {0};
    settings_from_environment(&inherited);
    typed.text[SETTING_STORE] = inherited.text[SETTING_STORE];
    typed.text[SETTING_NAME] = inherited.text[SETTING_NAME];
    for (int option; (option = next_option(argc, argv, ":h", options, usage));) {
        enum setting setting = option == 's' ? SETTING_STORE : SETTING_NAME;
        if (option == 'f') {
            request.is_forced = true;
        } else {
            typed.text[setting] = optarg;
            typed.from_flag[setting] = true;
        }
    }
    static struct settings settings;
    struct problem problem;
    if (read_words(&request, argc - optind, argv + optind))
        return EXIT_BAD_USAGE;
    if (!settings_parse(&typed, &settings, &problem))
        return complain("%s", problem.message);
    if (!settings.store_name[0])
        return complain("there is no store. Add --store redis://HOST:PORT or --store file:PATH.");
    signal(SIGPIPE, SIG_IGN);
    struct store store = store_of(&settings);
    return act(&store, request);
}
