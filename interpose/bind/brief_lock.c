#include "interpose/bind/brief_lock.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread volatile unsigned depth;

unsigned brief_lock(void) {
    unsigned outer_depth = depth++;
    if (!outer_depth)
        pthread_mutex_lock(&lock);
    return outer_depth;
}

void brief_unlock(const unsigned *outer_depth) {
    if (!*outer_depth)
        pthread_mutex_unlock(&lock);
    depth--;
}

void brief_lock_after_fork_in_child(void) {
    pthread_mutex_init(&lock, NULL);
}
