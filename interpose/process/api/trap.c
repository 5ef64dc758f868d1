#include "interpose/process/api/trap.h"

#include "interpose/charge/measure.h"
#include "interpose/site/python/python.h"
#include "interpose/state/run.h"

// If the GIL is not to be had by then, the exception comes at a later line.
#define LONGEST_WAIT SECOND
#define BETWEEN_LOOKS (MILLISECOND / 20)
// Workers may sound the alarm a million times a second.
#define BETWEEN_ALARMS MILLISECOND

#define MAX_TRACED_THREADS 1024
#define OPCODE_EVENT 7

static struct trap_hooks hooks;

static struct {
    _Atomic pid_t pid; // of the process that has one
    _Atomic bool is_ready;
    _Atomic bool is_stuck;         // it kept a caller waiting, and has not had the GIL since
    python_thread *_Atomic caller; // which waits to have its call marked
} listener;

// One native call may hold any number of counted ones. This is the stack of the one last marked.
static __thread uint64_t marked_stack;

// Before Python 3.12 a thread has one trace function, which a debugger may be using. Ours stands in
// front of that, and leaves its data, which sys.gettrace() returns.

struct tracing {
    python_tracer *tracer;
    python_value *profiler_data;
    python_value *data;
};

static struct traced {
    python_thread *thread;
    python_tracer *debugger;
} traced[MAX_TRACED_THREADS];

static const struct tracing *tracing_of(const python_thread *state) {
    size_t offset = starts_with(cpython.version(), "3.11") ? 72 : 64;
    return (const struct tracing *)((const char *)state + offset);
}

static struct traced *find_traced(const python_thread *state) {
    for (struct traced *each = traced; each < traced + MAX_TRACED_THREADS; each++)
        if (each->thread == state)
            return each;
    return NULL;
}

static void set_tracer(python_thread *state, python_tracer *tracer) {
    python_value *data = tracing_of(state)->data;
    cpython.keep(data);
    cpython.set_tracer(state, tracer, data);
    cpython.drop(data);
}

static int trace(python_value *data, python_value *frame, int event, python_value *detail) {
    const struct traced *own = find_traced(cpython.running_thread());
    if (own && own->debugger && event != OPCODE_EVENT && own->debugger(data, frame, event, detail))
        return -1;
    python_value *result = cpython.call(hooks.trace, "Oi", frame, event);
    cpython.drop(result);
    return result ? 0 : -1;
}

static void start_tracing(python_thread *state) {
    // A thread may have ended with its block open.
    python_thread *living = cpython.first_thread(cpython.interpreter());
    while (living && living != state)
        living = cpython.next_thread(living);
    struct traced *entry = living ? find_traced(state) ?: find_traced(NULL) : NULL;
    if (entry && tracing_of(state)->tracer != trace) {
        *entry = (struct traced){state, tracing_of(state)->tracer};
        set_tracer(state, trace);
    }
}

void trap_stop_tracing(void) {
    python_thread *state = cpython.running_thread();
    struct traced *own = find_traced(state);
    if (own && tracing_of(state)->tracer == trace)
        set_tracer(state, own->debugger);
    if (own)
        own->thread = NULL;
}

// With the GIL. If this fails, the exception still comes at the block's end.
static void set_trap(python_thread *opener, bool is_in_call) {
    python_value *kind, *error, *traceback;
    cpython.fetch_error(&kind, &error, &traceback);
    bool has_monitoring = hooks.watch_lines != cpython.none;
    python_value *frame = is_in_call ? cpython.frame_of(opener) : NULL;
    if (frame) {
        cpython.drop(cpython.call(hooks.mark, "ON", frame, cpython.get(frame, "f_lasti")));
        cpython.drop(has_monitoring ? cpython.call(hooks.watch_code, "Ni",
                                                   cpython.get(frame, "f_code"), hooks.code_events)
                                    : cpython.call_method(frame, "__setattr__", "sO",
                                                          "f_trace_opcodes", cpython.true_value));
        cpython.drop(frame);
    }
    if (has_monitoring)
        cpython.drop(cpython.call(hooks.watch_lines, NULL));
    else
        start_tracing(opener);
    cpython.restore_error(kind, error, traceback);
}

void trap_set(void) {
    set_trap(cpython.own_thread(), false);
}

static void answer_alarm(void) {
    python_thread *caller = listener.caller;
    if (caller)
        set_trap(caller, true);
    const struct lineage *lineage = &run_own_member()->lineage;
    FOR_EACH_SCOPE_OVER(scope, run_chain_innermost(&run.chain), lineage) {
        if (scope->coverage.serial == lineage->serial && scope->terms.opener &&
            scope_is_exceeded(scope))
            set_trap(scope->terms.opener, false);
    }
    if (caller)
        atomic_compare_exchange_strong(&listener.caller, &caller, NULL);
    listener.is_stuck = false;
}

// Python ends it as it ends a daemon thread.
static void listen_for_alarms(void *unused) {
    (void)unused;
    struct member *member = run_own_member();
    cpython.adopt_thread();
    listener.is_ready = true;
    for (uint32_t heard = member->alarms;;) {
        answer_alarm();
        python_thread *own = cpython.release_gil();
        sleep_for(BETWEEN_ALARMS);
        heard = scopes_await_alarm(member, heard);
        cpython.take_gil(own);
    }
}

static bool ask_listener(python_thread *caller) {
    bool has_asked = false;
    for (uint64_t start = clock_now(); !listener.is_stuck; sleep_for(BETWEEN_LOOKS)) {
        python_thread *nobody = NULL;
        if (has_asked && listener.caller != caller)
            return true;
        if (!has_asked && atomic_compare_exchange_strong(&listener.caller, &nobody, caller)) {
            has_asked = true;
            scopes_sound_alarm(run_own_member());
        }
        if (clock_now() - start > LONGEST_WAIT)
            listener.is_stuck = true;
    }
    atomic_compare_exchange_strong(&listener.caller, &caller, NULL);
    return false;
}

static bool mark_own_call(void *opener) {
    if (cpython.is_finalizing() || opener != cpython.own_thread())
        return false;
    struct python_stack stack;
    uint64_t hash = python_capture(&stack, false) ? stack.hash | 1 : 1;
    if (hash == marked_stack)
        return true;
    if (cpython.running_thread() == opener)
        set_trap(opener, true);
    else if (!ask_listener(opener))
        return false;
    marked_stack = hash;
    return true;
}

void trap_forget_call(void) {
    marked_stack = 0;
}

static bool start_listener(void) {
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    bool has_started = cpython.start_thread(listen_for_alarms, NULL) != (unsigned long)-1;
    sigprocmask(SIG_SETMASK, &before, NULL);
    // It must have its state before Python can begin to shut down.
    python_thread *own = cpython.release_gil();
    while (has_started && !listener.is_ready)
        sleep_for(BETWEEN_LOOKS);
    cpython.take_gil(own);
    return has_started;
}

bool trap_prepare(struct trap_hooks given) {
    if (atomic_exchange(&listener.pid, run.pid) == run.pid)
        return true;
    // They are kept for good.
    hooks = given;
    cpython.keep(hooks.mark);
    cpython.keep(hooks.trace);
    cpython.keep(hooks.watch_lines);
    cpython.keep(hooks.watch_code);
    // A fork inherits these, but no listener.
    listener.is_ready = listener.is_stuck = false;
    listener.caller = NULL;
    marked_stack = 0;
    measure_set_opener_hook(mark_own_call);
    if (start_listener())
        return true;
    listener.pid = 0;
    return false;
}
