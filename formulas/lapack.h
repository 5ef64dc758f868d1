// The operation counts of LAPACK Working Note 41, lower-order terms included, and of routines
// that are a fixed sequence of those or of the BLAS.
#pragma once

#include <stdbool.h>

#include "formulas/blas.h"

// The note's polynomials have sixths, so they are written here times 6. Sizes that LAPACK would
// reject can make them negative.
static struct operations sixths(extent multiplies, extent adds) {
    return operations_of(extent_max(multiplies, 0) / 6, extent_max(adds, 0) / 6);
}

static extent cubic(extent n, int third, int second, int first) {
    return ((third * n + second) * n + first) * n;
}

static struct operations count_getrf(extent m, extent n) {
    extent l = extent_max(m, n);
    extent s = extent_min(m, n);
    return sixths(3 * l * s * (s + 1) + cubic(s, -1, -3, 4),
                  3 * l * s * (s - 1) + cubic(s, -1, 0, 1));
}

static struct operations count_getrs(extent n, extent nrhs) {
    return operations_of(nrhs * n * n, nrhs * n * (n - 1));
}

static struct operations count_gesv(extent n, extent nrhs) {
    return operations_sum(count_getrf(n, n), count_getrs(n, nrhs));
}

static struct operations count_getri(extent n) {
    return sixths(cubic(n, 4, 3, 5), cubic(n, 4, -9, 5));
}

static struct operations count_matinv(extent n) {
    return operations_sum(count_getrf(n, n), count_getri(n));
}

static struct operations count_potrf(extent n) {
    return sixths(cubic(n, 1, 3, 2), cubic(n, 1, 0, -1));
}

static struct operations count_trtrs(extent n, extent nrhs) {
    return count_trmm('L', n, nrhs);
}

static struct operations count_potrs(extent n, extent nrhs) {
    return count_trtrs(n, 2 * nrhs);
}

static struct operations count_posv(extent n, extent nrhs) {
    return operations_sum(count_potrf(n), count_potrs(n, nrhs));
}

static struct operations count_trtri(extent n) {
    return sixths(cubic(n, 1, 3, 2), cubic(n, 1, -3, 2));
}

static struct operations count_lauum(extent n) {
    return count_potrf(n);
}

static struct operations count_potri(extent n) {
    return operations_sum(count_trtri(n), count_lauum(n));
}

static struct operations count_pbtrf(extent n, extent kd) {
    extent k = extent_min(kd, n - 1);
    return sixths(3 * n * (k + 1) * (k + 2) - cubic(k, 2, 6, 4),
                  3 * n * k * (k + 1) - cubic(k, 2, 3, 1));
}

static struct operations count_tbtrs(extent n, extent nrhs, extent kd) {
    struct operations each = count_tbmv(n, kd);
    return operations_of(nrhs * each.multiplies, nrhs * each.adds);
}

static struct operations count_pbtrs(extent n, extent nrhs, extent kd) {
    return count_tbtrs(n, 2 * nrhs, kd);
}

static struct operations count_pbsv(extent n, extent nrhs, extent kd) {
    return operations_sum(count_pbtrf(n, kd), count_pbtrs(n, nrhs, kd));
}

static struct operations count_sytrf(extent n) {
    return sixths(cubic(n, 1, 3, 20), cubic(n, 1, 0, -1));
}

static struct operations count_sysv(extent n, extent nrhs) {
    return operations_sum(count_sytrf(n), count_potrs(n, nrhs));
}

static struct operations count_sytri(extent n) {
    return sixths(cubic(n, 2, 6, 4), cubic(n, 2, 0, -2));
}

static struct operations count_geqrf(extent m, extent n) {
    if (m > n)
        return sixths(6 * m * n * (n + 1) + cubic(n, -2, 3, 23),
                      6 * m * n * n + cubic(n, -2, 3, 5));
    return sixths(6 * n * m * (m + 2) + cubic(m, -2, -3, 23),
                  6 * n * m * (m + 1) + cubic(m, -2, -3, 5));
}

static struct operations count_gerqf(extent m, extent n) {
    if (m > n)
        return sixths(6 * m * n * (n + 1) + cubic(n, -2, 3, 29),
                      6 * m * n * (n + 1) + cubic(n, -2, -3, 5));
    return sixths(6 * n * m * (m + 2) + cubic(m, -2, -3, 29), 6 * n * m * m + cubic(m, -2, 3, 5));
}

// The leading terms of forming an orthogonal matrix from k reflectors, times 6.
static extent reflectors(extent m, extent n, extent k) {
    return 12 * m * n * k - 6 * (m + n) * k * k + 4 * k * k * k;
}

