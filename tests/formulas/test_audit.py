"""Every row of the LAPACK tables, against LAPACK's manual and the FLOPs that it really executes."""

import collections
import re

import pytest

from formulas import table
from harness import MKL, OPENBLAS
from interpose.backends.blas.generate import WORKSPACE_SIZES
from lapack_audit.calls import Call, calls_of, letters, parameters
from lapack_audit.replay import Replayer

pytestmark = pytest.mark.heavy

ROUTINES = {r.name: r for r in table.load() if r.formula.lapack and not r.is_on_gpu}
FAMILIES = collections.defaultdict(list)
for routine in ROUTINES.values():
    if routine.formula.function:
        FAMILIES[routine.name[1:]].append(routine.name)

# Either side of 75, where the Hessenberg QR iteration changes its method.
SIZES = (32, 80)


def with_manual(routine):
    """Each of the table's arguments, with what LAPACK says of the one in its place."""
    arguments = [a for a in routine.arguments if a.name != "layout" and a.mark != "+"]
    return zip(arguments, parameters(routine.name), strict=True)


def test_only_inputs_are_read():
    read = [
        (routine.name, argument.name, parameter.name, parameter.direction)
        for routine in ROUTINES.values()
        for argument, parameter in with_manual(routine)
        if argument in routine.formula.parameters
    ]
    assert len(read) > 2000
    assert [entry for entry in read if entry[2:] != (entry[1], "in")] == []


def test_every_way_to_ask_for_workspace_is_known():
    asking = {
        argument.name
        for routine in ROUTINES.values()
        for argument, parameter in with_manual(routine)
        if parameter.asks_for_workspace
    }
    assert {"lwork", "nzc"} <= asking <= WORKSPACE_SIZES


def test_the_audit_has_a_valid_call_for_every_job_of_every_formula(shop):
    names = [name for family in FAMILIES.values() for name in family if name[0] in "dz"]
    assert {name[1:] for name in names} == set(FAMILIES)
    calls = [call for name in names for call in calls_of(name, 16)]
    tried = collections.defaultdict(set)
    for call, _ in Replayer(shop).counted(calls):
        tried[call.routine] |= set(call.values.items())
    assert set(tried) == set(names)
    untried = [
        (name, argument.name, letter)
        for name in names
        for argument, parameter in with_manual(ROUTINES[name])
        if argument.mark == "'" and argument in ROUTINES[name].formula.parameters
        for letter in letters(name, parameter)
        if (parameter.name, letter) not in tried[name]
    ]
    # LAPACK documents vectors for its two-stage drivers, but rejects them.
    assert [
        entry for entry in untried if entry[1:] != ("jobz", "V") or "2stage" not in entry[0]
    ] == []


def tolerance(routine):
    """Exact counts leave out the cost of blocking. Compiled complex arithmetic wastes more."""
    return 2 if routine.formula.accuracy == "EXACT" and not routine.is_complex else 4


def check(shop, calls):
    replayer = Replayer(shop)
    counted = replayer.counted(calls)
    assert {call.routine for call, _ in counted} == {call.routine for call in calls} != set()
    executed = replayer.executed([call for call, _ in counted])
    wrong = [
        f"{call}: counted {ours:,}, executed {theirs:,}"
        for (call, ours), theirs in zip(counted, executed)
        if max(ours, theirs) > tolerance(ROUTINES[call.routine]) * min(ours, theirs)
    ]
    assert not wrong, "\n".join(wrong)


def test_executed_flops_are_measured_rightly(shop):
    calls = [Call(p + "getrs", {"trans": "N", "n": 100, "nrhs": 10}) for p in "sdcz"]
    real, double, *complexes = Replayer(shop).executed(calls)
    assert real == double == 10 * (2 * 100**2 - 100)
    # The compiler's complex multiply-add is 10 FLOPs, of which it discards 2.
    assert complexes == pytest.approx([5 * real] * 2, rel=0.02)


def test_a_sample_is_near_what_is_executed(shop):
    names = "dsyevx zheevr dstevx sstevr zstemr zstedc dgesdd dgelsd dgeev dgbtrf dorghr dlarfb"
    names += " zunmbr dsygst dsbtrd cgetrf"
    check(shop, [call for name in names.split() for call in calls_of(name, SIZES[0])])


@pytest.mark.soak
@pytest.mark.parametrize("family", FAMILIES)
def test_every_formula_is_near_what_is_executed(shop, family):
    check(shop, [c for name in FAMILIES[family] for size in SIZES for c in calls_of(name, size)])


@pytest.mark.soak
@pytest.mark.parametrize(
    ("name", "size"),
    [("dstemr", 768), ("dstevr", 768), ("dstevd", 768), ("dgelsd", 256), ("dsyevd", 400)],
)
def test_methods_that_gain_with_size_are_near_at_a_larger_one(shop, name, size):
    check(shop, list(calls_of(name, size)))


def test_work_that_arguments_fix_counts_the_same_under_each_library(shop):
    fixed = r"[dz](larf[btx]?|lasr|(or|un)[gm][bht]r|(sy|he)gst|(or|un)[gm]2r|tfsm|[sh]frk|tpm?qrt|gghrd|gebak)"
    names = [name for name in ROUTINES if re.fullmatch(fixed, name)]
    expected = Replayer(shop).counted([call for name in names for call in calls_of(name, 64)])
    assert {call.routine for call, flops in expected if flops} == set(names)
    for library in (OPENBLAS, MKL):
        replayer = Replayer(shop, library, OPENBLAS_NUM_THREADS=2, MKL_THREADING_LAYER="GNU")
        assert replayer.counted([call for call, _ in expected]) == expected
