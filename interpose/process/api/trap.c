#include "interpose/process/api/trap.h"

#include "base/python/layout.h"
#include "interpose/bind/fork_gate.h"
#include "interpose/bind/redirect.h"
#include "interpose/charge/measure.h"
#include "interpose/site/python/python.h"
#include "interpose/state/run.h"

// Workers may sound the alarm a million times a second.
#define BETWEEN_ALARMS MILLISECOND

#define MAX_TRACED_THREADS 1024
#define OPCODE_EVENT 7

static struct trap_hooks hooks;

// Before Python 3.12 a thread has one trace function, which a debugger may be using. Ours stands in
// front of that, and leaves its data, which sys.gettrace() returns.

static struct traced {
    const python_thread *thread;
    python_tracer *debugger;
} traced[MAX_TRACED_THREADS];

static struct traced *find_traced(const python_thread *state) {
    for (struct traced *each = traced; each < traced + MAX_TRACED_THREADS; each++)
        if (each->thread == state)
            return each;
    return NULL;
}

static int trace(python_value *data, python_value *frame, int event, python_value *detail) {
    const struct traced *own = find_traced(cpython.running_thread());
    if (own && own->debugger && event != OPCODE_EVENT && own->debugger(data, frame, event, detail))
        return -1;
    python_value *result = cpython.call(hooks.trace, "Oi", frame, event);
    cpython.drop(result);
    return result ? 0 : -1;
}

static void set_trace_function(python_thread *state, bool is_on) {
    python_tracer *tracer = FIELD(python_tracer *, state, THREAD_TRACER(hooks.minor));
    python_value *data = FIELD(python_value *, state, THREAD_TRACER_DATA(hooks.minor));
    struct traced *entry = find_traced(state) ?: find_traced(NULL);
    if (entry)
        entry->thread = is_on ? state : NULL;
    if (!entry || is_on == (tracer == trace))
        return;
    if (is_on)
        entry->debugger = tracer;
    cpython.keep(data);
    cpython.set_tracer(state, is_on ? trace : entry->debugger, data);
    cpython.drop(data);
}

// A thread may have ended with its block open.
static bool is_alive(const python_thread *state) {
    python_thread *each = cpython.first_thread(cpython.interpreter());
    while (each && each != state)
        each = cpython.next_thread(each);
    return each;
}

static void set_tracing(python_thread *state, bool is_on) {
    if (hooks.minor >= 12) {
        cpython.drop(cpython.call(hooks.set_events, "i", is_on ? hooks.events : 0));
    } else if (is_alive(state)) {
        // No new line may follow, after a call or in `while True: pass`.
        python_value *frame = is_on ? cpython.frame_of(state) : NULL;
        if (frame)
            cpython.set(frame, "f_trace_opcodes", cpython.true_value);
        cpython.drop(frame);
        set_trace_function(state, is_on);
    }
}

void trap_set_tracing(bool is_on) {
    set_tracing(cpython.running_thread(), is_on);
}

// The calls of Python's threads. _interrupt.py decides which of them to stop.

// A call that was made without the GIL, until the thread has that again.
static __thread struct {
    bool exists;
    struct python_frame place;
} unmarked;

// With the GIL. If this fails, the exception still comes at the block's end.
static void mark_call(void) {
    python_value *kind, *error, *traceback;
    cpython.fetch_error(&kind, &error, &traceback);
    python_value *frame = cpython.frame_of(cpython.running_thread());
    // One native call may hold any number of counted ones.
    if (frame && !cpython.contains(hooks.calls, frame)) {
        cpython.drop(cpython.call_method(hooks.calls, "__setitem__", "ON", frame,
                                         cpython.get(frame, "f_lasti")));
        // This brings back the events that sys.monitoring has disabled one by one.
        trap_set_tracing(false);
    }
    trap_set_tracing(true);
    cpython.drop(frame);
    cpython.restore_error(kind, error, traceback);
}

// How many frames lie within the one that made the unmarked call. Negative if that has moved on.
static int depth_of_call(void) {
    struct python_stack stack;
    if (!python_capture(&stack, true))
        return 0;
    for (int i = 0; i < stack.depth; i++)
        if (memcmp(&stack.frames[i], &unmarked.place, sizeof unmarked.place) == 0)
            return i;
    return -1;
}

