#include "interpose/backend/functions.h"

#define MOST_PLACES 256

// An answer is one word, so it needs no lock: its address tells which object it is for. The
// object's start says that it has no such function.
static _Atomic uintptr_t answers[MOST_PLACES];
static _Atomic unsigned places_used;

void *library_function(_Atomic unsigned *place, const struct object *object, const char *name) {
    if (!object)
        return NULL;
    unsigned number = *place;
    if (!number)
        *place = number = ++places_used;
    if (number >= MOST_PLACES)
        return object_function(object, name);
    uintptr_t answer = answers[number];
    if (!object_contains(object, answer))
        answers[number] = answer = (uintptr_t)object_function(object, name) ?: object->start;
    return answer == object->start ? NULL : (void *)answer;
}

void library_functions_forget(void) {
    for (unsigned i = 0; i <= places_used && i < MOST_PLACES; i++)
        answers[i] = 0;
}
