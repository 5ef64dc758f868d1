#include "formulas/traffic.h"
#include "tests/unit.h"

// Operands read and results written, counted by hand.
static void test_bytes(void **state) {
    (void)state;
    static const struct {
        const char *routine, *type, *shape;
        uint64_t flops, elements, width;
    } cases[] = {
        {"dgemm", "float64", "10x20x30", 12000, 300 + 600 + 200, 8},
        {"zgemm", "complex128", "10x20x30", 48000, 1100, 16},
        {"bmm", "bfloat16", "10x20x30 batch=3", 36000, 3300, 2},
        {"cublasGemmEx", "float8_e4m3", "10x20x30", 12000, 1100, 1},
        {"sgemv", "float32", "10x20", 400, 200 + 20 + 10, 4},
        {"dger", "float64", "10x20", 400, 200 + 20 + 10 + 200, 8},
        {"ddot", "float64", "n=7", 14, 14, 8},
        {"cublasDaxpy", "float64", "n=7", 14, 21, 8},
        {"dsyrk", "float64", "n=10 k=30", 3300, 300 + 55, 8},
        {"dtrsm", "float64", "side=L m=10 n=20", 2000, 55 + 200 + 200, 8},
        {"dtrsm", "float64", "side=R m=10 n=20", 4000, 210 + 200 + 200, 8},
        {"dgesv", "float64", "n=10 nrhs=1", 815, 220, 8},
        {"dgerqf", "float64", "10x20", 1, 400, 8},
        {"conv2d", "float32", "2x4x8x8->8x6x6 k=3x3", 41472, 512 + 288 + 576, 4},
        {"conv2d", "float32", "2x4x8x8->8x6x6 k=3x3", 82944, 2752, 4},
        {"conv2d", "float32", "2x4x8x8->8x6x6 k=3x3 groups=4", 10368, 512 + 72 + 576, 4},
        {"attention", "float32", "2x4x128x64 keys=128", 33554432, 262144, 4},
        {"lstm", "float32", "20x4x64 hidden=128", 15728640, 5120 + 10240 + 98304, 4},
        {"dgbsv", "float64", "n=10 nrhs=1 kl=1 ku=1", 1, 0, 8},
        {"dgemm_batch", "float64", "groups=2 batch=5", 1, 0, 8},
        {"conv2d", "float32", "->", 1, 0, 4},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(
            call_bytes(cases[i].routine, cases[i].type, cases[i].shape, cases[i].flops),
            cases[i].elements * cases[i].width);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
