"""Netlib's own test programs, from Debian's libblas-test and liblapack-test."""

import re

import pytest

from harness import OPENBLAS, SYSTEM

pytestmark = pytest.mark.heavy

BLAS_TESTS = [(f"xblat1{p}", None) for p in "sdcz"] + [(f"x{p}cblat1", None) for p in "sdcz"]
BLAS_TESTS += [(f"xblat{level}{p}", f"{p}blat{level}.in") for p in "sdcz" for level in (2, 3)]
BLAS_TESTS += [(f"x{p}cblat{level}", f"{p}in{level}") for p in "sdcz" for level in (2, 3)]

EIGEN_INPUTS = (
    "nep sep se2 svd glm gqr gsv csd lse ?ec ?ed ?gg ?gd ?sb ?sg ?bal ?bak ?gbal ?gbak ?bb"
)
LAPACK_TESTS = [("xlintstds", "dstest.in"), ("xlintstzc", "zctest.in")]
for p in "sdcz":
    LAPACK_TESTS += [(f"xlintst{p}", f"{p}test.in"), (f"xlintstrf{p}", f"{p}test_rfp.in")]
    LAPACK_TESTS += [(f"xeigtst{p}", f"{name.replace('?', p)}.in") for name in EIGEN_INPUTS.split()]

# CI runs double precision on the reference libraries. The soak runs the rest.
IN_CI = {"xlintstd", "xlintstds", "xlintstrfd", "xeigtstd"}


def outcome(shop, run, folder, program, input_name, search_path):
    with open(folder / input_name if input_name else "/dev/null") as data:
        # Some hold their matrices on the stack.
        command = ["sh", "-c", f"ulimit -s unlimited; exec {folder / program}"]
        settings = {"LD_LIBRARY_PATH": search_path, "OPENBLAS_NUM_THREADS": 1}
        result = run(*command, popen={"stdin": data}, timeout=1800, **settings)
    summaries = [path.read_text() for path in shop.folder.glob("*.out")]
    return result, re.sub(r"Total time used.*", "", result.stdout + "".join(summaries))


def check(shop, *arguments):
    bare, expected = outcome(shop, shop.bare, *arguments)
    result, text = outcome(shop, shop.spy, *arguments)
    assert (result.status, text) == (bare.status, expected)
    assert bare.status == 0
    assert re.search("pass|largest test error", text, re.IGNORECASE)
    assert result.calls > 0


@pytest.mark.parametrize(("program", "input_name"), BLAS_TESTS)
def test_reference_blas(shop, program, input_name):
    check(shop, SYSTEM / "blas", program, input_name, SYSTEM / "blas")


# The CBLAS tests of levels 2 and 3 need a variable that only the reference library has.
@pytest.mark.parametrize(
    ("program", "input_name"), [t for t in BLAS_TESTS if not re.search("cblat[23]", t[0])]
)
def test_openblas(shop, program, input_name):
    check(shop, SYSTEM / "blas", program, input_name, OPENBLAS[0].parent)


@pytest.mark.parametrize(
    ("program", "input_name"),
    [pytest.param(*t, marks=[] if t[0] in IN_CI else [pytest.mark.soak]) for t in LAPACK_TESTS],
)
def test_lapack(shop, program, input_name):
    check(shop, SYSTEM / "lapack", program, input_name, f"{SYSTEM}/lapack:{SYSTEM}/blas")
