#include "interpose/charge/parts.h"

#include "interpose/charge/account.h"
#include "interpose/charge/charge.h"
#include "interpose/charge/cpu_time.h"
#include "interpose/charge/deferred.h"
#include "interpose/charge/marks.h"
#include "interpose/charge/measure.h"
#include "interpose/state/run.h"

// They lie on the stack. Any further parts have no time.
#define MOST_TIMED 2048

struct timed_part {
    struct row *row;
    uint64_t flops;
};

void part_end(struct parts *parts, uint64_t times) {
    struct operation *operation = &parts->call.operation;
    if (!times || (!operation->flops && operation->accuracy != ACCURACY_LOWER_BOUND))
        return;
    if (!parts->is_recording) {
        parts->total = flops_add(parts->total, flops_multiply(operation->flops, times));
        parts->count++;
        return;
    }
    operation->bulk = operation->flops;
    for (int i = 0; i < run.chain.depth; i++) {
        struct account *account = account_of_thread(i);
        struct context context = context_now(i);
        struct site *site = account ? account_site(account, i, &parts->call, context) : NULL;
        site = account && site == &account->seat->other ? NULL : site;
        struct row *row = record_many(i, site, context, operation, times);
        if (row && parts->timed_count < parts->timed_room)
            parts->timed[parts->timed_count++] =
                (struct timed_part){row, (uint64_t)operation->flops};
    }
}

static void add_up(struct parts *parts, const struct binding *binding, part_lister *list,
                   const void *data) {
    parts->call.binding = binding;
    parts->is_recording = false;
    parts->total = parts->count = parts->timed_count = parts->timed_room = 0;
    list(parts, data);
}

static void reserve_and_record(struct parts *parts, uintptr_t caller, const char *name,
                               part_lister *list, const void *data) {
    struct operation *whole = part_begin(parts);
    whole->routine = name;
    whole->flops = parts->total;
    whole->is_operator = true;
    nesting_guard(__builtin_frame_address(0));
    stack_capture(&parts->call.stack, caller, parts->total, true);
    call_reserve(&parts->call, caller);
    nesting_guard(__builtin_frame_address(0));
    thread.slow_calls++;
    parts->is_recording = true;
    list(parts, data);
    nesting_set((struct nesting){NULL, thread.nesting.enclosing});
}

void parts_charge(const struct binding *binding, uintptr_t caller, const char *name,
                  part_lister *list, const void *data) {
    KEEP_ERRNO();
    struct parts parts;
    add_up(&parts, binding, list, data);
    if (!parts.count)
        return;
    reserve_and_record(&parts, caller, name, list, data);
    measure_tell_owners();
}

static void share_time(const struct parts *parts, uint64_t elapsed) {
    for (size_t i = 0; parts->total && i < parts->timed_count; i++) {
        struct row *row = parts->timed[i].row;
        row->nanoseconds += (uint64_t)((flops_t)elapsed * parts->timed[i].flops / parts->total);
        row->timed_calls++;
        row->was_sampled = true;
    }
}

void parts_run(const struct binding *binding, struct call_frame *frame, const char *name,
               part_lister *list, const void *data) {
    int error = errno;
    struct parts parts;
    add_up(&parts, binding, list, data);
    uint64_t wanted = parts.count * (uint64_t)run.chain.depth;
    parts.timed_room = wanted < MOST_TIMED ? wanted : MOST_TIMED;
    struct timed_part timed[parts.timed_room + 1];
    parts.timed = timed;
    if (parts.count)
        reserve_and_record(&parts, frame->caller, name, list, data);
    uint64_t start = cpu_time_enter(parts.total >= LONG_CALL_FLOPS);
    if (run.is_sampled)
        marks_enter(start);
    errno = error;
    call_run_uncounted(binding, frame);
    KEEP_ERRNO();
    if (run.is_sampled)
        marks_leave();
    uint64_t elapsed = clock_since(start);
    cpu_time_leave(start, elapsed);
    share_time(&parts, elapsed);
    measure_tell_owners();
}
