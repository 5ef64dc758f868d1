#include "interpose/site/python/python.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "base/python/code.h"
#include "interpose/bind/redirect.h"
#include "interpose/state/run.h"
#include "report/model/ownership.h"

#define THREAD_STATE "PyGILState_GetThisThreadState"
#define CODE_SLOTS 4096
#define TAG_BITS ((uintptr_t)7)
#define SMALLEST_ARENA ((size_t)256 << 10)

struct object *_Atomic python_object;

static struct {
    const struct python_layout *_Atomic layout; // set last
    const void *(*_Atomic thread_state)(void);
    int (*_Atomic is_finalizing)(void);
    const void *_Atomic code_type;
    void (*_Atomic deallocate_code)(void *code);
    bool keeps_frames;
} python;

// Code objects die and their addresses are reused. A stack's hash includes the deaths at each
// address, so what was learnt of the old one is never taken for the new.
static struct code_slot {
    _Atomic uintptr_t known; // a code object, plus one if it is the user's
    _Atomic uint64_t deaths;
    _Atomic uint64_t last_line; // under a hash of its place
} code_slots[CODE_SLOTS];

static _Atomic uint64_t all_deaths;

static struct code_slot *slot_of(const void *code) {
    return &code_slots[((uintptr_t)code * HASH_MULTIPLIER >> 32) % CODE_SLOTS];
}

static void deallocate_code(void *code) {
    struct code_slot *slot = slot_of(code);
    slot->known = 0;
    slot->deaths++;
    all_deaths++;
    python.deallocate_code(code);
}

// At its end the interpreter unmaps the frames of daemon threads, which may be reading them here.
static int unmap_unless_frames(void *address, size_t size) {
    return size < SMALLEST_ARENA && python.is_finalizing() ? 0 : munmap(address, size);
}

static void *finalizing_test_of(const struct object *object) {
    return object_function(object, "Py_IsFinalizing")
               ?: object_function(object, "_Py_IsFinalizing");
}

void python_keep_frames_mapped(void) {
    const struct object *object = python_object;
    if (!object || python.keeps_frames)
        return;
    python.keeps_frames = true;
    python.is_finalizing = finalizing_test_of(object);
    if (python.is_finalizing != NULL)
        redirect_import(object, "munmap", unmap_unless_frames);
}

void python_notice(struct object *object, const char *name) {
    if (name[0] == 'P' && !python_object && strcmp(name, THREAD_STATE) == 0) {
        python_object = object;
        has_interpreter = true;
    }
}

void python_note_unloaded(const struct object *object) {
    if (object == python_object) {
        python_object = NULL;
        memset(&python, 0, sizeof python);
    }
}

static void give_up(const char *version) {
    run_warn(
        "unknown_python",
        "This Python (%.*s) is not one whose frames flopspy can read, so sites are shown in "
        "native code. The total is not affected. Use CPython 3.%d to 3.%d, or upgrade flopspy.",
        (int)strcspn(version, " "), version, python_layouts[0].minor,
        python_layouts[sizeof python_layouts / sizeof *python_layouts - 1].minor);
    python_object = NULL;
}

// Put off until the first counted call. Threads that do it at once find the same.
static void prepare(void) {
    struct object *object = python_object;
    if (!object || python.layout)
        return;
    const char *(*get_version)(void) = object_function(object, "Py_GetVersion");
    const char *version = get_version ? get_version() : "unknown";
    long minor = starts_with(version, "3.") ? strtol(version + 2, NULL, 10) : 0;
    bool free_threaded = object_function(object, "_Py_DecRefShared");
    python.thread_state = object_function(object, THREAD_STATE);
    python.is_finalizing = finalizing_test_of(object);
    // Until 3.13, a build that traces references has a longer header on every object.
    bool is_usable = python.thread_state && python.is_finalizing &&
                     !object_function(object, "PyModule_Create2TraceRefs");
    const struct python_layout *layout = is_usable ? python_layout_of(minor, free_threaded) : NULL;
    if (layout)
        python.layout = layout;
    else
        give_up(version);
}

