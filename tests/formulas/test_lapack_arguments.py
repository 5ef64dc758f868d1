"""A LAPACK call's count rests on its inputs, and on all of those that choose the method."""

import pytest

from harness import LAPACK, SYSTEM

TRIANGULAR = """
    enum { N = 12 };
    static double t[N * N], v[N * N], work[9 * N * N];
    int n = N, found = atoi(argv[1]), select[N], info;
    for (int i = 0; i < N * N; i++) t[i] = i % N > i / N ? 0 : i % N + 1, select[i % N] = 1;
    dtrevc_("R", "A", select, &n, t, &n, v, &n, v, &n, &n, &found, work, &info, 1L, 1L);
    return info || found != N;
"""


def test_what_an_output_holds_beforehand_changes_nothing(shop):
    program = shop.main(TRIANGULAR, link=LAPACK)
    results = [shop.same(program, held) for held in (0, -7, 12, 2**31 - 1)]
    assert {(r.flops, r.calls, *r.warnings) for r in results} == {
        (results[2].flops, 1, "lower_bound")
    }
    assert results[0].flops > 0


TRIDIAGONAL = """
    enum { N = 100 };
    static REAL d[N], e[N], w[N], z[N * N], work[20 * N];
    int n = N, none = 0, found, iwork[10 * N], failed[2 * N], info = 0;
    REAL low = 1, high = 2, tolerance = atof(argv[1]);
    for (int i = 0; i < N; i++) d[i] = i, e[i] = 1;
    CALL;
    return info;
"""
STEVX = {
    "fortran": '?stevx_("V", "A", &n, d, e, &low, &high, &none, &none, &tolerance, &found, w, z, &n, work, iwork, failed, &info, 1L, 1L)',
    "lapacke": "LAPACKE_?stevx(LAPACK_COL_MAJOR, 'V', 'A', n, d, e, low, high, 0, 0, tolerance, &found, w, z, n, failed)",
}


def tridiagonal(shop, call, precision="d"):
    body = TRIDIAGONAL.replace("CALL", call.replace("?", precision))
    real = {"s": "float", "d": "double"}[precision]
    link = [SYSTEM / "liblapacke.so.3", *LAPACK]
    return shop.main(body, f"-DREAL={real}", "-include", "lapacke.h", link=link)


@pytest.mark.parametrize("precision", "sd")
@pytest.mark.parametrize("interface", STEVX)
def test_a_tolerance_chooses_bisection(shop, interface, precision):
    program = tridiagonal(shop, STEVX[interface], precision)
    by_qr, by_bisection = 30 * 100**2 + 6 * 100**3, 150 * 100**2
    counts = [shop.same(program, tolerance).flops for tolerance in (0, -1, 1e-30)]
    assert counts == [by_qr, by_qr, by_bisection]


def test_asking_how_many_vectors_there_will_be_is_free(shop):
    call = """
        int ask = -1, room = 20 * N, integers = 10 * N;
        dstemr_("V", "A", &n, d, e, &low, &high, &none, &none, &found, w, z, &n, &ask, failed, &none, work, &room, iwork, &integers, &info, 1L, 1L);
        info |= z[0] != N
    """
    result = shop.run("--", tridiagonal(shop, call), 0)
    assert (result.status, result.calls) == (0, 0)
