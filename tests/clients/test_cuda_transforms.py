"""cuFFT and cuSPARSE. The descriptors are the real cuSPARSE's, and the rest are stand-ins."""

import pytest
from transforms import fft, real_fft

from lines import check_compiled_lines
from toolkit import CUDA, FLAGS, LIB, device

pytestmark = pytest.mark.heavy

PRELUDE = """
    #include <cufftXt.h>
    #include <cusparse.h>
    #include "gpu.h"
    #define D ((void *)256)
    #define CAPTURED(work) CUgraph graph; CUgraphExec exec; cuStreamBeginCapture(STREAM, 0); work; cuStreamEndCapture(STREAM, &graph); cuGraphInstantiateWithFlags(&exec, graph, 0); REPEAT(3) cuGraphLaunch(exec, 0)
    #define INDICES CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO
    #define MV(stream) cusparseSpMV(HANDLE(stream), 0, D, a, x, D, x, CUDA_R_32F, 0, D)
    int main(void) {
    cufftHandle p; size_t work; cusparseSpMatDescr_t a; cusparseDnVecDescr_t x; cusparseDnMatDescr_t b;
"""


def link(shop):
    driver = device(shop)
    stand_in = shop.library("libstandin.so", CUDA / "transforms.c", *FLAGS, link=[driver], prelude=False)  # fmt: skip
    return [stand_in, driver, LIB / "libcusparse.so.12"]


def test_cufft(shop):
    cases = {
        "cufftPlan1d(&p, 64, CUFFT_C2C, 10); cufftExecC2C(p, D, D, 1); cufftExecC2C(p, D, D, -1)": fft(64, 20),
        "device_status = 6; cufftExecC2C(p, D, D, 1); device_status = 0": 0,
        "cufftDestroy(p); cufftPlan2d(&p, 8, 16, CUFFT_R2C); cufftExecR2C(p, D, D)": 2240,
        "cufftPlan3d(&p, 4, 5, 6, CUFFT_Z2Z); cufftExecZ2Z(p, D, D, 1)": fft(120),
        "cufftPlanMany(&p, 2, (int[]){8, 16}, 0, 1, 0, 0, 1, 0, CUFFT_Z2D, 3); cufftExecZ2D(p, D, D)": 3 * 2240,
        "cufftCreate(&p); cufftMakePlan1d(p, 65, CUFFT_C2R, 2, &work); cufftExecC2R(p, D, D)": real_fft(65, 2),
        "cufftMakePlan2d(p, 8, 16, CUFFT_D2Z, &work); cufftExecD2Z(p, D, D)": 2240,
        "cufftMakePlan3d(p, 4, 5, 6, CUFFT_C2C, &work); cufftXtExec(p, D, D, 1)": fft(120),
        "cufftMakePlanMany(p, 1, (int[]){64}, 0, 1, 0, 0, 1, 0, CUFFT_C2C, 3, &work); cufftExecC2C(p, D, D, 1)": fft(64, 3),
        "cufftMakePlanMany64(p, 1, (long long[]){1L << 33}, 0, 1, 0, 0, 1, 0, CUFFT_C2C, 2, &work); cufftExecC2C(p, D, D, 1)": fft(2**33, 2),
        "cufftSetStream(p, STREAM); cufftXtMakePlanMany(p, 1, (long long[]){64}, 0, 1, 0, CUDA_C_16F, 0, 1, 0, CUDA_R_16F, 4, &work, CUDA_C_16F); CAPTURED(cufftXtExec(p, D, D, 1))": 3 * 3840,
    }  # fmt: skip
    result = check_compiled_lines(shop, PRELUDE, cases, *FLAGS, link=link(shop))
    assert {(site["kind"], "gpu" in site) for site in result.sites} == {("FFT", True)}


def test_cusparse(shop):
    cases = {
        "CHECK(!cusparseCreateCsr(&a, 50, 40, 79, D, D, D, INDICES, CUDA_R_32F) && !cusparseCreateDnVec(&x, 40, D, CUDA_R_32F)); MV(0)": 158,
        "device_status = 3; MV(0); device_status = 0": 0,
        "CAPTURED(MV(STREAM))": 3 * 158,
        "cusparseSpSV_solve(HANDLE(0), 0, D, a, x, x, CUDA_R_32F, 0, D)": 158,
        "CHECK(!cusparseCreateDnMat(&b, 50, 8, 50, D, CUDA_C_32F, CUSPARSE_ORDER_COL)); cusparseSpMM(HANDLE(0), 0, 0, D, a, b, D, b, CUDA_C_32F, 0, D)": 4 * 8 * 158,
        "cusparseSpSM_solve(HANDLE(0), 0, 0, D, a, b, b, CUDA_C_32F, 0, D)": 4 * 8 * 158,
        "CHECK(!cusparseDnMatSetStridedBatch(b, 3, 400)); cusparseSDDMM(HANDLE(0), 0, 1, D, b, b, D, a, CUDA_C_32F, 0, D)": 3 * 4 * 8 * 158,
        "CHECK(!cusparseCreateCoo(&a, 50, 40, 79, D, D, D, CUSPARSE_INDEX_32I, 0, CUDA_R_32F)); MV(0)": 158,
        "CHECK(!cusparseCreateBsr(&a, 25, 20, 30, 2, 2, D, D, D, INDICES, CUDA_R_32F, CUSPARSE_ORDER_ROW)); MV(0)": 2 * 30 * 4,
        "CHECK(!cusparseCreateBlockedEll(&a, 64, 64, 16, 32, D, D, CUSPARSE_INDEX_32I, 0, CUDA_R_32F)); MV(0)": 2 * 64 * 32,
    }  # fmt: skip
    result = check_compiled_lines(shop, PRELUDE, cases, *FLAGS, link=link(shop))
    assert {(site["kind"], "gpu" in site) for site in result.sites} == {("sparse", True)}


@pytest.mark.parametrize(
    "work",
    [
        "cufftCreate(&p); cufftExecC2C(p, D, D, 1)",
        "cusparseSpGEMM_compute(D, 0, 0, D, D, D, D, D, 0, 0, D, &work, D)",
    ],
)
def test_what_has_no_price_is_warned_of(shop, work):
    program = shop.compile(f"{PRELUDE} {work}; }}", *FLAGS, link=link(shop))
    assert "blind_spot" in shop.same(program).warnings
