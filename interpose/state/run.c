#include "interpose/state/run.h"

#include <stdarg.h>
#include <stdio.h>

#include "interpose/state/console.h"
#include "ledger/notices.h"

struct run run = {.starting_up = true};

bool run_has_budget(void) {
    for (int i = 0; i < run.chain.depth; i++)
        if (run.chain.ledgers[i]->settings.has_budget)
            return true;
    return false;
}

bool run_is_own_to_report(void) {
    const struct ledger *ledger = run_own_ledger();
    return run.is_first[run.chain.depth - 1] && !ledger->supervisor.pid && !ledger->is_private;
}

const struct lineage *run_lineage(int index) {
    static const struct lineage unknown;
    return run.members[index] ? &run.members[index]->lineage : &unknown;
}

void run_add_warning(bool lasts, const char *code, const char *format, ...) {
    KEEP_ERRNO();
    char line[1024] = "warning: ";
    char *message = line + strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof line - strlen(line), format, arguments);
    va_end(arguments);
    bool urgent = false;
    for (int i = 0; i < run.chain.depth; i++) {
        struct ledger *ledger = run.chain.ledgers[i];
        urgent |= ledger_warn(ledger, code, message) && ledger->settings.has_budget;
        notice_add(ledger, run_lineage(i), code, message, lasts);
    }
    if (urgent)
        console_say(line);
}

uint64_t run_audience(void) {
    uint64_t count = (uint64_t)run.chain.depth;
    for (int i = 0; i < run.chain.depth; i++)
        count += run.chain.ledgers[i]->scopes_opened;
    return count;
}
