// The threads that work for one counted call may reach exported routines themselves. So a parallel
// region that opens inside a call runs with every member inside that call. One that the user opens
// is left alone, and each call in it counts, at the Python line that opened it if there is one.
#include "interpose/charge/regions.h"
#include "interpose/process/hooks/hooks.h"

struct region {
    void *reductions; // GOMP_parallel_reductions() reads this from the start of the data
    struct nesting nesting;
    void *body;
    const struct call_frame *opening;
    struct regions named; // the program's own, as opposed to OpenMP's
    bool has_named;
    const struct origin *origin;
    struct origin own_origin;
};

// Returns false if the members have nothing to take over.
static bool open_region(struct region *region, void *body, const struct call_frame *opening) {
    struct nesting nesting = thread.nesting;
    region->reductions = NULL;
    region->nesting = (struct nesting){nesting.running ? CALL_OF_ANOTHER : NULL, nesting.enclosing};
    region->body = body;
    region->opening = opening;
    region->origin = thread.origin;
    region->has_named = run.has_regions;
    if (region->has_named)
        region->named = regions_for_team();
    if (nesting.running || nesting.enclosing || region->origin)
        return true;
    struct origin *origin = &region->own_origin;
    origin->in_backward = framework_direction(0) == DIRECTION_BACKWARD;
    origin->python.depth = 0;
    if ((python_object && run.has_math && python_capture(&origin->python, !run.stacks_from)) ||
        origin->in_backward)
        region->origin = origin;
    return region->origin || region->has_named;
}

// An audit knows by this name on the stack that the thread works for a counted call.
__attribute__((noinline)) static void call_run_for_team(void *body, struct call_frame *arguments,
                                                        size_t words) {
    arch_call(body, arguments, words);
    __asm__ volatile(""); // keeps the frame
}

static void run_body(const struct region *region, struct call_frame *arguments, size_t words) {
    struct nesting before = thread.nesting;
    const struct origin *origin = thread.origin;
    struct regions named = thread.regions;
    bool was_team_member = thread.is_team_member;
    uintptr_t running_frame = thread.running_frame;
    thread.running_frame = (uintptr_t)__builtin_frame_address(0);
    if (region->has_named) {
        thread.regions = region->named;
        thread.is_team_member = true;
    }
    thread.origin = region->origin;
    nesting_set(region->nesting);
    if (region->nesting.running || region->nesting.enclosing)
        call_run_for_team(region->body, arguments, words);
    else
        arch_call(region->body, arguments, words);
    if (region->has_named) {
        thread.regions = named;
        thread.is_team_member = was_team_member;
    }
    thread.origin = origin;
    thread.running_frame = running_frame;
    nesting_set(before);
}

static void gomp_member(const struct region *region) {
    run_body(region, &(struct call_frame){.registers = {frame_word(region->opening, 1)}}, 1);
}

// GOMP_parallel(body, data, ...) and its kin.
static void *on_gomp_parallel(struct binding *binding, struct call_frame *frame) {
    struct region region;
    if (!open_region(&region, frame_pointer(frame, 0), frame))
        return binding->real;
    if (entry_point_of(binding)->data)
        region.reductions = *(void **)frame_pointer(frame, 1);
    struct call_frame changed = *frame;
    changed.registers[0] = (uintptr_t)gomp_member;
    changed.registers[1] = (uintptr_t)&region;
    arch_call(binding->real, &changed, binding->hook.words);
    frame->result[0] = changed.result[0];
    return NULL;
}

// The body takes two thread numbers, and then what followed it in the opening call.
static void kmp_member(void *global_number, void *local_number, const struct region *region) {
    size_t words = 2 + (size_t)(int)frame_word(region->opening, 1);
    uintptr_t all[words + REGISTER_WORDS];
    all[0] = (uintptr_t)global_number;
    all[1] = (uintptr_t)local_number;
    for (size_t i = 2; i < words; i++)
        all[i] = frame_word(region->opening, i + 1);
    struct call_frame arguments = {.stack = all + REGISTER_WORDS};
    memcpy(arguments.registers, all,
           (words < REGISTER_WORDS ? words : REGISTER_WORDS) * sizeof *all);
    run_body(region, &arguments, words);
}

// __kmpc_fork_call(location, count, body, ...)
static void *on_kmpc_fork_call(struct binding *binding, struct call_frame *frame) {
    struct region region;
    if (!open_region(&region, frame_pointer(frame, 2), frame))
        return binding->real;
    ((void (*)(void *, int, void *, ...))binding->real)(frame_pointer(frame, 0), 1, kmp_member,
                                                        &region);
    return NULL;
}

const struct entry_point openmp_hooks[] = {
    {"GOMP_parallel", 4, .handle = on_gomp_parallel},
    {"GOMP_parallel_reductions", 4, .handle = on_gomp_parallel, .data = "has reductions"},
    {"GOMP_parallel_sections", 5, .handle = on_gomp_parallel},
    {"GOMP_parallel_loop_static", 8, .handle = on_gomp_parallel},
    {"GOMP_parallel_loop_dynamic", 8, .handle = on_gomp_parallel},
    {"GOMP_parallel_loop_guided", 8, .handle = on_gomp_parallel},
    {"GOMP_parallel_loop_runtime", 7, .handle = on_gomp_parallel},
    {"GOMP_parallel_loop_nonmonotonic_dynamic", 8, .handle = on_gomp_parallel},
    {"GOMP_parallel_loop_nonmonotonic_guided", 8, .handle = on_gomp_parallel},
    {"GOMP_parallel_loop_nonmonotonic_runtime", 7, .handle = on_gomp_parallel},
    {"GOMP_parallel_loop_maybe_nonmonotonic_runtime", 7, .handle = on_gomp_parallel},
    {"__kmpc_fork_call", 3, .handle = on_kmpc_fork_call},
    {0},
};