bool trap_is_in_call(void) {
    return unmarked.exists && depth_of_call() > 0;
}

// Stands in for PyEval_RestoreThread().
static void take_gil_and_mark(python_thread *state) {
    cpython.take_gil(state);
    KEEP_ERRNO();
    int depth = depth_of_call();
    unmarked.exists = depth > 0;
    if (depth == 0)
        mark_call();
}

// False sounds the alarm. A call without the GIL needs that too, in case it takes the GIL back
// unseen, as a module does that is linked into Python itself.
static bool note_call(void *opener) {
    python_thread *own = cpython.is_finalizing() ? NULL : cpython.own_thread();
    // A member of a team works for another thread, whatever Python it has run before.
    if (!own || (own != opener && thread.origin))
        return false;
    if (cpython.running_thread() == own) {
        mark_call();
        return own == opener;
    }
    struct python_stack stack;
    if (python_capture(&stack, false))
        unmarked.place = stack.frames[0];
    unmarked.exists = true;
    return false;
}

static void *on_taking_gil(struct binding *binding, struct call_frame *frame) {
    (void)frame;
    return unmarked.exists ? (void *)take_gil_and_mark : binding->real;
}

static bool claim_taking_gil(struct object *object, const char *name, struct hook *hook) {
    (void)object;
    *hook = (struct hook){.handle = on_taking_gil, .words = 1};
    return strcmp(name, "PyEval_RestoreThread") == 0;
}

// For each loaded object. The first turn also sees to those that are loaded later.
static int redirect_taking_gil(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size, (void)unused;
    static struct span redirected = {.lowest = UINTPTR_MAX};
    struct object *object = bind_object_at((uintptr_t)cpython.take_gil);
    if (object && !redirected.highest)
        redirect_exports(object, claim_taking_gil, &redirected);
    if ((object = bind_object_at((uintptr_t)info->dlpi_phdr)))
        redirect_slots(object, redirected);
    return 0;
}

// Telling the opener of the calls of other threads and of workers.

// Python ends it as it ends a daemon thread.
static void listen_for_alarms(void *is_ready) {
    struct member *member = run_own_member();
    cpython.adopt_thread();
    *(_Atomic bool *)is_ready = true;
    for (uint32_t heard = member->alarms;;) {
        FOR_EACH_SCOPE_OVER(scope, run_own_ledger(), &member->lineage) {
            bool is_own = scope->coverage.serial == member->lineage.serial;
            if (is_own && scope->terms.opener && scope_is_exceeded(scope))
                set_tracing(scope->terms.opener, true);
        }
        python_thread *own = cpython.release_gil();
        sleep_for(BETWEEN_ALARMS);
        while (member->alarms == heard)
            bell_listen(&member->alarms, heard, UINT64_MAX);
        heard = member->alarms;
        cpython.take_gil(own);
    }
}

static bool start_listener(void) {
    static _Atomic bool is_ready;
    is_ready = false;
    sigset_t before = block_signals();
    bool has_started = cpython.start_thread(listen_for_alarms, &is_ready) != (unsigned long)-1;
    sigprocmask(SIG_SETMASK, &before, NULL);
    // It must have its state before Python can begin to shut down.
    while (has_started && !is_ready)
        sleep_for(MILLISECOND / 20);
    return has_started;
}

bool trap_prepare(struct trap_hooks given) {
    static _Atomic pid_t prepared;
    cpython.keep(given.calls);
    cpython.keep(given.trace);
    cpython.keep(given.set_events);
    hooks = given;
    pid_t earlier = atomic_exchange(&prepared, run.pid);
    if (earlier == run.pid)
        return true;
    measure_set_opener_hook(note_call);
    python_thread *own = cpython.release_gil();
    // A fork inherits all but the listener.
    if (!earlier) {
        fork_gate_enter();
        dl_iterate_phdr(redirect_taking_gil, NULL);
        fork_gate_leave();
    }
    bool has_listener = start_listener();
    prepared = has_listener ? run.pid : 0;
    cpython.take_gil(own);
    return has_listener;
}
