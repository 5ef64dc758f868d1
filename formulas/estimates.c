// Textbook estimates for LAPACK whose work depends on the data: it iterates, pivots into fill-in
// or finds a rank. docs/counting.md lists them.
#include <stdbool.h>

#include "formulas/formulas.h"

// Estimating a condition number takes four or five solves with one right-hand side.
#define CONDITION_SOLVES 5

// An estimate for real data, taken as half multiplies and half adds.
static struct operations about(extent flops) {
    flops = extent_max(flops, 1);
    return operations_of(flops - flops / 2, flops / 2);
}

static bool wanted(extent job) {
    return job != 'N';
}

struct operations count_gels(extent m, extent n, extent nrhs) {
    extent l = extent_max(m, n);
    extent s = extent_min(m, n);
    struct operations factor = m >= n ? count_geqrf(m, n) : count_gerqf(m, n);
    return operations_sum(factor,
                          operations_sum(count_ormqr('L', l, nrhs, s), count_trtrs(s, nrhs)));
}

// Singular values and the small side's vectors, then both bases applied to each right-hand side.
struct operations count_gelss(extent m, extent n, extent nrhs) {
    extent l = extent_max(m, n);
    extent s = extent_min(m, n);
    return operations_sum(count_gesvd('N', 'S', l, s), about(4 * l * s * nrhs));
}

struct operations count_tzrzf(extent m, extent n) {
    return about(2 * m * m * (n - m));
}

struct operations count_ormrz(extent side, extent m, extent n, extent k, extent l) {
    return about(4 * k * (l + 1) * (side == 'L' ? n : m));
}

struct operations count_orghr(extent n) {
    return about(4 * n * n * n / 3);
}

struct operations count_gbtrf(extent n, extent kl, extent ku) {
    return about(n * kl * (2 * (kl + ku) + 1));
}

struct operations count_gbtrs(extent n, extent nrhs, extent kl, extent ku) {
    return about(nrhs * n * (2 * (2 * kl + ku) + 1));
}

struct operations count_gbsv(extent n, extent nrhs, extent kl, extent ku) {
    return operations_sum(count_gbtrf(n, kl, ku), count_gbtrs(n, nrhs, kl, ku));
}

struct operations count_gttrf(extent n) {
    return about(3 * n);
}

struct operations count_gttrs(extent n, extent nrhs) {
    return about(5 * n * nrhs);
}

struct operations count_gtsv(extent n, extent nrhs) {
    return operations_sum(count_gttrf(n), count_gttrs(n, nrhs));
}

struct operations count_gecon(extent n) {
    return count_getrs(n, CONDITION_SOLVES);
}

struct operations count_trcon(extent n) {
    return count_trtrs(n, CONDITION_SOLVES);
}

struct operations count_gtcon(extent n) {
    return count_gttrs(n, CONDITION_SOLVES);
}

struct operations count_gbcon(extent n, extent kl, extent ku) {
    return count_gbtrs(n, CONDITION_SOLVES, kl, ku);
}

// A condition number, and for each right-hand side a solve, one refinement and an error bound.
static struct operations expert_solve(struct operations factor, extent fact, extent n,
                                      extent nrhs) {
    struct operations solves = count_getrs(n, CONDITION_SOLVES + nrhs * (3 + CONDITION_SOLVES));
    return fact == 'F' ? solves : operations_sum(factor, solves);
}

struct operations count_gesvx(extent fact, extent n, extent nrhs) {
    return expert_solve(count_getrf(n, n), fact, n, nrhs);
}

struct operations count_posvx(extent fact, extent n, extent nrhs) {
    return expert_solve(count_potrf(n), fact, n, nrhs);
}

// How many eigenvectors are asked for. A range of values may hold them all.
static extent eigenvectors(extent jobz, extent range, extent n, extent il, extent iu) {
    if (!wanted(jobz))
        return 0;
    return range == 'I' ? extent_min(extent_max(iu - il + 1, 0), n) : n;
}

// 4n³/3 for the values, rising to 9n³ with all vectors.
struct operations count_syevx(extent jobz, extent range, extent n, extent il, extent iu) {
    return about(n * n * (4 * n + 23 * eigenvectors(jobz, range, n, il, iu)) / 3);
}

struct operations count_syev(extent jobz, extent n) {
    return count_syevx(jobz, 'A', n, 0, 0);
}

// Cholesky, reduction to a standard problem, that problem, and a triangular solve for each vector.
struct operations count_sygvx(extent jobz, extent range, extent n, extent il, extent iu) {
    extent vectors = eigenvectors(jobz, range, n, il, iu);
    return operations_sum(count_syevx(jobz, range, n, il, iu),
                          about(n * n * (4 * n + 3 * vectors) / 3));
}

struct operations count_sygv(extent jobz, extent n) {
    return count_sygvx(jobz, 'A', n, 0, 0);
}

struct operations count_stevx(extent jobz, extent range, extent n, extent il, extent iu) {
    return about(n * n * (30 + 6 * eigenvectors(jobz, range, n, il, iu)));
}

struct operations count_stev(extent jobz, extent n) {
    return count_stevx(jobz, 'A', n, 0, 0);
}

struct operations count_sterf(extent n) {
    return count_stev('N', n);
}

struct operations count_sbev(extent jobz, extent n, extent kd) {
    return about(n * n * (6 * kd + 30 + (wanted(jobz) ? 9 * n : 0)));
}

struct operations count_gees(extent jobvs, extent n) {
    return about((wanted(jobvs) ? 25 : 10) * n * n * n);
}

// The Schur form, then 4n³/3 for each side's vectors.
struct operations count_geev(extent jobvl, extent jobvr, extent n) {
    extent sides = wanted(jobvl) + wanted(jobvr);
    return about(((sides ? 75 : 30) + 4 * sides) * n * n * n / 3);
}

struct operations count_ggev(extent jobvl, extent jobvr, extent n) {
    return about((30 + (wanted(jobvl) ? 16 : 0) + (wanted(jobvr) ? 20 : 0)) * n * n * n);
}

// The cheaper of the Golub-Reinsch SVD and the one that starts with a QR factorisation.
static struct operations tall_svd(extent jobu, extent jobvt, extent m, extent n) {
    extent mmn = m * m * n;
    extent mnn = m * n * n;
    extent nnn = n * n * n;
    bool v = wanted(jobvt);
    if (!wanted(jobu))
        return about(v ? extent_min(4 * mnn + 8 * nnn, 2 * mnn + 11 * nnn)
                       : extent_min(4 * mnn - 4 * nnn / 3, 2 * mnn + 2 * nnn));
    extent full =
        4 * mmn + (v ? extent_min(8 * mnn + 9 * nnn, 22 * nnn) : extent_min(8 * mnn, 13 * nnn));
    extent thin = v ? extent_min(14 * mnn + 8 * nnn, 6 * mnn + 20 * nnn)
                    : extent_min(14 * mnn - 2 * nnn, 6 * mnn + 11 * nnn);
    return about(jobu == 'A' ? full : extent_min(full, thin));
}

struct operations count_gesvd(extent jobu, extent jobvt, extent m, extent n) {
    return m >= n ? tall_svd(jobu, jobvt, m, n) : tall_svd(jobvt, jobu, n, m);
}

struct operations count_gesdd(extent jobz, extent m, extent n) {
    return count_gesvd(jobz, jobz, m, n);
}
