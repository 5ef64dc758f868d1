#include "interpose/site/intern.h"

#include "interpose/bind/bind.h"
#include "report/model/ownership.h"

static ledger_ref intern_module(struct ledger *ledger, const struct object *object) {
    struct module_key key = {object->modified, intern_text(ledger, object->path),
                             intern_text(ledger, object->build_id)};
    return key.path && key.build_id ? intern(ledger, LIST_MODULES, &key, sizeof key) : 0;
}

ledger_ref intern_library(struct ledger *ledger, const struct object *object) {
    struct library_key key = {intern_module(ledger, object),
                              intern_text(ledger, object->library_name ?: "BLAS")};
    return key.module && key.name ? intern(ledger, LIST_LIBRARIES, &key, sizeof key) : 0;
}

static size_t translate_native(struct ledger *ledger, const struct stack *stack,
                               struct frame_key *frames) {
    size_t count = 0;
    struct object *object = NULL;
    ledger_ref module = 0;
    for (int i = 0; i < stack->depth; i++) {
        uintptr_t address = stack->frames[i];
        if (!object || !object_contains(object, address)) {
            object = bind_object_at(address);
            module = object ? intern_module(ledger, object) : 0;
        }
        if (object && object_contains(object, (uintptr_t)arch_stubs))
            continue;
        if (object)
            object->seen_in_stack = true;
        frames[count++] = (struct frame_key){address - (module ? object->base : 0), module, 0};
    }
    return count;
}

static size_t translate_script(struct ledger *ledger, const struct stack *stack,
                               struct frame_key *frames) {
    size_t count = 0;
    struct script_place place;
    for (int i = 0; i < (stack->has_r ? stack->r.depth : stack->python.depth); i++) {
        if (stack->has_r)
            r_describe(stack->r.frames[i], &place);
        else
            python_describe(stack->python.frames[i], &place);
        struct frame_key frame = {place.line, intern_text(ledger, place.file),
                                  intern_text(ledger, place.function)};
        if (frame.module && frame.function &&
            (place.line || stack->has_r || python_file_is_users(place.file)))
            frames[count++] = frame;
    }
    return count;
}

ledger_ref intern_stack(struct ledger *ledger, const struct stack *stack) {
    struct frame_key frames[MAX_STACK_DEPTH] = {0};
    size_t count = translate_native(ledger, stack, frames);
    if (stack->has_python || stack->has_r)
        count += translate_script(ledger, stack, frames + count);
    return intern(ledger, LIST_STACKS, frames, count * sizeof *frames)
               ?: intern(ledger, LIST_STACKS, frames, sizeof *frames);
}