static void watch_code_objects(void *type) {
    char *fields = (char *)type + python.layout->object_size;
    if (strcmp(FIELD(char *, fields, TYPE_NAME), "code") != 0)
        return;
    void (**slot)(void *) = (void (**)(void *))(fields + TYPE_DEALLOCATE);
    void (*original)(void *) = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    // Another thread may have got here first.
    if (original != deallocate_code) {
        python.deallocate_code = original;
        __atomic_store_n(slot, deallocate_code, __ATOMIC_RELEASE);
    }
    python.code_type = type;
}

static bool is_outermost(const struct python_layout *layout, const void *frame) {
    while ((frame = FIELD(void *, frame, layout->frame_previous)))
        if (!layout->frame_owner || FIELD(uint8_t, frame, layout->frame_owner) < FIRST_HIDDEN_OWNER)
            return false;
    return true;
}

static bool command_has(const char *keyword, const char *name) {
    char words[sizeof "class " + sizeof((struct script_place *)0)->function];
    size_t length = (size_t)(stpcpy(stpcpy(words, keyword), name) - words);
    return memmem(run.command, run.command_size, words, length);
}

// Python gives one file name to the code of `python -c` and to all that exec() is given.
static bool is_of_command(const struct python_layout *layout, const void *frame, const void *code) {
    char name[sizeof((struct script_place *)0)->function];
    python_string(layout, FIELD(void *, code, layout->code_name), name, sizeof name);
    if (strcmp(name, "<module>") == 0)
        return is_outermost(layout, frame);
    bool is_cut_short = run.command_size + 1 >= sizeof run.command;
    if (*name == '<')
        return is_cut_short || command_has(strcmp(name, "<lambda>") == 0 ? "lambda" : "for ", "");
    return is_cut_short || command_has("def ", name) || command_has("class ", name);
}

// Zero if it is no code object.
__attribute__((noinline)) static uintptr_t classify(const void *frame, const void *code) {
    void *type = FIELD(void *, code, python.layout->object_size - sizeof(void *));
    if (!python.code_type)
        watch_code_objects(type);
    if (type != python.code_type)
        return 0;
    char file[sizeof((struct script_place *)0)->file];
    python_string(python.layout, FIELD(void *, code, python.layout->code_file), file, sizeof file);
    bool is_users = strcmp(file, COMMAND_FILE) == 0 ? is_of_command(python.layout, frame, code)
                                                    : python_file_is_users(file);
    uintptr_t known = (uintptr_t)code + is_users;
    slot_of(code)->known = known;
    return known;
}

// The interpreter frees a thread's state only once it is finalizing.
static inline const void *innermost_frame(const struct python_layout *layout) {
    const void *state = python.thread_state();
    if (!state || python.is_finalizing())
        return NULL;
    const void *frame = FIELD(void *, state, layout->thread_frame);
    if (!frame || python.is_finalizing())
        return NULL;
    return layout->through_cframe < 0 ? frame : FIELD(void *, frame, layout->through_cframe);
}

// Returns the hash, and fills in either the stack or the memo.
__attribute__((always_inline)) static inline uint64_t walk(const struct python_layout *layout,
                                                           const void *frame,
                                                           struct python_stack *stack,
                                                           struct python_memo *memo, bool whole) {
    const size_t owner_at = layout->frame_owner;
    const size_t code_at = layout->frame_code;
    const size_t position_at = layout->frame_position;
    const size_t previous_at = layout->frame_previous;
    const uintptr_t position_mask = python_position_mask(layout);
    const size_t room = sizeof memo->frames / sizeof *memo->frames;
    size_t visited = 0;
    int depth = 0;
    uint64_t hash = 0;
    bool found_user = false;
    for (; frame; frame = FIELD(void *, frame, previous_at)) {
        uintptr_t code = FIELD(uintptr_t, frame, code_at) & ~TAG_BITS;
        uintptr_t position = FIELD(uintptr_t, frame, position_at) & position_mask;
        if (memo && visited++ < room)
            memo->frames[visited - 1] =
                (struct remembered_frame){frame, {FIELD(void *, frame, code_at), position}};
        if (owner_at && FIELD(uint8_t, frame, owner_at) >= FIRST_HIDDEN_OWNER)
            continue;
        struct code_slot *slot = slot_of((void *)code);
        uintptr_t known = atomic_load_explicit(&slot->known, memory_order_relaxed);
        if (!code || ((known ^ code) > 1 && !(known = classify(frame, (void *)code))))
            continue;
        found_user |= known & 1;
        // However deep the libraries go, the last place is kept for the user's line.
        if (depth == MAX_SCRIPT_DEPTH - 1 && !found_user)
            continue;
        if (stack)
            stack->frames[depth] = (struct python_frame){(void *)code, position};
        uint64_t deaths = atomic_load_explicit(&slot->deaths, memory_order_relaxed);
        hash = hash_word((hash + code) * HASH_MULTIPLIER, position + deaths * HASH_MULTIPLIER);
        if (++depth == MAX_SCRIPT_DEPTH || (found_user && !whole))
            break;
    }
    if (stack) {
        stack->depth = depth;
        stack->has_user = found_user;
    } else {
        memo->count = found_user && visited <= room ? visited : 0;
    }
    return hash;
}

