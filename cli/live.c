#include "cli/live.h"

#include "ledger/processes.h"
#include "report/model/ceiling.h"

// The rate looks this far back, and further while that shows no change: one call may take minutes.
#define RATE_WINDOW (5 * SECOND)
#define WIDEST_BAR 30
#define NARROWEST_BAR 6
#define DAY 86400

static const struct live_sample *sample_before(const struct live *live, size_t back) {
    return &live->samples[(live->count - 1 - back) % LIVE_SAMPLES];
}

// Without the run's lock, which a watcher that is suspended would keep.
void live_sample(struct live *live) {
    live->samples[live->count++ % LIVE_SAMPLES] =
        (struct live_sample){spending_of_run(live->ledger, true).flops, clock_now()};
}

struct machine live_machine(void) {
    static struct arena lasting;
    static struct machine machine;
    if (!machine.ranks) {
        machine = machine_describe(&lasting);
        machine.cores = machine_all_cores();
        machine_add_measurement(&lasting, &machine);
    }
    return machine;
}

// As run_ceiling(), without the cost of a profile.
static flops_t ceiling_of(const struct ledger *ledger) {
    struct profile profile = {.machine = live_machine()};
    flops_t ceiling = 0;
    LEDGER_FOR_EACH(struct entry, entry, ledger, LIST_SITES) {
        const struct routine_key *routine =
            entry_key(ledger, ((const struct site_key *)entry->key)->routine);
        if (!routine)
            continue;
        if (routine->device)
            return 0;
        flops_t rate =
            site_ceiling(&profile, &(struct profile_site){.type = entry_key(ledger, routine->type),
                                                          .accuracy = routine->accuracy});
        ceiling = rate > ceiling ? rate : ceiling;
    }
    return ceiling;
}

static flops_t rate_between(const struct live_sample *then, const struct live_sample *now) {
    return flops_multiply(less(now->flops, then->flops), SECOND) / ((now->time - then->time) ?: 1);
}

// A long call counts as it starts, which is another reason to look further back.
bool live_rate(const struct live *live, flops_t *rate) {
    const struct live_sample *now = sample_before(live, 0);
    flops_t ceiling = ceiling_of(live->ledger) ?: FLOPS_MAX;
    *rate = rate_between(&(struct live_sample){0, live->ledger->started}, now);
    for (size_t back = 1; back < live->count && back < LIVE_SAMPLES; back++) {
        const struct live_sample *then = sample_before(live, back);
        *rate = rate_between(then, now);
        if (now->time - then->time >= RATE_WINDOW && *rate && *rate <= ceiling)
            break;
    }
    return *rate <= ceiling;
}

void add_clock_time(struct text *text, flops_t seconds) {
    unsigned rest = (unsigned)(seconds % 3600);
    if (seconds >= (flops_t)4 * DAY)
        text_format(text, "%s days", as_grouped(seconds / DAY).text);
    else if (seconds >= 3600)
        text_format(text, "%u:%02u:%02u", (unsigned)(seconds / 3600), rest / 60, rest % 60);
    else
        text_format(text, "%u:%02u", rest / 60, rest % 60);
}

static void add_budget(struct text *line, flops_t spent, flops_t budget, flops_t rate, int width) {
    struct text words = {.arena = line->arena};
    if (budget)
        text_format(&words, "%s%% of ", as_percent(spent, budget).text);
    text_format(&words, "%s  ", as_scaled(budget, "FLOP").text);
    if (spent >= budget) {
        text_add(&words, "spent");
    } else if (rate) {
        add_clock_time(&words, (budget - spent) / rate);
        text_add(&words, " left");
    }
    int room = width - width_of(text_string(line)) - width_of(text_string(&words)) - 5;
    int length = !width || room > WIDEST_BAR ? WIDEST_BAR : room;
    text_add(line, "  ");
    if (length >= NARROWEST_BAR) {
        flops_t filled =
            spent >= budget ? (flops_t)length : flops_multiply(spent, (flops_t)length) / budget;
        text_add(line, "[");
        for (int i = 0; i < length; i++)
            text_add(line, (flops_t)i < filled ? "#" : "-");
        text_add(line, "] ");
    }
    text_add(line, text_string(&words));
}

void live_describe(struct text *line, const struct live *live, int width) {
    const struct settings *settings = &live->ledger->settings;
    flops_t spent = sample_before(live, 0)->flops;
    flops_t rate;
    bool is_possible = live_rate(live, &rate);
    text_format(line, "%s  %s", as_scaled(spent, "FLOP").text,
                is_possible ? as_scaled(rate, "FLOP/s").text : "rate unknown");
    // The budget is spent as the calls are counted, whatever they really do.
    if (settings->has_budget)
        add_budget(line, flops_add(spent, live->ledger->supply.elsewhere), settings->budget, rate,
                   width);
    if (width)
        text_shorten(line, width);
}
