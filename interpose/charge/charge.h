// One call, whatever API it came through, and the steps that every back end ends in: reserve,
// record, call, and refund if the routine rejects its arguments.
#pragma once

#include "formulas/peaks.h"
#include "formulas/routine.h"
#include "interpose/bind/binding.h"
#include "interpose/site/stack.h"
#include "interpose/state/context.h"
#include "ledger/records.h"
#include "session/files.h"

#define RETURN_SLOTS 4

// How a routine says that it has done nothing. BLAS calls its error handler, which is hooked.
enum failure { FAILS_BY_HANDLER, FAILS_BY_STATUS, FAILS_BY_EXCEPTION };

struct call {
    // Filled in by the back end.
    const struct binding *binding; // NULL for work that the program declares
    const char *routine;
    uint64_t name_hash; // only for such work, whose name is no constant
    const char *type;
    const char *shape; // how the sizes read
    int64_t sizes[MAX_SHAPE_SIZES];
    int size_count;
    enum accuracy accuracy;
    enum direction direction;
    enum failure failure;
    const char *device; // a GPU's name. The host then only starts the work, so it is not timed.
    enum precision precision; // on that device
    bool is_operator;         // of a framework, whose dispatcher is its direct caller
    flops_t flops;            // zero for a lower bound, which is charged the calls inside it
    flops_t bulk; // the FLOPs that it looks like, which decide whether to time and unwind it
    const int64_t *quick_key; // by which its wrapper will know the next call like it, or NULL

    // The rest is call.c's.
    const struct thread *thread;
    uintptr_t frame; // where on that thread's stack it was made
    struct row *rows[MAX_RUN_DEPTH];
    const struct site *sites[MAX_RUN_DEPTH];
    struct context context;        // in the outermost run
    uint64_t started;              // zero if it is not timed
    uint64_t traced_at;            // zero if it is not traced
    _Atomic uint64_t flops_inside; // of a lower bound
    bool is_refunded;
    struct stack stack;
};

// Leaves the stack alone, which is most of a call.
static inline void call_init(struct call *call, const struct binding *binding,
                             enum failure failure) {
    call->binding = binding;
    call->shape = "";
    call->size_count = 0;
    call->accuracy = ACCURACY_EXACT;
    call->direction = DIRECTION_NONE;
    call->failure = failure;
    call->device = NULL;
    call->is_operator = false;
    call->flops = 0;
    call->quick_key = NULL;
}

// What a thread is in the middle of. OpenMP workers take it over from the thread they work for.
struct nesting {
    const void *running;    // the outermost call, inside which nothing more is counted
    struct call *enclosing; // a call without a formula, to which counted calls are charged
};

struct thread {
    struct nesting nesting;
    struct quick_entry *quick; // the table that wrappers consult; never NULL
    // Where a wrapper keeps its way back. A call that seemed abandoned may yet return, if the jump
    // was one within a signal handler, so later calls use the next slot.
    uintptr_t *return_slot;
    uintptr_t return_slots[RETURN_SLOTS][2];
    unsigned abandoned_calls;
    uint64_t slow_calls;
    uintptr_t running_frame; // where on the stack `running` was set, unless by a wrapper
    struct account *accounts[MAX_RUN_DEPTH];
    const struct origin *origin;
    struct regions regions;
    bool is_team_member; // of an OpenMP team that took its regions over
};

extern __thread struct thread thread;

// As `running`: the thread is inside a call that is not its own to refund.
extern const char CALL_OF_ANOTHER[];

void nesting_set(struct nesting nesting);

// Nothing is counted until `running` is cleared, or the stack is left above `frame`.
static inline void nesting_guard(const void *frame) {
    thread.running_frame = (uintptr_t)frame;
    atomic_signal_fence(memory_order_seq_cst);
    thread.nesting.running = CALL_OF_ANOTHER;
}

// Charges the call and makes it. Does not return if the budget refuses it.
void call_run(struct call *call, struct call_frame *frame);

// Does the same on the hot path, if the call is like an earlier one from the same Python line.
bool call_repeat_from_python(const struct binding *binding, struct call_frame *frame,
                             const int64_t *key, int count);

// Charges work that the program says it does.
void call_declare(struct call *call, uintptr_t caller);

// For work that is recorded apart: takes its FLOPs from the budget, or gives them back.
void call_reserve(struct call *call, uintptr_t caller);
void call_release(const struct call *call);
void record_without_site(int index, flops_t flops, uint64_t calls);

// The counted call that this thread is making, unless it took the hot path; or NULL.
const struct call *call_running(void);

// Changes whenever this thread makes a counted call.
uint64_t calls_so_far(void);

// Makes a call that is not counted, and inside which nothing is.
void call_run_uncounted(const struct binding *binding, struct call_frame *frame);

// The running call did no work after all.
void call_refund(void);

// The thread is about to jump from one stack pointer to another. The calls that it leaves will
// never return.
void call_note_jump(uintptr_t from, uintptr_t to);

// An exception is being thrown. A call on the hot path has no frame that would notice it pass.
void call_note_throw(void);

// Marks a function whose frame an exception may leave during a call. Needs no libgcc_s.
int call_personality(int version, int actions);
int enclosing_personality(int version, int actions);
#define ABANDON_CALL_ON_UNWIND() ARCH_SET_PERSONALITY(call_personality)
