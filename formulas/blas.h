// The multiplies and adds of each BLAS routine's textbook algorithm, without alpha and beta.
//
// The tables name the count_ functions here, in lapack.h and in estimates.h. Only the code that is
// generated from the tables includes them. formula_price() sees to it that sizes are positive and
// below 2^63, that band widths are not negative, and that options are upper-case letters.
#pragma once

#include "formulas/operations.h"

// Wide enough that a product of two sizes cannot overflow.
typedef __int128 extent;

static extent extent_min(extent a, extent b) {
    return a < b ? a : b;
}

static extent extent_max(extent a, extent b) {
    return a > b ? a : b;
}

static extent triangle(extent n) {
    return n * (n + 1) / 2;
}

// Entries of an m×n matrix that lie more than `width` diagonals below the main one.
static extent below_band(extent m, extent n, extent width) {
    extent rows = extent_max(m - width - 1, 0);
    return triangle(rows) - triangle(extent_max(rows - n, 0));
}

static extent band(extent m, extent n, extent kl, extent ku) {
    return m * n - below_band(m, n, kl) - below_band(n, m, ku);
}

static struct operations real_multiply_adds(flops_t count) {
    return (struct operations){.scalings = count, .adds = count};
}

static struct operations count_asum(extent n) {
    return operations_of(0, n - 1);
}

static struct operations count_axpby(extent n) {
    return operations_of(2 * n, n);
}

static struct operations count_dot(extent n) {
    return multiply_adds(n);
}

static struct operations count_rot(extent n) {
    return operations_of(4 * n, 2 * n);
}

static struct operations count_real_rot(extent n) {
    return (struct operations){.scalings = 4 * n, .adds = 2 * n};
}

// r² = a² + b², c = a/r, s = b/r. A division counts as a multiply.
static struct operations count_rotg(void) {
    return operations_of(4, 1);
}

// Two of the four entries of a modified rotation are ±1.
static struct operations count_rotm(extent n) {
    return multiply_adds(2 * n);
}

static struct operations count_rotmg(void) {
    return operations_of(10, 1);
}

static struct operations count_scal(extent n) {
    return operations_of(n, 0);
}

static struct operations count_real_scal(extent n) {
    return (struct operations){.scalings = n};
}

static struct operations count_dgmm(extent m, extent n) {
    return operations_of(m * n, 0);
}

static struct operations count_geam(extent m, extent n) {
    return operations_of(0, m * n);
}

static struct operations count_gbmv(extent m, extent n, extent kl, extent ku) {
    return multiply_adds(band(m, n, kl, ku));
}

static struct operations count_gemv(extent m, extent n) {
    return multiply_adds(m * n);
}

static struct operations count_gem2v(extent m, extent n) {
    return multiply_adds(flops_multiply(2, m * n));
}

static struct operations count_real_gemv(extent m, extent n) {
    return real_multiply_adds(m * n);
}

static struct operations count_sbmv(extent n, extent kd) {
    return count_gbmv(n, n, kd, kd);
}

static struct operations count_symv(extent n) {
    return count_gemv(n, n);
}

static struct operations count_syr(extent n) {
    return multiply_adds(triangle(n));
}

static struct operations count_syr2(extent n) {
    return multiply_adds(2 * triangle(n));
}

static struct operations count_tbmv(extent n, extent kd) {
    extent entries = band(n, n, kd, 0);
    return operations_of(entries, entries - n);
}

static struct operations count_trmv(extent n) {
    return operations_of(triangle(n), triangle(n - 1));
}

static struct operations count_gemm(extent m, extent n, extent k) {
    return multiply_adds(flops_multiply(m * n, k));
}

static struct operations count_real_gemm(extent m, extent n, extent k) {
    return real_multiply_adds(flops_multiply(m * n, k));
}

static struct operations count_symm(extent side, extent m, extent n) {
    return count_gemm(m, n, side == 'L' ? m : n);
}

static struct operations count_syrk(extent n, extent k) {
    return multiply_adds(flops_multiply(triangle(n), k));
}

static struct operations count_syr2k(extent n, extent k) {
    return count_gemm(n, n, k);
}

static struct operations count_trmm(extent side, extent m, extent n) {
    struct operations each = count_trmv(side == 'L' ? m : n);
    extent vectors = side == 'L' ? n : m;
    return operations_of(flops_multiply(each.multiplies, vectors),
                         flops_multiply(each.adds, vectors));
}
