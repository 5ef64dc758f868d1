// The functions behind flopspy.h and the Fortran module.
#include <errno.h>

#include "flopspy.h"
#include "interpose/charge/account.h"
#include "interpose/charge/regions.h"
#include "interpose/process/api/api.h"
#include "interpose/state/run.h"

// By the bits, since comparing a NaN or converting a fraction would raise the host's
// floating-point flags. Rounds down.
static bool amount_of(double value, flops_t *amount) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int shift = (int)(bits >> 52 & 0x7ff) - 1075;
    flops_t mantissa = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    *amount = shift <= -64 || shift > 75 ? 0 : shift < 0 ? mantissa >> -shift : mantissa << shift;
    return shift <= 75 && bits <= 1ULL << 63;
}

// Few programs look at what these functions return.
static int misuse(const char *message) {
    run_warn("misuse", "%s", message);
    return EINVAL;
}

static void read_totals(int extent, struct flopspy_totals *totals) {
    struct spending sum = {0};
    if (api_is_ready()) {
        const struct ledger *ledger = run_own_ledger();
        sum = extent == FLOPSPY_RUN ? spending_of_run(ledger, false)
                                    : spending_of(ledger, api_coverage(true));
    }
    *totals = (struct flopspy_totals){.flops = (double)sum.flops,
                                      .flops_low = (uint64_t)sum.flops,
                                      .flops_high = (uint64_t)(sum.flops >> 64),
                                      .calls = sum.calls};
}

static void begin_region(const char *name) {
    if (api_is_ready())
        region_begin(name && *name ? name : "unnamed");
}

static int end_region(void) {
    if (!api_is_ready() || region_end())
        return 0;
    return misuse("flopspy_region_end() was called with no region open. End each region once, "
                  "on the thread that began it.");
}

static void mark_step(void) {
    for (int i = 0; api_is_ready() && i < run.chain.depth; i++) {
        struct ledger *ledger = run.chain.ledgers[i];
        ledger_ref process = run_process(i, true);
        if (run.members[i])
            process_mark_step(
                ledger, process,
                spending_of(ledger, (struct coverage){run.members[i]->lineage.serial, true}).flops);
    }
}

static void pause_counting(void) {
    if (api_is_ready())
        counting_pause();
}

static int resume_counting(void) {
    if (!api_is_ready() || counting_resume())
        return 0;
    return misuse("flopspy_resume() was called while counting was not paused. Call it once for "
                  "each flopspy_pause().");
}

static int begin_budget(double flops, flopspy_callback *callback, void *data) {
    struct scope_terms terms = {.with_workers = true, .has_callback = callback};
    if (!api_is_ready())
        return 0;
    if (!amount_of(flops, &terms.limit))
        return -misuse("flopspy_budget_begin() was given a negative, infinite or undefined budget, "
                       "so none was set. Pass a number from 0 to 1e38.");
    int handle = measure_begin(terms, callback, data);
    if (!handle)
        misuse("flopspy_budget_begin() found no room, so no budget was set. End each budget with "
               "flopspy_budget_end().");
    return handle ?: -ENOMEM;
}

// A fork may end its parent's budget, to no effect.
static int end_budget(int handle) {
    struct scope *scope = handle > 0 && api_is_ready() ? measure_find(handle) : NULL;
    if (!scope && handle > 0 && api_is_ready() && !run_own_member()->lineage.parent)
        misuse("flopspy_budget_end() was given a budget that is not open. End each budget once.");
    if (!scope)
        return 0;
    bool exceeded = scope_is_exceeded(scope);
    measure_end(scope);
    return exceeded;
}

static int add(const char *name, double flops, const void *caller, bool is_indirect) {
    flops_t amount;
    if (!amount_of(flops, &amount) || api_add_flops(name, amount, (uintptr_t)caller, is_indirect))
        return misuse("flopspy_add_flops() was given no name, or a negative, infinite or undefined "
                      "count, which was left out. Pass a name and a number from 0 to 1e38.");
    return 0;
}

static int add_flops(const char *name, double flops) {
    return add(name, flops, __builtin_return_address(0), false);
}

static int add_flops_indirectly(const char *name, double flops) {
    return add(name, flops, __builtin_return_address(0), true);
}

EXPORTED READY_AT_LOAD const struct flopspy_interface flopspy_table = {
    .size = sizeof flopspy_table,
    .read = read_totals,
    .region_begin = begin_region,
    .region_end = end_region,
    .step = mark_step,
    .pause = pause_counting,
    .resume = resume_counting,
    .budget_begin = begin_budget,
    .budget_end = end_budget,
    .budget_exceeded = api_budget_exceeded,
    .add_flops = add_flops,
    .write_profile = api_write_profile,
    .add_flops_indirectly = add_flops_indirectly,
};

EXPORTED const char *flopspy_version(void) {
    return FLOPSPY_VERSION;
}
