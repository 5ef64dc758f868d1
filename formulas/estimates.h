// Estimates for LAPACK whose work depends on the data (it iterates, pivots into fill-in or finds a
// rank) or on a block size. They are the textbook's where that is within a factor of 4 of what
// reference LAPACK executes, which tests/formulas/test_audit.py checks.
#pragma once

#include "formulas/lapack.h"

// Estimating a condition number takes four or five solves with one right-hand side.
#define CONDITION_SOLVES 5

// Of a tridiagonal matrix of order n: the FLOPs for each eigenvalue or vector, in multiples of n.
#define QR_VALUE 30
#define BISECTED_VALUE 100
#define INVERSE_ITERATED_VECTOR 50
#define DQDS_VALUE 20
#define MRRR_VECTOR 40

// How many eigenvalues lie in an interval is not known before the call. It is taken as 1 in 4.
#define SHARE_IN_AN_INTERVAL 4

// An estimate for real data, taken as half multiplies and half adds.
static struct operations about(extent flops) {
    flops = extent_max(flops, 1);
    return operations_of(flops - flops / 2, flops / 2);
}

// Work that is real in a complex routine too.
static struct operations about_real(extent flops) {
    return (struct operations){.real = flops};
}

static bool wanted(extent job) {
    return job != 'N';
}

