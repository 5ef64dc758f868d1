// Walks the calling thread's stack with no lock, no allocation and no call to the loader. Every
// unwinder library takes the loader's lock to find a function's tables, and a counted call must
// not: the program may hold it in another thread, or have lost it in a fork.
#include "interpose/site/unwind.h"

#include "base/hash.h"
#include "interpose/bind/bind.h"
#include "interpose/site/frame_rule.h"

#define KNOWN_RULES 2048
#define KNOWN_PAGES 512
#define PAGE_BITS 12
#define RULE_WORDS 3

// How many frames of this library may lie above the caller's.
#define OWN_FRAMES 16

// The bits above these may hold a signature of the return address.
#define ADDRESS_BITS 48

struct cursor {
    uintptr_t address; // within the instruction that the function is at
    uintptr_t anchors[ANCHOR_BASE_POINTER + 1];
    uintptr_t readable_page;
};

union packed_rule {
    struct frame_rule rule;
    uint64_t words[RULE_WORDS];
};

// Threads write entries at any time. One that is read half-written fails its check.
static struct known_rule {
    uint64_t check;
    uint64_t words[RULE_WORDS];
} known_rules[KNOWN_RULES];

static _Atomic uint64_t generation;
static uintptr_t readable_pages[KNOWN_PAGES];

_Static_assert(sizeof(struct frame_rule) <= sizeof known_rules->words, "a rule fits its entry");

void unwind_forget(void) {
    generation++;
}

static uint64_t check_of(uint64_t key, const union packed_rule *packed) {
    return key ^
           hash_word(hash_word(hash_word(0, packed->words[0]), packed->words[1]), packed->words[2]);
}

__attribute__((noinline)) static void learn_rule(struct known_rule *known, uint64_t key,
                                                 uintptr_t address, union packed_rule *packed) {
    const struct object *object = bind_object_at(address);
    *packed = (union packed_rule){0};
    if (object)
        packed->rule = frame_rule_at(object, address);
    for (int i = 0; i < RULE_WORDS; i++)
        POKE(known->words[i], packed->words[i]);
    POKE(known->check, check_of(key, packed));
}

static inline void find_rule(uintptr_t address, union packed_rule *packed) {
    uint64_t key = address ^ generation << ADDRESS_BITS;
    struct known_rule *known = &known_rules[(address * HASH_MULTIPLIER >> 32) % KNOWN_RULES];
    for (int i = 0; i < RULE_WORDS; i++)
        packed->words[i] = PEEK(known->words[i]);
    if (PEEK(known->check) != check_of(key, packed))
        learn_rule(known, key, address, packed);
}

// Zero if it cannot be read: hand-written code may have tables that lead anywhere.
__attribute__((no_sanitize("address", "thread"))) static inline uintptr_t
load(struct cursor *cursor, uintptr_t address) {
    uintptr_t page = address >> PAGE_BITS;
    if (!page || address % sizeof address)
        return 0;
    if (page != cursor->readable_page && PEEK(readable_pages[page % KNOWN_PAGES]) != page) {
        if (!memory_is_readable((void *)address))
            return 0;
        POKE(readable_pages[page % KNOWN_PAGES], page);
    }
    cursor->readable_page = page;
    return *(const uintptr_t *)address;
}

// An anchor that is not known is zero, and so is what depends on it.
static inline uintptr_t place_of(const struct cursor *cursor, const struct frame_rule *rule,
                                 enum frame_value value) {
    uintptr_t anchor = cursor->anchors[rule->anchors[value]];
    return anchor ? anchor + (uintptr_t)rule->offsets[value] : 0;
}

static inline uintptr_t restored(struct cursor *cursor, const struct frame_rule *rule,
                                 enum frame_value value, enum frame_anchor own) {
    return rule->anchors[value] == ANCHOR_UNCHANGED ? cursor->anchors[own]
                                                    : load(cursor, place_of(cursor, rule, value));
}

// Moves to the caller. False at the end of the stack, or of what the tables tell.
__attribute__((always_inline)) static inline bool step(struct cursor *cursor) {
    union packed_rule packed;
    const struct frame_rule *rule = &packed.rule;
    find_rule(cursor->address, &packed);
    uintptr_t cfa = place_of(cursor, rule, VALUE_CFA);
    cfa = rule->cfa_is_stored ? load(cursor, cfa) : cfa;
    // Only a signal handler's stack may lie above its caller's.
    if (!cfa || (cfa <= cursor->anchors[ANCHOR_STACK_POINTER] && !rule->is_signal_frame))
        return false;
    cursor->anchors[ANCHOR_CFA] = cfa;
    uintptr_t next = load(cursor, place_of(cursor, rule, VALUE_RETURN_ADDRESS)) &
                     (((uintptr_t)1 << ADDRESS_BITS) - 1);
    uintptr_t frame = restored(cursor, rule, VALUE_FRAME_POINTER, ANCHOR_FRAME_POINTER);
    cursor->anchors[ANCHOR_BASE_POINTER] =
        restored(cursor, rule, VALUE_BASE_POINTER, ANCHOR_BASE_POINTER);
    cursor->anchors[ANCHOR_FRAME_POINTER] = frame;
    cursor->anchors[ANCHOR_STACK_POINTER] = cfa;
    cursor->anchors[ANCHOR_CFA] = 0;
    cursor->address = next - !rule->is_signal_frame;
    return next;
}

#define CURSOR_HERE(cursor) \
    ARCH_READ_FRAME((cursor).address, (cursor).anchors[ANCHOR_STACK_POINTER], \
                    (cursor).anchors[ANCHOR_FRAME_POINTER], (cursor).anchors[ANCHOR_BASE_POINTER])

int unwind_stack(uintptr_t caller, uintptr_t frames[MAX_STACK_DEPTH]) {
    struct cursor cursor = {0};
    CURSOR_HERE(cursor);
    int depth = 0;
    for (int own = 0; own < OWN_FRAMES && depth < MAX_STACK_DEPTH && step(&cursor);) {
        uintptr_t return_address = cursor.address + 1;
        if (!depth && return_address != caller) {
            own++;
            continue;
        }
        frames[depth++] = return_address;
    }
    return depth;
}

uintptr_t stack_earlier_entry(void) {
    const struct object *own = bind_object_at((uintptr_t)stack_earlier_entry);
    struct cursor cursor = {0};
    CURSOR_HERE(cursor);
    bool has_left = false;
    for (int depth = 0; own && depth < MAX_STACK_DEPTH && step(&cursor); depth++) {
        bool is_own = object_contains(own, cursor.address);
        if (is_own && has_left)
            return cursor.anchors[ANCHOR_STACK_POINTER];
        has_left |= !is_own;
    }
    return 0;
}
