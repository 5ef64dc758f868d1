#include "interpose/bind/brief_lock.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void brief_lock(void) {
    pthread_mutex_lock(&lock);
}

void brief_unlock(void) {
    pthread_mutex_unlock(&lock);
}

void brief_lock_after_fork_in_child(void) {
    pthread_mutex_init(&lock, NULL);
}
