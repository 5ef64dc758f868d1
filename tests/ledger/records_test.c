#include <sys/mman.h>

#include "ledger/budget.h"
#include "tests/unit.h"

static struct ledger *new_ledger(flops_t budget) {
    struct ledger *ledger = ledger_format(memfd_create("ledger", 0));
    assert_non_null(ledger);
    ledger->settings.has_budget = true;
    ledger->settings.budget = budget;
    return ledger;
}

static struct row *count_call(struct ledger *ledger, struct site *site, int64_t size) {
    struct row *row = site_row(ledger, site, &size, 1, (flops_t)size);
    row->calls++;
    if (row == &site->other)
        row_add_flops(row, (flops_t)size);
    return row;
}

UNIT_TEST(shapes_are_bounded_and_a_late_heavy_one_gets_a_row) {
    struct ledger *ledger = new_ledger(0);
    struct site *site = intern_site(ledger, &(struct site_key){0});
    for (int64_t size = 1; size <= 1000000; size++)
        count_call(ledger, site, 1 + size % 5000);
    assert_true(ledger->used < 64 << 10);

    site = intern_site(ledger, &(struct site_key){.thread = 1});
    for (int64_t size = 1; size <= 100; size++)
        count_call(ledger, site, size);
    struct row *late = NULL;
    for (int i = 0; i < 1000; i++)
        late = count_call(ledger, site, 101);
    assert_true(late != &site->other && late->calls > 900);
}

UNIT_TEST(one_slow_sample_does_not_stand_for_the_untimed_calls) {
    struct row row = {.calls = 1};
    row_add_sample(&row, 10);
    row.calls = 101;
    row_add_sample(&row, 5000);
    assert_int_equal(row_nanoseconds(&row), 10 + 99 * 10 + 5000);
}

UNIT_TEST(an_idle_threads_lease_is_called_in) {
    struct ledger *ledger = new_ledger(1000000);
    struct lease *idle = &thread_seat_take(ledger, &(struct lineage){0})->lease;
    struct lease *busy = &thread_seat_take(ledger, &(struct lineage){0})->lease;
    flops_t spent;
    assert_int_equal(budget_reserve(ledger, idle, 10, &spent), VERDICT_FITS);
    assert_true(lease_spend(idle, 5));
    assert_int_equal(budget_reserve(ledger, busy, 1000000 - 15, &spent), VERDICT_FITS);
    assert_false(lease_spend(idle, 1));
    assert_int_equal(budget_reserve(ledger, idle, 1, &spent), VERDICT_REFUSED);
    assert_int_equal((uint64_t)spent, 1000000);
}

// The holder has stored its spending, and is held up before it reads its limit again.
UNIT_TEST(a_call_paid_while_its_lease_is_called_in_still_runs) {
    struct ledger *ledger = new_ledger(1000000);
    struct lease *holder = &thread_seat_take(ledger, &(struct lineage){0})->lease;
    struct lease *other = &thread_seat_take(ledger, &(struct lineage){0})->lease;
    flops_t spent;
    budget_reserve(ledger, holder, 10, &spent);
    holder->spent += 5;
    assert_int_equal(budget_reserve(ledger, other, 1000000 - 14, &spent), VERDICT_REFUSED);
    holder->unconfirmed = 5;
    assert_int_equal(budget_reserve(ledger, holder, 5, &spent), VERDICT_FITS);
}

// The holder has read its limit, and is held up before it stores its spending.
UNIT_TEST(a_call_paid_after_its_lease_is_called_in_is_judged_afresh) {
    struct ledger *ledger = new_ledger(1000000);
    struct lease *holder = &thread_seat_take(ledger, &(struct lineage){0})->lease;
    struct lease *other = &thread_seat_take(ledger, &(struct lineage){0})->lease;
    flops_t spent;
    budget_reserve(ledger, holder, 10, &spent);
    assert_int_equal(budget_reserve(ledger, other, 1000000 - 14, &spent), VERDICT_FITS);
    holder->spent += 5;
    holder->unconfirmed = 5;
    assert_int_equal(budget_reserve(ledger, holder, 5, &spent), VERDICT_REFUSED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_are_bounded_and_a_late_heavy_one_gets_a_row),
        cmocka_unit_test(one_slow_sample_does_not_stand_for_the_untimed_calls),
        cmocka_unit_test(an_idle_threads_lease_is_called_in),
        cmocka_unit_test(a_call_paid_while_its_lease_is_called_in_still_runs),
        cmocka_unit_test(a_call_paid_after_its_lease_is_called_in_is_judged_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
