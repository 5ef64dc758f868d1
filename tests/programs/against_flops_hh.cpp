// Compares the price of each routine that BLAS++ or LAPACK++ knows with theirs, over a grid of
// sizes. Prints the number of comparisons.
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include <lapack/flops.hh>

extern "C" {
#include "formulas/routine.h"
}

static int compared;
static int wrong;

static void expect(const std::string &name, std::vector<int64_t> arguments, double gigaflops) {
    const routine *found = routine_find(name.c_str(), name.size());
    arguments.resize(FORMULA_MAX_ARGUMENTS);
    long long ours =
        found ? (long long)formula_price(routine_formula(found), data_types[found->type].is_complex,
                                         arguments.data())
              : -1;
    compared++;
    if (ours != std::llround(gigaflops * 1e9) && wrong++ < 20)
        std::fprintf(stderr, "%s(%ld, %ld, %ld, %ld): %lld, not %.1f\n", name.c_str(), arguments[0],
                     arguments[1], arguments[2], arguments[3], ours, gigaflops * 1e9);
}

template <typename T>
static void compare_blas(const std::string &p, int64_t m, int64_t n, int64_t k) {
    using G = blas::Gflop<T>;
    bool real = p == "s" || p == "d";
    expect(real ? p + "asum" : p == "c" ? "scasum" : "dzasum", {n}, G::asum(n));
    expect(p + "axpy", {n}, G::axpy(n));
    expect(p + "scal", {n}, G::scal(n));
    expect(p + "rot", {n}, G::rot(n));
    if (real)
        expect(p + "rotm", {n}, G::rotm(n));
    expect(p + "gemv", {m, n}, G::gemv(m, n));
    expect(p + (real ? "symv" : "hemv"), {n}, G::hemv(n));
    expect(p + "trmv", {n}, G::trmv(n));
    expect(p + "trsv", {n}, G::trsv(n));
    expect(p + (real ? "ger" : "gerc"), {m, n}, G::ger(m, n));
    expect(p + "gemm", {m, n, k}, G::gemm(m, n, k));
    expect(p + (real ? "syrk" : "herk"), {n, k}, G::herk(n, k));
    expect(p + (real ? "syr2k" : "her2k"), {n, k}, G::her2k(n, k));
    for (blas::Side side : {blas::Side::Left, blas::Side::Right}) {
        expect(p + "symm", {(char)side, m, n}, G::symm(side, m, n));
        expect(p + "trmm", {(char)side, m, n}, G::trmm(side, m, n));
        expect(p + "trsm", {(char)side, m, n}, G::trsm(side, m, n));
    }
}

template <typename T>
static void compare_lapack(const std::string &p, int64_t m, int64_t n, int64_t k) {
    using G = lapack::Gflop<T>;
    std::string orthogonal = p + (p == "s" || p == "d" ? "or" : "un");
    expect(p + "getrf", {m, n}, G::getrf(m, n));
    expect(p + "getrs", {n, k}, G::getrs(n, k));
    expect(p + "gesv", {n, k}, G::gesv(n, k));
    expect(p + "getri", {n}, G::getri(n));
    expect(p + "potrf", {n}, G::potrf(n));
    expect(p + "potrs", {n, k}, G::potrs(n, k));
    expect(p + "posv", {n, k}, G::posv(n, k));
    expect(p + "potri", {n}, G::potri(n));
    expect(p + "sytrf", {n}, G::sytrf(n));
    expect(p + "sytrs", {n, k}, G::sytrs(n, k));
    expect(p + "sysv", {n, k}, G::sysv(n, k));
    expect(p + "sytri", {n}, G::sytri(n));
    expect(p + "trtri", {n}, G::trtri(n));
    expect(p + "lauum", {n}, G::lauum(n));
    expect(p + "geqrf", {m, n}, G::geqrf(m, n));
    expect(p + "geqlf", {m, n}, G::geqlf(m, n));
    expect(p + "gerqf", {m, n}, G::gerqf(m, n));
    expect(p + "gelqf", {m, n}, G::gelqf(m, n));
    expect(p + "gebrd", {m, n}, G::gebrd(m, n));
    expect(p + "larfg", {n}, G::larfg(n));
    if (n > 1) {
        expect(p + "gehrd", {n, 1, n}, G::gehrd(n));
        expect(p + (p == "s" || p == "d" ? "sytrd" : "hetrd"), {n}, G::hetrd(n));
    }
    if (m >= n)
        expect(p + "gels", {m, n, k}, G::gels(m, n, k));
    if (k < n) {
        expect(p + "pbtrf", {n, k}, G::pbtrf(n, k));
        expect(p + "pbtrs", {n, m, k}, G::pbtrs(n, m, k));
        expect(p + "pbsv", {n, m, k}, G::pbsv(n, m, k));
    }
    if (k > m || k > n)
        return;
    if (m >= n)
        expect(orthogonal + "gqr", {m, n, k}, G::ungqr(m, n, k));
    else
        expect(orthogonal + "glq", {m, n, k}, G::unglq(m, n, k));
    for (blas::Side side : {blas::Side::Left, blas::Side::Right})
        expect(orthogonal + "mqr", {(char)side, m, n, k}, G::unmqr(side, m, n, k));
}

template <typename T> static void compare(const std::string &prefix) {
    const int64_t sizes[] = {1, 2, 7, 30, 101};
    for (int64_t m : sizes) {
        for (int64_t n : sizes) {
            for (int64_t k : sizes) {
                compare_blas<T>(prefix, m, n, k);
                compare_lapack<T>(prefix, m, n, k);
            }
        }
    }
}

int main() {
    compare<float>("s");
    compare<double>("d");
    compare<std::complex<float>>("c");
    compare<std::complex<double>>("z");
    std::printf("%d\n", compared);
    return wrong != 0;
}