static struct operations count_gels(extent m, extent n, extent nrhs) {
    extent l = extent_max(m, n);
    extent s = extent_min(m, n);
    struct operations factor = m >= n ? count_geqrf(m, n) : count_gerqf(m, n);
    return operations_sum(factor,
                          operations_sum(count_ormqr('L', l, nrhs, s), count_trtrs(s, nrhs)));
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

static struct operations count_gesvd(extent jobu, extent jobvt, extent m, extent n) {
    return m >= n ? tall_svd(jobu, jobvt, m, n) : tall_svd(jobvt, jobu, n, m);
}

// Singular values and the small side's vectors, then both bases applied to each right-hand side.
static struct operations count_gelss(extent m, extent n, extent nrhs) {
    extent l = extent_max(m, n);
    extent s = extent_min(m, n);
    return operations_sum(count_gesvd('N', 'S', l, s), about(4 * l * s * nrhs));
}

// The reduction to bidiagonal form, and divide and conquer, which never forms the vectors.
static struct operations count_gelsd(extent m, extent n, extent nrhs) {
    extent l = extent_max(m, n);
    extent s = extent_min(m, n);
    return operations_sum(count_gesvd('N', 'N', l, s), about(s * (4 * (l + s) * nrhs + 100 * s)));
}

static struct operations count_gglse(extent m, extent n, extent p) {
    return count_ggrqf(p, m, n);
}

static struct operations count_tzrzf(extent m, extent n) {
    return about(2 * m * m * (n - m));
}

static struct operations count_ormrz(extent side, extent m, extent n, extent k, extent l) {
    return about(4 * k * (l + 1) * (side == 'L' ? n : m));
}

static struct operations count_orgtr(extent n) {
    return about(4 * n * n * n / 3);
}

static struct operations count_orghr(extent ilo, extent ihi) {
    return count_orgtr(ihi - ilo + 1);
}

static struct operations count_orgtsqr(extent m, extent n) {
    return count_orgqr(m, n, n);
}

static struct operations count_getsqrhrt(extent m, extent n) {
    return operations_sum(count_geqrf(m, n),
                          operations_sum(count_orgtsqr(m, n), count_getrf(m, n)));
}

static struct operations count_larft(extent n, extent k) {
    return about(k * k * (3 * n - k) / 3);
}

// The last l of the m rows are a trapezoid.
static struct operations count_tpqrt(extent m, extent n, extent l) {
    extent rest = n - l;
    return about(2 * (m - l + 1) * n * n + 2 * (n * n * n - rest * rest * rest) / 3);
}

static struct operations count_tplqt(extent m, extent n, extent l) {
    return count_tpqrt(n, m, l);
}

// Unblocked, the triangular factor has the matrix's order.
static struct operations count_tpqrt2(extent m, extent n, extent l) {
    return operations_sum(count_tpqrt(m, n, l), count_trtri(n));
}

static struct operations count_tplqt2(extent m, extent n, extent l) {
    return count_tpqrt2(n, m, l);
}

static struct operations count_tpmqrt(extent side, extent m, extent n, extent k, extent l) {
    extent order = side == 'L' ? m : n;
    return about((4 * k * (order + 1) - 2 * l * l) * (side == 'L' ? n : m));
}

// Pivoting widens the upper band by kl, but no band costs more than a full matrix.
static struct operations count_gbtrf(extent m, extent n, extent kl, extent ku) {
    extent s = extent_min(m, n);
    extent l = extent_max(extent_min(m, n + kl), extent_min(n, m + ku));
    return about(extent_min(s * kl * (2 * (kl + ku) + 1), s * s * (3 * l - s) / 3));
}

static struct operations count_gbtrs(extent n, extent nrhs, extent kl, extent ku) {
    return about(nrhs * n * extent_min(2 * (2 * kl + ku) + 1, 2 * n));
}

static struct operations count_gbsv(extent n, extent nrhs, extent kl, extent ku) {
    return operations_sum(count_gbtrf(n, n, kl, ku), count_gbtrs(n, nrhs, kl, ku));
}

// Aasen's n³/3, and the factorisation of a band as wide as its blocks.
static struct operations count_sytrf_2stage(extent n) {
    return about(2 * n * n * n / 3);
}

static struct operations count_sysv_2stage(extent n, extent nrhs) {
    return operations_sum(count_sytrf_2stage(n), count_potrs(n, nrhs));
}

static struct operations count_gttrf(extent n) {
    return about(3 * n);
}

static struct operations count_gttrs(extent n, extent nrhs) {
    return about(5 * n * nrhs);
}

static struct operations count_gtsv(extent n, extent nrhs) {
    return operations_sum(count_gttrf(n), count_gttrs(n, nrhs));
}

static struct operations count_gecon(extent n) {
    return count_getrs(n, CONDITION_SOLVES);
}

static struct operations count_trcon(extent n) {
    return count_trtrs(n, CONDITION_SOLVES);
}

// Beside a solve with a narrow band, the estimator's own passes over the vector matter.
static struct operations banded_condition(struct operations solves, extent n) {
    return operations_sum(solves, about(CONDITION_SOLVES * 4 * n));
}

static struct operations count_gtcon(extent n) {
    return banded_condition(count_gttrs(n, CONDITION_SOLVES), n);
}

static struct operations count_gbcon(extent n, extent kl, extent ku) {
    return banded_condition(count_gbtrs(n, CONDITION_SOLVES, kl, ku), n);
}

static struct operations count_pbcon(extent n, extent kd) {
    return banded_condition(count_pbtrs(n, CONDITION_SOLVES, kd), n);
}

static struct operations count_tbcon(extent n, extent kd) {
    return banded_condition(count_tbtrs(n, CONDITION_SOLVES, kd), n);
}

// Found directly, by one solve with absolute values.
static struct operations count_ptcon(extent n) {
    return about_real(5 * n);
}

// A condition number, and for each right-hand side a solve, one refinement and an error bound.
static struct operations expert_solve(struct operations factor, extent fact, extent n,
                                      extent nrhs) {
    struct operations solves = count_getrs(n, CONDITION_SOLVES + nrhs * (3 + CONDITION_SOLVES));
    return fact == 'F' ? solves : operations_sum(factor, solves);
}

static struct operations count_gesvx(extent fact, extent n, extent nrhs) {
    return expert_solve(count_getrf(n, n), fact, n, nrhs);
}

static struct operations count_posvx(extent fact, extent n, extent nrhs) {
    return expert_solve(count_potrf(n), fact, n, nrhs);
}

static extent eigenvalues(extent range, extent n, extent il, extent iu) {
    if (range == 'V')
        return (n + SHARE_IN_AN_INTERVAL - 1) / SHARE_IN_AN_INTERVAL;
    return range == 'I' ? extent_min(extent_max(iu - il + 1, 1), n) : n;
}

// The expert drivers use the QR iteration if they are asked for all eigenvalues and given no
// tolerance. Otherwise they bisect.
static bool bisects(extent range, extent n, extent il, extent iu, extent abstol) {
    return range == 'V' || eigenvalues(range, n, il, iu) < n || abstol == '+';
}

// 4n³/3 for the values, rising to 9n³ with all vectors.
static struct operations count_syevx(extent jobz, extent range, extent n, extent il, extent iu,
                                     extent abstol) {
    extent k = eigenvalues(range, n, il, iu);
    if (wanted(jobz))
        return about(n * n * (4 * n + 23 * k) / 3);
    return operations_sum(about(4 * n * n * n / 3),
                          about_real(bisects(range, n, il, iu, abstol) * BISECTED_VALUE * n * k));
}

static struct operations count_syevr(extent jobz, extent range, extent n, extent il, extent iu) {
    return count_syevx(jobz, range, n, il, iu, '0');
}

static struct operations count_syev(extent jobz, extent n) {
    return count_syevr(jobz, 'A', n, 0, 0);
}

static struct operations count_sygst(extent n) {
    return about(n * n * n);
}

// Cholesky, reduction to a standard problem, that problem, and a triangular solve for each vector.
static struct operations count_sygvx(extent jobz, extent range, extent n, extent il, extent iu,
                                     extent abstol) {
    extent vectors = wanted(jobz) ? eigenvalues(range, n, il, iu) : 0;
    return operations_sum(count_syevx(jobz, range, n, il, iu, abstol),
                          about(n * n * (4 * n + 3 * vectors) / 3));
}

static struct operations count_sygvdx(extent jobz, extent range, extent n, extent il, extent iu) {
    return count_sygvx(jobz, range, n, il, iu, '0');
}

static struct operations count_sygv(extent jobz, extent n) {
    return count_sygvdx(jobz, 'A', n, 0, 0);
}

static struct operations count_sterf(extent n) {
    return about_real(QR_VALUE * n * n);
}

static struct operations count_stev(extent jobz, extent n) {
    return wanted(jobz) ? operations_sum(count_sterf(n), about(6 * n * n * n)) : count_sterf(n);
}

// Merging costs 4n³/3 if nothing deflates, and next to nothing if much does.
static struct operations count_stevd(extent jobz, extent n) {
    return wanted(jobz) ? about_real(n * n * (n / 2 + 100)) : count_sterf(n);
}

// With 'V', the vectors then multiply the matrix that was passed in.
static struct operations count_stedc(extent compz, extent n) {
    return operations_sum(count_stevd(compz, n), count_real_gemm(n, n, compz == 'V' ? n : 0));
}

static struct operations count_stevx(extent jobz, extent range, extent n, extent il, extent iu,
                                     extent abstol) {
    if (!bisects(range, n, il, iu, abstol))
        return count_stev(jobz, n);
    extent each = BISECTED_VALUE + wanted(jobz) * INVERSE_ITERATED_VECTOR;
    return about_real(each * n * eigenvalues(range, n, il, iu));
}

// Multiple relatively robust representations: O(n) for each vector (LAPACK Working Note 162).
static struct operations count_stemr(extent jobz, extent range, extent n, extent il, extent iu) {
    extent each = (range == 'A' ? DQDS_VALUE : BISECTED_VALUE) + wanted(jobz) * MRRR_VECTOR;
    return about_real(each * n * eigenvalues(range, n, il, iu));
}

static struct operations count_stevr(extent jobz, extent range, extent n, extent il, extent iu) {
    if (wanted(jobz) && !bisects(range, n, il, iu, '0'))
        return count_stemr(jobz, 'A', n, 0, 0);
    return count_stevx(jobz, range, n, il, iu, '0');
}

// Chasing a band's bulges takes about n²/2 rotations, each applied to the band and to any vectors.
static struct operations count_sbtrd(extent vect, extent n, extent kd) {
    kd = extent_min(kd, n - 1);
    if (kd < 2)
        return about(n);
    extent for_vectors = vect == 'U' ? 3 : vect == 'V' ? 2 : 0;
    return about(n * n * (extent_min(6 * kd, 3 * n) + for_vectors * n * (kd - 1) / kd));
}

static struct operations count_sbev(extent jobz, extent n, extent kd) {
    return operations_sum(count_sbtrd(wanted(jobz) ? 'U' : 'N', n, kd), count_stev(jobz, n));
}

static struct operations count_sbgst(extent vect, extent n, extent ka, extent kb) {
    extent for_vectors = wanted(vect) && kb && kb <= ka ? 3 * n * kb / (2 * ka) : 0;
    return about(n * (2 * ka + 1) + n * n * (4 * kb + for_vectors));
}

static struct operations count_gbbrd(extent vect, extent m, extent n, extent ncc, extent kl,
                                     extent ku) {
    extent s = extent_min(m, n);
    extent band = extent_min(kl, m - 1) + extent_min(ku, n - 1);
    extent vectors = ncc + (vect == 'Q' || vect == 'B') * m + (vect == 'P' || vect == 'B') * n;
    extent overhang = extent_min(m - s, kl) + extent_min(n - s, ku);
    extent rotations = band < 2 ? s : s * (s + overhang) / 2;
    return about(6 * rotations * (band + 1 + vectors));
}

// 8n³, and 3n³ for each of Q and Z, if nothing was deflated by balancing.
static struct operations count_gghrd(extent compq, extent compz, extent n, extent ilo, extent ihi) {
    extent h = extent_max(ihi - ilo + 1, 0);
    return about(h * h * (2 * h + (6 + 3 * wanted(compq) + 3 * wanted(compz)) * n));
}

static struct operations count_gees(extent jobvs, extent n) {
    return about((wanted(jobvs) ? 25 : 10) * n * n * n);
}

// The Schur form, then 4n³/3 for each side's vectors.
static struct operations count_geev(extent jobvl, extent jobvr, extent n) {
    extent sides = wanted(jobvl) + wanted(jobvr);
    return about(((sides ? 75 : 30) + 4 * sides) * n * n * n / 3);
}

static struct operations count_ggev(extent jobvl, extent jobvr, extent n) {
    return about((30 + (wanted(jobvl) ? 16 : 0) + (wanted(jobvr) ? 20 : 0)) * n * n * n);
}

static struct operations count_gesdd(extent jobz, extent m, extent n) {
    return count_gesvd(jobz, jobz, m, n);
}
