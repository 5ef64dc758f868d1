#include "ledger/notices.h"

void notice_add(struct ledger *ledger, const struct lineage *lineage, const char *code,
                const char *message, bool lasts) {
    struct notice notice = {
        *lineage, {intern_text(ledger, code), intern_text(ledger, message)}, lasts};
    if (!notice.warning.code || !notice.warning.message || (!lasts && !ledger->scopes_opened))
        return;
    _Atomic uint64_t *latest = entry_data(ledger_at(
        ledger, intern_with_data(ledger, LIST_NOTICES, &notice, sizeof notice, sizeof *latest)));
    if (latest)
        *latest = clock_now();
}

static bool is_seated(const struct ledger *ledger, uint32_t serial) {
    LEDGER_FOR_EACH(struct member, member, ledger, LIST_MEMBERS) {
        if (member->lineage.serial == serial)
            return member_is_alive(member);
    }
    return false;
}

bool notice_concerns(const struct ledger *ledger, const struct entry *entry,
                     const struct lineage *process, bool with_workers, uint64_t since) {
    const struct notice *notice = (const struct notice *)entry->key;
    const _Atomic uint64_t *latest = entry_data(entry);
    if (notice->lasts && covers((struct coverage){notice->lineage.serial, true}, process))
        return true;
    return covers((struct coverage){process->serial, with_workers}, &notice->lineage) &&
           (*latest >= since || (notice->lasts && is_seated(ledger, notice->lineage.serial)));
}
