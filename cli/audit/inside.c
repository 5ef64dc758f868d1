// Callgrind cannot count by a state of the thread, but it can count by callers. So code is inside a
// counted call if its callers lead back to the function of flopspy's that makes such calls. A
// context names only the nearest callers, and the rest is found by following the calls. Few
// contexts are then reached from both sides. Theirs is the share of the instructions that ran under
// the calls from inside.
#include "cli/audit/inside.h"

#include "base/system.h"

#define ROUNDS_OF_SHARING 32

bool is_own_library(const char *object) {
    return object && starts_with(base_name(object), "libflopspy.so");
}

static bool is_c_library(const char *object) {
    const char *name = base_name(object ?: "");
    return starts_with(name, "libc.so") || starts_with(name, "libc-") ||
           starts_with(name, "libpthread");
}

static bool names_opener(const struct context *context) {
    LIST_FOR_EACH(struct context, link, context->chain) {
        if (link->opens_call)
            return true;
    }
    return false;
}

// Whether its callers have nothing to add: a long chain would have shown a counted call.
static bool is_settled(const struct context *context) {
    return context->chain.count > 1 + USUAL_CALLERS || !context->callers.count ||
           names_opener(context);
}

static void spread(struct arena *arena, struct list contexts) {
    struct list changed = {0};
    LIST_FOR_EACH(struct context, context, contexts) {
        context->runs_inside = names_opener(context);
        context->runs_outside = !context->runs_inside && is_settled(context);
        if (context->runs_inside || context->runs_outside)
            list_push(arena, &changed, context);
    }
    while (changed.count) {
        const struct context *from = changed.items[--changed.count];
        LIST_FOR_EACH(struct call, call, from->calls) {
            struct context *to = call->to;
            if ((from->runs_inside <= to->runs_inside && from->runs_outside <= to->runs_outside) ||
                is_settled(to))
                continue;
            to->runs_inside |= from->runs_inside;
            to->runs_outside |= from->runs_outside;
            list_push(arena, &changed, to);
        }
    }
}

// Nothing but the C library's first frames lies above it.
static bool starts_thread(const struct context *context) {
    if (context->callers.count == 0 || is_c_library(context->object))
        return false;
    struct list above = ((struct call *)context->callers.items[0])->from->chain;
    LIST_FOR_EACH(struct context, link, above) {
        if (link->object && !is_c_library(link->object))
            return false;
    }
    return above.count <= USUAL_CALLERS;
}

// A BLAS's own threads work only for its calls. In a stripped library their function has no name.
static bool is_worker(const struct context *start, struct list computing) {
    static const char *const names[] = {"blas_thread_server", "bli_", "ATL_"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (starts_with(start->name, names[i]))
            return true;
    if (!starts_with(start->name, "0x") || !start->object ||
        !strstr(base_name(start->object), ".so"))
        return false;
    LIST_FOR_EACH(struct context, context, computing) {
        if (context->runs_inside && context->object == start->object)
            return true;
    }
    return false;
}

static void share_out(struct arena *arena, struct list contexts) {
    struct list shared = {0};
    LIST_FOR_EACH(struct context, context, contexts) {
        context->share_inside = context->runs_inside && !context->runs_outside;
        if (context->runs_inside && context->runs_outside)
            list_push(arena, &shared, context);
    }
    for (int round = 0; round < ROUNDS_OF_SHARING; round++) {
        LIST_FOR_EACH(struct context, context, shared) {
            double inside = 0;
            double all = 0;
            LIST_FOR_EACH(struct call, call, context->callers) {
                inside += (double)call->instructions * call->from->share_inside;
                all += (double)call->instructions;
            }
            context->share_inside = all > 0 ? inside / all : 0;
        }
    }
}

bool find_inside(struct arena *arena, struct list contexts, struct list computing) {
    bool has_calls = false;
    LIST_FOR_EACH(struct context, context, contexts) {
        context->opens_call =
            starts_with(context->name, CALL_OPENER) && is_own_library(context->object);
        has_calls |= context->opens_call;
    }
    spread(arena, contexts);
    LIST_FOR_EACH(struct context, context, contexts) {
        if (starts_thread(context) && is_worker(context, computing))
            ((struct context *)context->chain.items[0])->opens_call = true;
    }
    spread(arena, contexts);
    share_out(arena, contexts);
    return has_calls;
}
