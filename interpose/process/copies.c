#include "interpose/process/copies.h"

#include "base/system.h"

// Whatever its file is called.
static bool is_copy(const struct object *object) {
    return starts_with(object->soname, "libflopspy.so");
}

static int find_first_copy(struct dl_phdr_info *info, size_t size, void *is_other) {
    (void)size;
    struct object object;
    object_read(&object, info);
    *(bool *)is_other = is_copy(&object) && !object_contains(&object, (uintptr_t)is_later_copy);
    return is_copy(&object);
}

bool is_later_copy(void) {
    bool is_other = false;
    dl_iterate_phdr(find_first_copy, &is_other);
    return is_other;
}

static void do_nothing(void) {
}

void disarm_if_copy(const struct object *object) {
    void (*replacement)(void) = do_nothing;
    for (size_t i = 0; is_copy(object) && i < object->constructor_count; i++)
        object_write(object, (void *)&object->constructors[i], (void *)&replacement,
                     sizeof replacement);
}
