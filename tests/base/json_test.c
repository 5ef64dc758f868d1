#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "tests/unit.h"

static struct arena arena;
static struct json_error error;

static struct json *parse(const char *text) {
    return json_parse(&arena, text, strlen(text), &error);
}

UNIT_TEST(values_are_kept_as_written) {
    struct json *root =
        parse("{\"n\": 18446744073709551617, \"s\": \"\\u00e9\\ud83d\\ude00\\n\\ud800\"}");
    assert_string_equal(json_member(root, "n")->text, "18446744073709551617");
    assert_string_equal(json_member(root, "s")->text, "é😀\n\ufffd");
    assert_null(json_member(root, "absent"));
}

UNIT_TEST(what_is_not_json_is_refused) {
    static const char *const cases[] = {"",    "{",       "[1,]",      "{\"a\" 1}", "01",
                                        "1.",  "\"\\x\"", "\"\\u12\"", "\"a\nb\"",  "{} {}",
                                        "nul", "[1 2]",   "\"\\"};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_null(parse(cases[i]));
    char deep[10000] = {0};
    memset(deep, '[', sizeof deep - 1);
    assert_null(parse(deep));
}

UNIT_TEST(every_prefix_is_known_as_truncated) {
    static const char whole[] = "{\"a\": [1.5e3, true, null, \"x\\u00e9\"], \"b\": {\"c\": false}}";
    for (size_t length = 1; length < strlen(whole); length++) {
        char *prefix = strndup(whole, length);
        assert_null(parse(prefix));
        assert_true(error.truncated);
        free(prefix);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_kept_as_written),
        cmocka_unit_test(what_is_not_json_is_refused),
        cmocka_unit_test(every_prefix_is_known_as_truncated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
