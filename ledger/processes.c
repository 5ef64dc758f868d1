#include "ledger/processes.h"

#include <unistd.h>

#include "ledger/threads.h"
#include "settings/launcher.h"

static ledger_ref seat_of(const struct ledger *ledger, uint32_t serial) {
    LEDGER_FOR_EACH(struct member, member, ledger, LIST_MEMBERS) {
        if (PEEK(member->lineage.serial) == serial)
            return ledger_ref_of(ledger, member);
    }
    return 0;
}

ledger_ref process_record(struct ledger *ledger, const struct lineage *lineage, const char *command,
                          bool insists) {
    const char *rank = launcher_rank();
    struct process_key key = {.lineage = *lineage, .rank = rank ? intern_text(ledger, rank) : 0};
    if (insists || ledger->named_processes < MAX_NAMED_PROCESSES) {
        ledger->named_processes++;
        key.pid = getpid();
        key.command = intern_text(ledger, command);
    } else {
        key.lineage.serial = 0;
        key.lineage.parent = 0;
    }
    ledger_ref record =
        intern_with_data(ledger, LIST_PROCESSES, &key, sizeof key, sizeof(struct process_counts));
    struct process_counts *counts = entry_data(ledger_at(ledger, record));
    if (counts && key.lineage.serial)
        counts->member = seat_of(ledger, key.lineage.serial);
    return record;
}

bool process_has_ended(const struct ledger *ledger, const struct entry *process) {
    const struct process_key *key = (const struct process_key *)process->key;
    const struct process_counts *counts = entry_data(process);
    const struct member *member = ledger_at(ledger, counts->member);
    return member && (PEEK(member->lineage.serial) != key->lineage.serial ||
                      (!robust_is_held(&member->holder) && !member->start_time));
}

static const struct entry *older_than(const struct ledger *ledger, const struct entry *process) {
    const struct process_counts *counts = entry_data(process);
    return ledger_at(ledger, counts->shortcut) ?: ledger_previous(ledger, process);
}

const struct entry *process_skip_ended(const struct ledger *ledger, const struct entry *process) {
    struct process_counts *counts = entry_data(process);
    const struct entry *older = older_than(ledger, process);
    while (older && older->previous && process_has_ended(ledger, older))
        older = older_than(ledger, older);
    if (older)
        counts->shortcut = ledger_ref_of(ledger, older);
    return older;
}

bool covers_process(const struct ledger *ledger, struct coverage coverage, ledger_ref process) {
    const struct process_key *key = entry_key(ledger, process);
    return key && covers(coverage, &key->lineage);
}

void visit_siteless(const struct ledger *ledger, struct coverage coverage,
                    void (*visit)(const struct site *counts, void *data), void *data) {
    if (!ledger->detail_lost)
        return;
    LEDGER_FOR_EACH(struct thread_seat, seat, ledger, LIST_THREADS) {
        if (!seat->lineage.serial || covers(coverage, &seat->lineage))
            visit(&seat->other, data);
    }
}

struct summing {
    const struct ledger *ledger;
    struct spending sum;
};

static void add_counts(const struct site *counts, void *data) {
    struct summing *summing = data;
    site_add_spending(summing->ledger, counts, &summing->sum);
}

static void add_site(const struct entry *site, struct summing *summing, bool with_paused) {
    if (with_paused || !((const struct site_key *)site->key)->paused)
        add_counts(site_of_entry(site), summing);
}

struct spending spending_of(const struct ledger *ledger, struct coverage coverage) {
    struct summing summing = {.ledger = ledger};
    LEDGER_FOR_EACH(struct entry, process, ledger, LIST_PROCESSES) {
        const struct process_counts *counts = entry_data(process);
        if (!covers_process(ledger, coverage, ledger_ref_of(ledger, process)))
            continue;
        FOR_EACH_OF_PROCESS(site, ledger, counts->last_site) {
            add_site(site, &summing, false);
        }
    }
    visit_siteless(ledger, coverage, add_counts, &summing);
    return summing.sum;
}

struct spending spending_of_run(const struct ledger *ledger, bool with_paused) {
    struct summing summing = {.ledger = ledger};
    LEDGER_FOR_EACH(struct entry, site, ledger, LIST_SITES) {
        add_site(site, &summing, with_paused);
    }
    LEDGER_FOR_EACH(struct thread_seat, seat, ledger, LIST_THREADS) {
        site_add_spending(ledger, &seat->other, &summing.sum);
    }
    return summing.sum;
}

void process_mark_step(struct ledger *ledger, ledger_ref process, flops_t flops) {
    struct process_counts *counts = entry_data(ledger_at(ledger, process));
    if (!counts)
        return;
    HOLD_LEDGER(ledger);
    counts->last_step = (struct step_mark){flops, clock_now()};
    if (counts->steps++ == 0)
        counts->first_step = counts->last_step;
}