bool python_capture(struct python_stack *stack, bool whole) {
    if (!python.layout)
        prepare();
    const struct python_layout *layout = python.layout;
    stack->depth = 0;
    stack->has_user = false;
    stack->hash = layout ? walk(layout, innermost_frame(layout), stack, NULL, whole) : 0;
    return stack->depth;
}

__attribute__((noinline)) static uint64_t
hash_afresh(const struct python_layout *layout, const void *innermost, struct python_memo *memo) {
    memo->deaths = all_deaths;
    return memo->hash = walk(layout, innermost, NULL, memo, false);
}

static inline bool memo_holds(const struct python_layout *layout, const void *frame,
                              const struct python_memo *memo) {
    const size_t code_at = layout->frame_code;
    const size_t position_at = layout->frame_position;
    const size_t previous_at = layout->frame_previous;
    const uintptr_t position_mask = python_position_mask(layout);
    const struct remembered_frame *end = memo->frames + memo->count;
    for (const struct remembered_frame *known = memo->frames; known != end; known++) {
        const void *same = known->address;
        // By the remembered address, the processor fetches all the frames at once. The compiler
        // must not learn that the two are equal, or it makes each fetch wait for the last.
        uintptr_t difference = (uintptr_t)frame ^ (uintptr_t)same;
        __asm__("" : "+r"(difference));
        if (difference || FIELD(void *, same, code_at) != known->frame.code ||
            (FIELD(uintptr_t, same, position_at) & position_mask) != known->frame.position)
            return false;
        frame = FIELD(void *, same, previous_at);
    }
    return memo->count && memo->deaths == all_deaths;
}

uint64_t python_stack_hash(struct python_memo *memo) {
    const struct python_layout *layout = python.layout;
    if (!layout)
        return 0;
    const void *frame = innermost_frame(layout);
    return memo_holds(layout, frame, memo) ? memo->hash : hash_afresh(layout, frame, memo);
}

// Stacks share their outer frames, and a long function's table is slow to read.
static uint32_t line_of(const struct python_layout *layout, struct python_frame frame) {
    struct code_slot *slot = slot_of(frame.code);
    uint64_t hash =
        hash_word(hash_word(hash_word(0, (uintptr_t)frame.code), slot->deaths), frame.position);
    uint64_t tag = hash << 32 | (uint64_t)1 << 32;
    uint64_t last = slot->last_line;
    if ((last ^ tag) >> 32)
        slot->last_line = last = tag | python_line(layout, frame.code, frame.position);
    return (uint32_t)last;
}

void python_describe(struct python_frame frame, struct script_place *place) {
    const struct python_layout *layout = python.layout;
    python_string(layout, FIELD(void *, frame.code, layout->code_file), place->file,
                  sizeof place->file);
    python_string(layout, FIELD(void *, frame.code, layout->code_name), place->function,
                  sizeof place->function);
    place->line = line_of(layout, frame);
    if (slot_of(frame.code)->known == (uintptr_t)frame.code &&
        strcmp(place->file, COMMAND_FILE) == 0)
        memcpy(place->file, GENERATED_FILE, sizeof GENERATED_FILE);
}

bool python_is_in(const char *function, const char *file) {
    struct python_stack stack;
    struct script_place place;
    if (!python_object || !python_capture(&stack, false))
        return false;
    python_describe(stack.frames[0], &place);
    size_t length = strlen(place.file);
    return strcmp(place.function, function) == 0 && length >= strlen(file) &&
           strcmp(place.file + length - strlen(file), file) == 0;
}
