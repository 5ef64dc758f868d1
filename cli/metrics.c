// A run's figures as a file for the textfile collector of Prometheus's node exporter.
#include "cli/live.h"

#include "base/output.h"
#include "ledger/processes.h"
#include "report/publish/publish.h"
#include "session/job.h"

static void add_label(struct text *labels, const char *name, const char *value) {
    struct text clean = {.arena = labels->arena};
    if (!value || !*value)
        return;
    text_add_printable(&clean, value);
    text_format(labels, "%s%s=\"", labels->length ? "," : "", name);
    for (const char *c = text_string(&clean); *c; c++)
        text_format(labels, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    text_add(labels, "\"");
}

static void add_metric(struct text *out, const struct text *labels, const char *name, flops_t value,
                       const char *help) {
    text_format(out, "# HELP flopspy_%s %s\n# TYPE flopspy_%s %s\nflopspy_%s{%s} %s\n", name, help,
                name, strstr(name, "_total") ? "counter" : "gauge", name, text_string(labels),
                as_integer(value).text);
}

void metrics_write(struct live *live, bool is_running) {
    const struct ledger *ledger = live->ledger;
    const struct settings *settings = &ledger->settings;
    // Once the run has ended, the file is its owner's to remove.
    static uint64_t final_calls = UINT64_MAX;
    struct spending spent = spending_of_run(ledger, true);
    if (!is_running && spent.calls == final_calls)
        return;
    final_calls = is_running ? UINT64_MAX : spent.calls;
    AUTO_RELEASE struct arena arena = {0};
    struct text out = {.arena = &arena};
    struct text labels = {.arena = &arena};
    struct text program = {.arena = &arena};
    // Arguments may hold secrets. Prometheus keeps the label "job" for itself.
    text_add_bytes(&program, ledger->command, strcspn(ledger->command, " "));
    add_label(&labels, "program", base_name(text_string(&program)));
    add_label(&labels, "pid", as_integer((flops_t)ledger->first.pid).text);
    const struct rank_key *rank = job_lowest_rank(ledger);
    add_label(&labels, "job_id", rank ? entry_key(ledger, rank->job) : NULL);
    add_label(&labels, "budget", settings->store_name);

    live_sample(live);
    add_metric(&out, &labels, "running", is_running, "1 until the run has ended.");
    add_metric(&out, &labels, "flops_total", spent.flops,
               "FLOPs of this run. A multiply-add is 2.");
    add_metric(&out, &labels, "calls_total", spent.calls, "Counted calls of this run.");
    flops_t rate = 0;
    if (!is_running || live_rate(live, &rate))
        add_metric(&out, &labels, "flops_per_second", rate, "The rate over the last five seconds.");
    if (settings->has_budget) {
        flops_t used = flops_add(spent.flops, ledger->supply.elsewhere);
        add_metric(&out, &labels, "budget_flops", settings->budget, "The budget.");
        add_metric(&out, &labels, "budget_left_flops", less(settings->budget, used),
                   "What is left of it, less other runs' leases if it is shared.");
    }
    // A lower rank may join later, and the file's name must not change.
    static struct arena lasting;
    static const char *path;
    path = path ?: run_path(&lasting, ledger, settings->metrics_pattern);
    if (path)
        text_save(&out, path);
}
