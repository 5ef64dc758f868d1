// The formulas that the tables name. Sizes are positive and below 2^63, band widths are not
// negative, and options are upper-case letters: routine_price() sees to that.
#pragma once

#include "formulas/operations.h"

// Wide enough that a product of two sizes cannot overflow.
typedef __int128 extent;

static inline extent extent_min(extent a, extent b) {
    return a < b ? a : b;
}

static inline extent extent_max(extent a, extent b) {
    return a > b ? a : b;
}

// blas.c
struct operations count_asum(extent n);
struct operations count_axpby(extent n);
struct operations count_dot(extent n);
struct operations count_rot(extent n);
struct operations count_real_rot(extent n);
struct operations count_rotg(void);
struct operations count_rotm(extent n);
struct operations count_rotmg(void);
struct operations count_scal(extent n);
struct operations count_real_scal(extent n);
struct operations count_dgmm(extent m, extent n);
struct operations count_geam(extent m, extent n);
struct operations count_gbmv(extent m, extent n, extent kl, extent ku);
struct operations count_gemv(extent m, extent n);
struct operations count_gem2v(extent m, extent n);
struct operations count_real_gemv(extent m, extent n);
struct operations count_sbmv(extent n, extent kd);
struct operations count_symv(extent n);
struct operations count_syr(extent n);
struct operations count_syr2(extent n);
struct operations count_tbmv(extent n, extent kd);
struct operations count_trmv(extent n);
struct operations count_gemm(extent m, extent n, extent k);
struct operations count_real_gemm(extent m, extent n, extent k);
struct operations count_symm(extent side, extent m, extent n);
struct operations count_syrk(extent n, extent k);
struct operations count_syr2k(extent n, extent k);
struct operations count_trmm(extent side, extent m, extent n);

// Past this size the cubic polynomials below could overflow. No such matrix fits in memory.
#define LAPACK_MAX_EXTENT ((int64_t)1 << 38)

// lapack.c
struct operations count_getrf(extent m, extent n);
struct operations count_getrs(extent n, extent nrhs);
struct operations count_gesv(extent n, extent nrhs);
struct operations count_getri(extent n);
struct operations count_matinv(extent n);
struct operations count_potrf(extent n);
struct operations count_potrs(extent n, extent nrhs);
struct operations count_posv(extent n, extent nrhs);
struct operations count_potri(extent n);
struct operations count_pbtrf(extent n, extent kd);
struct operations count_pbtrs(extent n, extent nrhs, extent kd);
struct operations count_pbsv(extent n, extent nrhs, extent kd);
struct operations count_sytrf(extent n);
struct operations count_sysv(extent n, extent nrhs);
struct operations count_sytri(extent n);
struct operations count_trtri(extent n);
struct operations count_trtrs(extent n, extent nrhs);
struct operations count_tbtrs(extent n, extent nrhs, extent kd);
struct operations count_lauum(extent n);
struct operations count_geqrf(extent m, extent n);
struct operations count_gerqf(extent m, extent n);
struct operations count_orgqr(extent m, extent n, extent k);
struct operations count_orgrq(extent m, extent n, extent k);
struct operations count_ormqr(extent side, extent m, extent n, extent k);
struct operations count_ormhr(extent side, extent m, extent n, extent ilo, extent ihi);
struct operations count_ormtr(extent side, extent m, extent n);
struct operations count_ormbr(extent vect, extent side, extent m, extent n, extent k);
struct operations count_orgbr(extent vect, extent m, extent n, extent k);
struct operations count_ggqrf(extent n, extent m, extent p);
struct operations count_ggrqf(extent m, extent p, extent n);
struct operations count_gehrd(extent n, extent ilo, extent ihi);
struct operations count_sytrd(extent n);
struct operations count_gebrd(extent m, extent n);
struct operations count_larfg(extent n);
struct operations count_larf(extent m, extent n);
struct operations count_larfb(extent side, extent m, extent n, extent k);
struct operations count_lasr(extent side, extent m, extent n);
struct operations count_larcm(extent m, extent n);
struct operations count_gebak(extent job, extent m, extent ilo, extent ihi);

