#include "ledger/threads.h"

// A thread that is not known to be in a call may be idle for good, so it gets less time.
#define WAIT_FOR_ANY (200 * MILLISECOND)
#define WAIT_FOR_BIG_CALL (2 * SECOND)

static struct thread_seat *add_seat(struct ledger *ledger) {
    if (ledger->thread_count == MAX_THREAD_SEATS)
        return NULL;
    struct thread_seat *seat = ledger_allocate(ledger, sizeof *seat, NEED_ESSENTIAL);
    if (seat) {
        seat->number = ledger->thread_count++;
        seat->other.admit_at = FLOPS_MAX;
        robust_init(&seat->holder);
        ledger_append(ledger, LIST_THREADS, seat);
    }
    return seat;
}

void threads_init(struct ledger *ledger) {
    ledger->spare_thread = ledger_ref_of(ledger, add_seat(ledger));
}

struct thread_seat *thread_seat_take(struct ledger *ledger, const struct lineage *lineage) {
    HOLD_LEDGER(ledger);
    struct thread_seat *taken = NULL;
    LEDGER_FOR_EACH(struct thread_seat, seat, ledger, LIST_THREADS) {
        if (ledger_ref_of(ledger, seat) != ledger->spare_thread && robust_try_lock(&seat->holder)) {
            taken = seat;
            break;
        }
    }
    if (!taken && (taken = add_seat(ledger)))
        robust_try_lock(&taken->holder);
    if (taken) {
        taken->activity = THREAD_IDLE;
        taken->hot_path = HOT_PATH_UNUSED;
        taken->lineage = *lineage;
        // A newcomer's first call must learn the state of the budget.
        taken->lease.limit = 0;
        taken->lease.unconfirmed = 0;
    }
    return taken;
}

void threads_interrupt(struct ledger *ledger, struct coverage coverage, enum hot_path least) {
    LEDGER_FOR_EACH(struct thread_seat, seat, ledger, LIST_THREADS) {
        if (seat->hot_path >= least && covers(coverage, &seat->lineage)) {
            seat->hot_path = HOT_PATH_UNUSED;
            __atomic_store_n(&seat->lease.limit, 0, __ATOMIC_SEQ_CST);
        }
    }
}

struct thread_seat *spare_seat_borrow(struct ledger *ledger, struct ledger_hold *hold) {
    struct thread_seat *seat = ledger_at(ledger, ledger->spare_thread);
    hold->signals = block_signals();
    robust_lock(&seat->holder);
    return seat;
}

void spare_seat_return(struct thread_seat *seat, const struct ledger_hold *hold) {
    pthread_mutex_unlock(&seat->holder);
    sigprocmask(SIG_SETMASK, &hold->signals, NULL);
}

static uint64_t worth_waiting(struct ledger *ledger) {
    uint64_t longest = 0;
    LEDGER_FOR_EACH(struct thread_seat, seat, ledger, LIST_THREADS) {
        if (!robust_is_held(&seat->holder) || seat->activity == THREAD_REFUSED)
            continue;
        if (seat->activity == THREAD_IN_BIG_CALL)
            return WAIT_FOR_BIG_CALL;
        longest = WAIT_FOR_ANY;
    }
    return longest;
}

void threads_wait_for_calls(struct ledger *ledger) {
    uint64_t start = clock_now();
    while (clock_now() - start < worth_waiting(ledger))
        sleep_for(2 * MILLISECOND);
}
