#include "ledger/regions.h"

// A clock's low bits count the open visits, and the rest is the microseconds of all ends less
// those of all beginnings. So a visit needs no memory of its own, and one load reads them all.
#define OPEN_BITS 16
#define MICROSECOND 1000

static size_t fill_key(struct region_key *key, ledger_ref parent, const char *name) {
    size_t length = strnlen(name, sizeof key->name - 1);
    while (length && (name[length] & 0xc0) == 0x80)
        length--;
    key->parent = parent;
    memcpy(key->name, name, length);
    key->name[length] = '\0';
    return offsetof(struct region_key, name) + length + 1;
}

ledger_ref intern_region(struct ledger *ledger, ledger_ref parent, const char *name) {
    struct region_key key;
    size_t size = fill_key(&key, parent, name);
    ledger_ref region = find_entry(ledger, LIST_REGIONS, &key, size);
    if (region)
        return region;
    if (ledger->region_count < MAX_REGIONS)
        ledger->region_count++;
    else
        size = fill_key(&key, parent, "other");
    return intern(ledger, LIST_REGIONS, &key, size);
}

struct visits *intern_visits(struct ledger *ledger, ledger_ref region, ledger_ref process) {
    struct visits_key key = {region, process};
    return entry_data(ledger_at(
        ledger, intern_with_data(ledger, LIST_VISITS, &key, sizeof key, sizeof(struct visits))));
}

static uint64_t ending_at(uint64_t now) {
    return (now / MICROSECOND << OPEN_BITS) - 1;
}

void visits_enter(struct visits *visits, uint64_t now) {
    visits->count++;
    visits->clock -= ending_at(now);
}

void visits_leave(struct visits *visits, uint64_t now) {
    visits->clock += ending_at(now);
}

uint64_t visits_nanoseconds(const struct visits *visits) {
    uint64_t clock = visits->clock;
    clock += clock % (1 << OPEN_BITS) * ending_at(clock_now());
    return (clock >> OPEN_BITS) * MICROSECOND;
}
