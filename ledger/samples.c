#include "ledger/samples.h"

bool ledger_has_library(const struct ledger *ledger, const char *path) {
    LEDGER_FOR_EACH(struct entry, entry, ledger, LIST_LIBRARIES) {
        const struct module_key *module =
            entry_key(ledger, ((const struct library_key *)entry->key)->module);
        if (module && strcmp(entry_key(ledger, module->path) ?: "", path) == 0)
            return true;
    }
    return false;
}
