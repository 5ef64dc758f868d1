#include "interpose/charge/repeat.h"

#include "base/invariant.h"
#include "interpose/charge/account.h"
#include "interpose/charge/framework.h"
#include "interpose/state/run.h"

#define RARELY(condition) __builtin_expect(!!(condition), false)
#define INLINE __attribute__((always_inline)) static inline

// A wrapper knows only the direct caller, which under a script is the same for every line. So those
// calls are known by a word that is no address.
static uintptr_t script_caller(uint64_t stack_hash, uintptr_t caller) {
    return (stack_hash ^ caller) | (uintptr_t)1 << 63;
}

INLINE uintptr_t caller_now(uintptr_t caller) {
    uint64_t hash = python_stack_hash(&thread.accounts[0]->python);
    hash = !hash && r_object ? r_stack_hash(caller) : hash;
    return hash ? script_caller(hash, caller) : caller;
}

INLINE struct quick_entry *entry_of_site_in(struct quick_table *table,
                                            const struct binding *binding, uintptr_t caller,
                                            unsigned transposes) {
    static const uint8_t none[FORMULA_MAX_TRANSPOSES];
    int64_t key = (intptr_t)binding + transposes;
    return quick_entry_for(table->by_site, caller, &key, 1, none);
}

void quick_remember(const struct call *call, uintptr_t caller) {
    const struct operation *operation = &call->operation;
    int count = operation->quick_key_size;
    INVARIANT(run.chain.depth == 1 && count <= QUICK_KEY_SIZE);
    struct account *account = account_of_thread(0);
    struct quick_table *table = account_table(account, call->context);
    if (call->stack.has_python || call->stack.has_r)
        caller = script_caller(call->stack.script_hash, caller);
    struct quick_entry fresh = {.caller = caller,
                                .binding = call->binding,
                                .flops = (uint64_t)operation->flops,
                                .row = call->rows[0],
                                .lease = &account->seat->lease};
    if (call->rows[0]->unit == operation->flops) {
        struct quick_entry *entry = quick_entry_for(table->by_sizes, caller, operation->quick_key,
                                                    count, operation->quick_transposes);
        *entry = fresh;
        for (int i = 0; i < count; i++)
            POKE(entry->key[i], operation->quick_key[i]);
    }
    if (operation->quick_price && call->sites[0]) {
        fresh.site = (struct site *)call->sites[0];
        fresh.price = operation->quick_price;
        fresh.too_dear =
            run.stacks_from < BIG_CALL_FLOPS ? (uint32_t)run.stacks_from : BIG_CALL_FLOPS;
        fresh.transposes = operation->quick_transposes[0] | operation->quick_transposes[1] << 8;
        fresh.shown_transposes = fresh.transposes ? (uint16_t)operation->sizes[count] : 0;
        *entry_of_site_in(table, call->binding, caller, fresh.transposes) = fresh;
    }
}

INLINE const struct quick_entry *find_by_sizes(const struct binding *binding, uintptr_t caller,
                                               const int64_t *key, int count,
                                               const uint8_t *transposes) {
    const struct quick_entry *entry =
        quick_entry_for(thread.quick->by_sizes, caller, key, count, transposes);
    bool is_known = PEEK(entry->caller) == caller && entry->binding == binding;
    for (int i = 0; i < count; i++)
        is_known &= entry->key[i] == key[i];
    return is_known ? entry : NULL;
}

// The steps of quick_wrapper.inc.
INLINE bool charge(struct row *row, struct lease *lease, uint64_t flops) {
    if (RARELY(row->calls % SAMPLE_PERIOD == 0) || RARELY(!lease_spend(lease, flops)))
        return false;
    row->calls++;
    return true;
}

INLINE bool charge_priced(struct quick_entry *entry, struct row *row, uint64_t flops) {
    // One call more than is always timed goes the long way, to get its entry by sizes.
    if (RARELY(row->calls <= CALLS_ALWAYS_TIMED) || !charge(row, entry->lease, flops))
        return false;
    entry->flops = flops;
    entry->row = row;
    thread.nesting.running = entry;
    return true;
}

INLINE bool charge_to_other(struct quick_entry *entry, uint64_t flops) {
    struct site *site = entry->site;
    if (RARELY(site_admits(site, flops)) || !charge_priced(entry, &site->other, flops))
        return false;
    site->other.extra += flops; // a site of small calls never comes near saturation
    return true;
}

// Most shapes that have a row are found by their sizes, and never come here.
__attribute__((noinline)) static bool charge_to_any_row(struct quick_entry *entry, uint64_t flops,
                                                        const int64_t *key, int count) {
    struct row *row =
        site_find_row(run.chain.ledgers[0], entry->site, key, count + !!entry->transposes, flops);
    return row ? charge_priced(entry, row, flops) : charge_to_other(entry, flops);
}

INLINE bool charge_by_site(const struct binding *binding, uintptr_t caller, int64_t *key, int count,
                           unsigned transposes) {
    struct quick_entry *entry = entry_of_site_in(thread.quick, binding, caller, transposes);
    if (RARELY(PEEK(entry->caller) != caller) || RARELY(entry->binding != binding) ||
        RARELY(entry->transposes != transposes))
        return false;
    uint64_t flops = entry->price(key);
    if (RARELY(!flops || flops >= entry->too_dear))
        return false;
    key[count] = entry->shown_transposes; // or zero, which the filter ignores
    return RARELY(site_may_have_row(entry->site, key, count + 1))
               ? charge_to_any_row(entry, flops, key, count)
               : charge_to_other(entry, flops);
}

const struct quick_entry *quick_charge(const struct binding *binding, uintptr_t caller,
                                       const int64_t *key, int count, const uint8_t *transposes) {
    const struct quick_entry *entry = find_by_sizes(
        binding, has_interpreter ? caller_now(caller) : caller, key, count, transposes);
    return entry && charge(entry->row, entry->lease, entry->flops) ? entry : NULL;
}

INLINE bool retry_from_script(const struct binding *binding, uintptr_t caller, int64_t *key,
                              int count, unsigned transposes) {
    if (thread.quick == &no_quick_entries || framework_direction(caller))
        return false;
    caller = caller_now(caller);
    const uint8_t bytes[] = {(uint8_t)transposes, (uint8_t)(transposes >> 8)};
    const struct quick_entry *entry = find_by_sizes(binding, caller, key, count, bytes);
    if (!entry)
        return charge_by_site(binding, caller, key, count, transposes);
    thread.nesting.running = entry;
    return charge(entry->row, entry->lease, entry->flops);
}

// Each size of key has its own code, in which the loops are unrolled. A script's is apart, so that
// a native program saves no registers for its sake.
#define DEFINE_RETRY(count) \
    __attribute__((noinline)) static bool retry_from_script_##count( \
        const struct binding *binding, uintptr_t caller, int64_t *key, unsigned transposes) { \
        return retry_from_script(binding, caller, key, count, transposes); \
    } \
    __attribute__((used)) bool quick_retry_##count( \
        const struct binding *binding, uintptr_t caller, int64_t *key, unsigned transposes) { \
        return RARELY(has_interpreter) \
                   ? retry_from_script_##count(binding, caller, key, transposes) \
                   : charge_by_site(binding, caller, key, count, transposes); \
    }

DEFINE_RETRY(1)
DEFINE_RETRY(2)
DEFINE_RETRY(3)