// estimates.c
struct operations count_gels(extent m, extent n, extent nrhs);
struct operations count_gelss(extent m, extent n, extent nrhs);
struct operations count_gelsd(extent m, extent n, extent nrhs);
struct operations count_gglse(extent m, extent n, extent p);
struct operations count_tzrzf(extent m, extent n);
struct operations count_ormrz(extent side, extent m, extent n, extent k, extent l);
struct operations count_orgtr(extent n);
struct operations count_orghr(extent ilo, extent ihi);
struct operations count_orbdb(extent m);
struct operations count_orgtsqr(extent m, extent n);
struct operations count_getsqrhrt(extent m, extent n);
struct operations count_larft(extent n, extent k);
struct operations count_tpqrt(extent m, extent n, extent l);
struct operations count_tplqt(extent m, extent n, extent l);
struct operations count_tpqrt2(extent m, extent n, extent l);
struct operations count_tplqt2(extent m, extent n, extent l);
struct operations count_tpmqrt(extent side, extent m, extent n, extent k, extent l);
struct operations count_gbtrf(extent m, extent n, extent kl, extent ku);
struct operations count_gbtrs(extent n, extent nrhs, extent kl, extent ku);
struct operations count_gbsv(extent n, extent nrhs, extent kl, extent ku);
struct operations count_sytrf_2stage(extent n);
struct operations count_sysv_2stage(extent n, extent nrhs);
struct operations count_gttrf(extent n);
struct operations count_gttrs(extent n, extent nrhs);
struct operations count_gtsv(extent n, extent nrhs);
struct operations count_gecon(extent n);
struct operations count_trcon(extent n);
struct operations count_gtcon(extent n);
struct operations count_gbcon(extent n, extent kl, extent ku);
struct operations count_pbcon(extent n, extent kd);
struct operations count_tbcon(extent n, extent kd);
struct operations count_ptcon(extent n);
struct operations count_gesvx(extent fact, extent n, extent nrhs);
struct operations count_posvx(extent fact, extent n, extent nrhs);
struct operations count_syevx(extent jobz, extent range, extent n, extent il, extent iu,
                              extent abstol);
struct operations count_syevr(extent jobz, extent range, extent n, extent il, extent iu);
struct operations count_syev(extent jobz, extent n);
struct operations count_sygst(extent n);
struct operations count_sygvx(extent jobz, extent range, extent n, extent il, extent iu,
                              extent abstol);
struct operations count_sygvdx(extent jobz, extent range, extent n, extent il, extent iu);
struct operations count_sygv(extent jobz, extent n);
struct operations count_sterf(extent n);
struct operations count_stev(extent jobz, extent n);
struct operations count_stevd(extent jobz, extent n);
struct operations count_stedc(extent compz, extent n);
struct operations count_stevx(extent jobz, extent range, extent n, extent il, extent iu,
                              extent abstol);
struct operations count_stemr(extent jobz, extent range, extent n, extent il, extent iu);
struct operations count_stevr(extent jobz, extent range, extent n, extent il, extent iu);
struct operations count_sbtrd(extent vect, extent n, extent kd);
struct operations count_sbev(extent jobz, extent n, extent kd);
struct operations count_sbgst(extent vect, extent n, extent ka, extent kb);
struct operations count_gbbrd(extent vect, extent m, extent n, extent ncc, extent kl, extent ku);
struct operations count_gghrd(extent compq, extent compz, extent n, extent ilo, extent ihi);
struct operations count_gees(extent jobvs, extent n);
struct operations count_geev(extent jobvl, extent jobvr, extent n);
struct operations count_ggev(extent jobvl, extent jobvr, extent n);
struct operations count_gesvd(extent jobu, extent jobvt, extent m, extent n);
struct operations count_gesdd(extent jobz, extent m, extent n);
