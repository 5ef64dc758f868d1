"""The routine table against the vendors' headers, and its formulas against BLAS++ and LAPACK++."""

import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

import headers
from formulas import table
from harness import BUILD, CLIENTS, DEPS, PROGRAMS, REFERENCE, ROOT
from interpose.backends.blas.generate import declared_words

ROUTINES = {routine.name: routine for routine in table.load()}
INCLUDE = Path("/usr/include")
WHEEL = Path(sysconfig.get_path("purelib")) / "scipy_openblas32/include"
HEAVY = pytest.mark.heavy

# Other names that headers give the arguments that we read.
SYNONYMS = {"kd": ("k", "kb"), "nz": ("n",), "batch_size": ("group_size",)}


def routine_and_form(name, header):
    match = re.fullmatch(r"(?:scipy_)?(cblas_|LAPACKE_)?(\w+?)(_sub|_work|_)?", name)
    form = {
        (None, "_"): "FORTRAN",
        (None, None): "FORTRAN" if header.name == "mkl_blas.h" else None,
        ("cblas_", None): "CBLAS",
        ("cblas_", "_sub"): "CBLAS_SUB",
        ("LAPACKE_", None): "LAPACKE",
        ("LAPACKE_", "_work"): "LAPACKE_WORK",
    }.get((match[1], match[3]))
    routine = ROUTINES.get(match[2])
    if routine and routine.result == "complex" and header.name == "mkl_blas.h":
        form = "FORTRAN_RESULT_FIRST"
    return routine, form


@pytest.mark.parametrize(
    ("header", "least"),
    [
        (INCLUDE / sysconfig.get_config_var("MULTIARCH") / "cblas-netlib.h", 130),
        (INCLUDE / "lapacke.h", 3000),
        pytest.param(WHEEL / "cblas.h", 160, marks=HEAVY),
        pytest.param(CLIENTS / "include/mkl_cblas.h", 230, marks=HEAVY),
        pytest.param(CLIENTS / "include/mkl_blas.h", 230, marks=HEAVY),
        pytest.param(CLIENTS / "include/mkl_lapacke.h", 2000, marks=HEAVY),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_signatures_match_the_header(header, least):
    checked, wrong = 0, []
    for name, prototype in headers.prototypes(header).items():
        routine, form = routine_and_form(name, header)
        ours = routine and form and declared_words(routine, form)
        if not ours:
            continue
        words = [p for p in prototype.parameters if not p.is_floating and p.type != "size_t"]
        theirs = [re.sub("_array$", "", p.name) for p in words]
        read = [p.name for p in routine.formula.parameters] + ["lwork", "batch_size", "group_count"]
        misplaced = [
            mine
            for mine, declared in zip(ours, theirs)
            if mine in read
            and declared not in (mine, *SYNONYMS.get(mine, ()))
            and not ("gemmt" in name and (mine, declared) == ("n", "m"))
        ]
        checked += 1
        if misplaced or len(ours) != len(theirs):
            wrong.append((name, ours, theirs))
    assert wrong == []
    assert checked >= least


def test_every_reference_routine_that_does_arithmetic_has_a_row():
    symbols = subprocess.run(["nm", "-D", *REFERENCE], capture_output=True, text=True, check=True)
    names = re.findall(r" T (?:cblas_)?([a-z0-9]+?)(?:_?sub)?_?$", symbols.stdout, re.MULTILINE)
    no_arithmetic = r".(copy|swap|cabs1)|i.amax|lsame|xerbla"
    assert len(names) > 290
    assert {n for n in names if n not in ROUTINES and not re.fullmatch(no_arithmetic, n)} == set()


@HEAVY
def test_formulas_agree_with_blaspp_and_lapackpp(shop):
    command = ["g++", "-std=c++17", PROGRAMS / "against_flops_hh.cpp", BUILD / "libcore.a"]
    assert shop.bare(*command, f"-I{ROOT}", f"-I{DEPS}/headers/include").stderr == ""
    result = shop.bare("./a.out")
    assert result.status == 0, result
    assert int(result.stdout) > 10_000
