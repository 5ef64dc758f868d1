#include <string.h>

#include "base/text.h"
#include "formulas/routine.h"
#include "tests/unit.h"

#define assert_price(expected, name, ...) \
    assert_string_equal(expected, price(name, (int64_t[FORMULA_MAX_ARGUMENTS]){__VA_ARGS__}).text)

static struct number_text price(const char *name, const int64_t *arguments) {
    const struct routine *routine = routine_find(name, strlen(name));
    assert_non_null(routine);
    bool is_complex = data_types[routine->type].is_complex;
    return as_integer(formula_price(routine_formula(routine), is_complex, arguments));
}

UNIT_TEST(reference_values) {
    assert_price("12000", "dgemm", 10, 20, 30);
    assert_price("48000", "zgemm", 10, 20, 30);
    assert_price("3300", "dsyrk", 10, 30);
    assert_price("2000", "dtrsm", 'L', 10, 20);
    assert_price("4000", "dtrsm", 'R', 10, 20);
    assert_price("625", "dgetrf", 10, 10);
    assert_price("385", "dpotrf", 10);
    assert_price("1580", "dgeqrf", 10, 10);
    assert_price("190", "dgetrs", 10, 1);
    assert_price("815", "dgesv", 10, 1);
}

// From Golub and Van Loan's tables, with n = 30 and m = 300.
UNIT_TEST(textbook_estimates) {
    assert_price("36000", "dsyevd", 'N', 30);
    assert_price("243000", "dsyevd", 'V', 30);
    assert_price("243000", "dsyevr", 'V', 'I', 30, 1, 30);
    assert_price("270000", "dgeev", 'N', 'N', 30);
    assert_price("675000", "dgees", 'V', 30);
    assert_price("810000", "dggev", 'N', 'N', 30);
    assert_price("72000", "dgesdd", 'N', 30, 30);
    assert_price("567000", "dgesdd", 'A', 30, 30);
    assert_price("2160000", "dgesdd", 'S', 300, 30);
    assert_price("2160000", "dgesdd", 'S', 30, 300);
    assert_price("837000", "dgesvd", 'N', 'S', 300, 30);
}

UNIT_TEST(a_complex_routine_pays_no_more_for_real_work) {
    assert_price("27000", "dsteqr", 'N', 30);
    assert_price("27000", "zsteqr", 'N', 30);
}

// Counted by hand from the BLAS calls of the reference code.
UNIT_TEST(fixed_sequences_of_blas_calls) {
    assert_price("800", "dlarf", 10, 20);
    assert_price("2220", "dlarfb", 'L', 10, 20, 3); // 2 × gemm(7, 20, 3) + 3 × trmm(3, 20)
    assert_price("2310", "dlarfb", 'R', 10, 20, 3); // 2 × gemm(10, 17, 3) + 3 × trmm(3, 10)
    assert_price("1080", "dlasr", 'L', 10, 20);     // 9 × rot(20)
    assert_price("60", "dgebak", 'B', 20, 4, 6);    // 3 × scal(20)
    assert_price("0", "dgebak", 'P', 20, 4, 6);
}

UNIT_TEST(empty_calls_cost_nothing) {
    assert_price("0", "dgemm", 0, 20, 30);
    assert_price("0", "dgemm", -1, -20, 30);
    assert_price("0", "dgbmv", 5, 5, -1, 0);
    assert_price("10", "dgbmv", 5, 5, 0, 0);
}

UNIT_TEST(huge_counts_are_exact_or_saturate) {
    static const char most[] = "340282366920938463463374607431768211455";
    int64_t big = (int64_t)1 << 40;
    assert_price("2658455991569831745807614120560689152", "dgemm", big, big, big);
    assert_price(most, "zgemm", INT64_MAX, INT64_MAX, INT64_MAX);
    assert_price(most, "dgetrf", INT64_MAX, INT64_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reference_values),
        cmocka_unit_test(textbook_estimates),
        cmocka_unit_test(a_complex_routine_pays_no_more_for_real_work),
        cmocka_unit_test(fixed_sequences_of_blas_calls),
        cmocka_unit_test(empty_calls_cost_nothing),
        cmocka_unit_test(huge_counts_are_exact_or_saturate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