static struct operations count_orgqr(extent m, extent n, extent k) {
    return sixths(reflectors(m, n, k) + k * (12 * n - 6 * k - 10),
                  reflectors(m, n, k) + k * (6 * n - 6 * m + 2));
}

static struct operations count_orgrq(extent m, extent n, extent k) {
    return sixths(reflectors(m, n, k) + k * (6 * m + 6 * n - 6 * k - 4),
                  reflectors(m, n, k) + k * (6 * m - 6 * n + 2));
}

static struct operations count_ormqr(extent side, extent m, extent n, extent k) {
    if (side == 'L')
        return sixths(6 * n * k * (2 * m - k + 2), 6 * n * k * (2 * m - k + 1));
    extent adds = 6 * m * k * (2 * n - k + 1);
    return sixths(adds + k * (6 * n - 3 * k + 3), adds);
}

// The reflectors of a reduction to Hessenberg, tridiagonal or bidiagonal form are those of a QR
// factorisation of this order.
static struct operations apply_reflectors(extent side, extent m, extent n, extent order) {
    order = extent_max(order, 0);
    return side == 'L' ? count_ormqr(side, order, n, order) : count_ormqr(side, m, order, order);
}

static struct operations count_ormhr(extent side, extent m, extent n, extent ilo, extent ihi) {
    return apply_reflectors(side, m, n, ihi - ilo);
}

static struct operations count_ormtr(extent side, extent m, extent n) {
    return apply_reflectors(side, m, n, (side == 'L' ? m : n) - 1);
}

static struct operations count_ormbr(extent vect, extent side, extent m, extent n, extent k) {
    bool has_k_reflectors = (side == 'L' ? m : n) >= k + (vect == 'P');
    return has_k_reflectors ? count_ormqr(side, m, n, k) : count_ormtr(side, m, n);
}

static struct operations count_orgbr(extent vect, extent m, extent n, extent k) {
    if (vect == 'Q')
        return m >= k ? count_orgqr(m, n, k) : count_orgqr(m - 1, m - 1, m - 1);
    return n > k ? count_orgrq(m, n, k) : count_orgrq(n - 1, n - 1, n - 1);
}

static struct operations count_ggqrf(extent n, extent m, extent p) {
    return operations_sum(operations_sum(count_geqrf(n, m), count_gerqf(n, p)),
                          count_ormqr('L', n, p, extent_min(n, m)));
}

static struct operations count_ggrqf(extent m, extent p, extent n) {
    return operations_sum(operations_sum(count_gerqf(m, n), count_geqrf(p, n)),
                          count_ormqr('R', p, n, extent_min(m, n)));
}

// The note's count for rows and columns ilo to ihi, and the same reflectors applied to the others.
static struct operations count_gehrd(extent n, extent ilo, extent ihi) {
    extent h = extent_max(ihi - ilo + 1, 0);
    extent others = 6 * h * (h - 1) * (n - h);
    return sixths(cubic(h, 10, 3, -7) + others, cubic(h, 10, -6, -4) + others);
}

static struct operations count_sytrd(extent n) {
    return sixths(cubic(n, 4, 15, -1), cubic(n, 4, 6, -16));
}

static struct operations count_gebrd(extent m, extent n) {
    extent l = extent_max(m, n);
    extent s = extent_min(m, n);
    return sixths(12 * l * s * s + cubic(s, -4, 12, 40),
                  6 * l * s * (2 * s - 1) + cubic(s, -4, 6, 10));
}

static struct operations count_larfg(extent n) {
    return operations_of(2 * n, n);
}

// A gemv and a ger.
static struct operations count_larf(extent m, extent n) {
    return multiply_adds(2 * m * n);
}

// Two gemm and three trmm.
static struct operations count_larfb(extent side, extent m, extent n, extent k) {
    extent order = side == 'L' ? m : n;
    extent vectors = side == 'L' ? n : m;
    return operations_sum(multiply_adds(2 * extent_max(order - k, 0) * vectors * k),
                          count_trmm('L', k, 3 * vectors));
}

static struct operations count_lasr(extent side, extent m, extent n) {
    return count_real_rot(side == 'L' ? (m - 1) * n : m * (n - 1));
}

static struct operations count_larcm(extent m, extent n) {
    return count_real_gemm(m, n, m);
}

static struct operations count_gebak(extent job, extent m, extent ilo, extent ihi) {
    bool scales = (job == 'S' || job == 'B') && ihi > ilo;
    return count_real_scal(scales ? m * (ihi - ilo + 1) : 0);
}
