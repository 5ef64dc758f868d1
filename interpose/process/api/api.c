#include "interpose/process/api/api.h"

#include <errno.h>

#include "base/hash.h"
#include "base/output.h"
#include "interpose/charge/account.h"
#include "interpose/charge/charge.h"
#include "interpose/join/wake.h"
#include "interpose/site/resolve.h"
#include "interpose/state/run.h"
#include "report/collect/collect.h"
#include "report/render/formats.h"
#include "settings/destination.h"

#define LONGEST_KERNEL_NAME 200

bool api_is_ready(void) {
    wake_now();
    return run_own_member();
}

struct coverage api_coverage(bool with_workers) {
    run_process(run.chain.depth - 1, true);
    return (struct coverage){run_own_member()->lineage.serial, with_workers};
}

int api_add_flops(const char *name, flops_t flops, uintptr_t caller, bool is_indirect) {
    if (!name || !*name)
        return EINVAL;
    if (!api_is_ready() || !flops)
        return 0;
    char brief[LONGEST_KERNEL_NAME + 1] = "";
    size_t length = strnlen(name, LONGEST_KERNEL_NAME);
    memcpy(brief, name, length);
    struct call call;
    call_init(&call, NULL);
    call.operation.routine = brief;
    call.operation.name_hash = hash_bytes(brief, length);
    call.operation.shape = DECLARED_SHAPE;
    call.operation.flops = call.operation.bulk = flops;
    call.operation.is_operator = is_indirect;
    call_declare(&call, caller);
    return 0;
}

void api_collect(struct profile *profile, const struct span *span) {
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    profile_collect(profile, run_own_ledger(), span, resolve_through_command);
    pthread_setcancelstate(cancellation, NULL);
    profile->complete = true;
}

int api_write_profile(const char *pattern) {
    if (!pattern || !*pattern)
        return EINVAL;
    if (!api_is_ready())
        return ENOSYS;
    KEEP_ERRNO();
    AUTO_RELEASE struct arena arena = {0};
    char *absolute = arena_allocate(&arena, PATH_MAX);
    char *path = arena_allocate(&arena, PATH_MAX);
    struct span span = {.end = snapshot_take(&arena, run_own_ledger(), api_coverage(true))};
    if (arena.exhausted)
        return ENOMEM;
    if (destination_pattern(pattern, absolute) ||
        !destination_expand(absolute, (struct path_fields){.pid = run.pid}, path))
        return ENAMETOOLONG;
    struct profile profile;
    struct text text = {.arena = &arena};
    profile_init(&profile, &arena);
    api_collect(&profile, &span);
    format_json(&text, &profile, &(struct format_options){0});
    return text_save(&text, path);
}

int api_budget_exceeded(void) {
    for (int i = 0; i < run.chain.depth; i++)
        if (run.chain.ledgers[i]->budget_state != BUDGET_OPEN || measure_is_exceeded(i))
            return 1;
    return 0;
}
