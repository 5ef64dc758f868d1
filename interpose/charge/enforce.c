#include "interpose/charge/enforce.h"

#include "interpose/charge/stop.h"
#include "interpose/site/intern.h"
#include "interpose/site/resolve.h"
#include "interpose/state/console.h"
#include "interpose/state/run.h"
#include "report/collect/stacks.h"
#include "report/model/describe.h"

static void describe_place(struct text *text, struct ledger *ledger, const struct call *call,
                           uintptr_t caller) {
    struct stack stack;
    stack_capture(&stack, caller, FLOPS_MAX, call->operation.is_operator);
    ledger_ref interned = intern_stack(ledger, &stack);
    struct stack_resolver stacks = {.arena = text->arena, .ledger = ledger};
    stacks_want(&stacks, interned);
    stacks_resolve(&stacks, resolve_through_command);
    struct place place = user_place(stacks_places(&stacks, interned));
    place_describe(text, &place);
}

static void describe_outcome(struct text *text, const struct settings *settings, bool stops) {
    const char *name = signal_name(settings->signal);
    if (stops && settings->action == ACTION_EXIT)
        text_format(text, "Exiting with status %d.", settings->exit_code);
    else if (stops)
        text_add(text, "Aborting.");
    else if (settings->action == ACTION_WARN)
        text_add(text, "Going on.");
    else if (name)
        text_format(text, "Sending SIG%s.", name);
    else
        text_format(text, "Sending signal %d.", settings->signal);
}

static void announce(int index, const struct call *call, uintptr_t caller, flops_t spent,
                     bool stops) {
    struct ledger *ledger = run.chain.ledgers[index];
    const struct settings *settings = &ledger->settings;
    AUTO_RELEASE struct arena arena = {0};
    struct text text = {.arena = &arena};
    text_format(&text, "budget %s: %s%s ",
                ledger->supply.state == SUPPLY_FAILED ? "unavailable" : "exceeded",
                call->operation.routine,
                call->operation.direction == DIRECTION_BACKWARD ? " backward" : "");
    shape_describe(&text, call->operation.shape, call->operation.sizes, call->operation.size_count);
    text_add(&text, *call->operation.shape ? " at " : "at ");
    describe_place(&text, ledger, call, caller);
    text_format(&text, " asks for %s%s FLOPs, with %s spent of %s allowed",
                call->operation.accuracy == ACCURACY_EXACT ? "" : "about ",
                as_grouped(call->operation.flops).text, as_grouped(spent).text,
                as_grouped(settings->budget).text);
    if (settings->has_grace &&
        (settings->action == ACTION_SIGNAL || settings->action == ACTION_WARN))
        text_format(&text, " and a grace of %s", as_grouped(settings->grace).text);
    text_format(&text, ". %s%s", ledger->supply.cause, *ledger->supply.cause ? " " : "");
    describe_outcome(&text, settings, stops);

    ledger_ref none = 0;
    if (atomic_compare_exchange_strong(&ledger->budget_message, &none,
                                       intern_text(ledger, text_string(&text))))
        ledger->budget_message_seen =
            file_id_equal(ledger->first_stderr, file_id_of(console_descriptor()));
    console_say(text_string(&text));
}

void enforce_announce(int index, const struct call *call, uintptr_t caller, flops_t spent) {
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    announce(index, call, caller, spent, false);
    pthread_setcancelstate(cancellation, NULL);
}

void enforce_signals(void) {
    for (int i = 0; i < run.chain.depth; i++) {
        struct ledger *ledger = run.chain.ledgers[i];
        if (ledger->settings.action == ACTION_SIGNAL && ledger->budget_state != BUDGET_OPEN &&
            run.members[i] && !run.members[i]->signalled)
            programs_signal(ledger);
    }
}

_Noreturn void enforce_stop(int index, const struct call *call, uintptr_t caller, flops_t spent) {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    stop_begin(index);
    announce(index, call, caller, spent, true);
    stop_finish(index);
}
