#include "interpose/bind/brief_lock.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread volatile unsigned depth;

void brief_lock(void) {
    if (depth++ == 0)
        pthread_mutex_lock(&lock);
}

void brief_unlock(void) {
    if (depth == 1)
        pthread_mutex_unlock(&lock);
    depth--;
}

void brief_lock_after_fork_in_child(void) {
    pthread_mutex_init(&lock, NULL);
}
