#include <string.h>

#include "base/text.h"
#include "settings/amount.h"
#include "tests/unit.h"

UNIT_TEST(amounts_as_people_type_them) {
    static const char *const cases[][2] = {
        {"0", "0"},
        {"1000000", "1000000"},
        {"1e12", "1000000000000"},
        {"1e+06", "1000000"},
        {"2.5E15", "2500000000000000"},
        {"1.5T", "1500000000000"},
        {"1,5T", "1500000000000"},
        {"2 TFLOP", "2000000000000"},
        {"3 gflops", "3000000000"},
        {"2 teraflops", "2000000000000"},
        {"1_000_000", "1000000"},
        {"1,000,000", "1000000"},
        {"1.000.000", "1000000"},
        {"1 000 000", "1000000"},
        {"1\u202f000", "1000"},
        {"1'000'000", "1000000"},
        {"10,00,000", "1000000"},
        {"1.500T", "1500000000000"},
        {"0,125k", "125"},
        {"1,234.5k", "1234500"},
        {"1.234,5k", "1234500"},
        {".5k", "500"},
        {"12000 flops", "12000"},
        {"1E", "1000000000000000000"},
        {"2 EFLOP", "2000000000000000000"},
        {"1200e-2", "12"},
        {"1Y", "1000000000000000000000000"},
        {"9007199254740993", "9007199254740993"},
        {"340282366920938463463374607431768211455", "340282366920938463463374607431768211455"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        flops_t amount = 7;
        assert_string_equal(amount_parse(cases[i][0], &amount) ?: as_integer(amount).text,
                            cases[i][1]);
    }
}

UNIT_TEST(what_is_no_amount_says_why) {
    static const char *const cases[][2] = {
        {"1,500T", "ambiguous"},
        {"12,000", "ambiguous"},
        {"-5", "negative"},
        {"2 TFLOP/s", "rate"},
        {"2 TFLOPs per second", "rate"},
        {"1e39", "too large"},
        {"1e999999999999", "too large"},
        {"340282366920938463463374607431768211456", "too large"},
        {"lots", "not a number"},
        {"T", "not a number"},
        {"2TB", "not a number"},
        {"2Ti", "not a number"},
        {"1.2.3", "not a number"},
        {"1 5", "not a number"},
        {"0x10", "not a number"},
        {"nan", "not a number"},
        {"1.5", "whole"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        flops_t amount;
        const char *problem = amount_parse(cases[i][0], &amount);
        if (!problem || !strstr(problem, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], problem ?: "accepted");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_as_people_type_them),
        cmocka_unit_test(what_is_no_amount_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
