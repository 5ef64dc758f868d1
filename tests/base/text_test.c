#include "base/text.h"
#include "tests/unit.h"

UNIT_TEST(numbers_have_three_digits) {
    assert_string_equal(as_scaled(0, "FLOP").text, "0 FLOP");
    assert_string_equal(as_scaled(999, "").text, "999");
    assert_string_equal(as_scaled(1000, "").text, "1.00 k");
    assert_string_equal(as_scaled(12049, "FLOP").text, "12.0 kFLOP");
    assert_string_equal(as_scaled(999500, "").text, "1.00 M");
    assert_string_equal(as_scaled(FLOPS_MAX, "").text, "340,000,000,000,000 Y");
    assert_string_equal(as_duration(1210000000).text, "1.21 s");
    assert_string_equal(as_duration(7200000000000).text, "7,200 s");
    assert_string_equal(as_gigaflop_rate(28400000000, 1210000000).text, "23.5");
    assert_string_equal(as_gigaflop_rate(1, 20).text, "0.050");
    assert_string_equal(as_percent(2, 3).text, "66.7");
    assert_string_equal(as_percent(FLOPS_MAX / 2, FLOPS_MAX).text, "50.0");
}

UNIT_TEST(users_text_cannot_drive_a_terminal) {
    struct arena arena = {0};
    struct text text = {.arena = &arena};
    text_add_printable(&text, "é\033[2J\xff\xc2\x9b\n");
    assert_string_equal(text_string(&text), "é?[2J?? ");
    arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_have_three_digits),
        cmocka_unit_test(users_text_cannot_drive_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
