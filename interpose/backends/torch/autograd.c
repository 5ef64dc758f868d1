#include "interpose/backends/torch/autograd.h"

#include <sys/mman.h>

#include "interpose/bind/brief_lock.h"
#include "interpose/charge/charge.h"

// Both take a std::shared_ptr<GraphTask> first.
#define ENGINE "_ZN5torch8autograd6Engine"
#define START_TASK "23execute_with_graph_taskERKSt10shared_ptrINS0_9GraphTaskEE"
#define RUN_NODE "17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEE"

#define RECENT_TASKS 32

static struct task {
    const void *address;
    const struct thread *starter;
    uint64_t number;
    uint64_t last_use;
    uint32_t strand;
    struct python_stack python;
} tasks[RECENT_TASKS];

static uint64_t events;

// Autograd's threads are few, and live as long as the process.
static __thread struct worker {
    struct origin origin;
    uint64_t task_number;
} *worker;
static __thread const void *own_task;

static const void *task_of(const struct call_frame *frame, bool returns_future) {
    struct argument_cursor cursor = {.frame = frame};
    if (returns_future)
        arch_skip_result(&cursor);
    arch_next_argument(&cursor, 1);
    return *(void **)*arch_next_argument(&cursor, 1);
}

// That of the address, or else the least recently used: checkpointing starts many tasks inside one.
static struct task *slot_for(const void *address) {
    struct task *oldest = tasks;
    for (struct task *task = tasks; task < tasks + RECENT_TASKS; task++) {
        if (task->address == address)
            return task;
        oldest = task->last_use < oldest->last_use ? task : oldest;
    }
    return oldest;
}

static void *on_start_task(struct binding *binding, struct call_frame *frame) {
    struct stack stack;
    KEEP_ERRNO();
    own_task = task_of(frame, true);
    stack_capture(&stack, frame->caller, 0, true);
    HOLD_BRIEF_LOCK();
    struct task *task = slot_for(own_task);
    events++;
    *task = (struct task){.address = own_task,
                          .starter = &thread,
                          .number = events,
                          .last_use = events,
                          .strand = thread.regions.strand};
    if (stack.has_python)
        task->python = stack.python;
    return binding->real;
}

static void work_for(const struct task *task) {
    if (!worker) {
        void *room =
            mmap(NULL, sizeof *worker, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        worker = room == MAP_FAILED ? NULL : room;
    }
    if (worker && worker->task_number != task->number) {
        worker->task_number = task->number;
        worker->origin.python = task->python;
    }
    thread.origin = worker ? &worker->origin : NULL;
    thread.regions.strand = task->strand;
}

static void work_for_nobody(void) {
    thread.origin = NULL;
    thread.regions.strand = 0;
}

static void *on_run_node(struct binding *binding, struct call_frame *frame) {
    const void *address = task_of(frame, false);
    if (address == own_task && !worker)
        return binding->real;
    HOLD_BRIEF_LOCK();
    struct task *task = slot_for(address);
    bool is_known = task->address == address;
    if (is_known)
        task->last_use = ++events;
    if (is_known && (worker || task->starter != &thread))
        work_for(task);
    else if (worker)
        work_for_nobody();
    return binding->real;
}

bool autograd_claim(const char *name, struct hook *hook) {
    if (!python_object || !starts_with(name, ENGINE))
        return false;
    name += strlen(ENGINE);
    *hook = (struct hook){.handle = starts_with(name, START_TASK) ? on_start_task : on_run_node};
    return starts_with(name, START_TASK) || starts_with(name, RUN_NODE);
}
