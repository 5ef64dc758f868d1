"""Module procedures are named module::procedure. Each is told by the length of its ddot."""

import json
import shutil

import pytest

from harness import COMMAND, LIBRARY, G
from saved import save, site

SOURCE = """
    module waves
      real(8) :: x(9) = 1
      real(8), external :: ddot
      private :: hidden
      interface
        module subroutine separate()
        end
      end interface
    contains
      subroutine step()
        print *, ddot(1, x, 1, x, 1)
        call inner()
        call hidden(3)
        !$omp parallel num_threads(1)
        print *, ddot(4, x, 1, x, 1)
        !$omp end parallel
      contains
        subroutine inner()
          print *, ddot(2, x, 1, x, 1)
        end
      end
      subroutine hidden(n)
        print *, ddot(n, x, 1, x, 1)
      end
      subroutine for_c() bind(c, name="waves_for_c")
        print *, ddot(5, x, 1, x, 1)
      end
    end
    submodule (waves) detail
    contains
      module procedure separate
        print *, ddot(6, x, 1, x, 1)
        call helper()
      end
      subroutine helper()
        print *, ddot(7, x, 1, x, 1)
      end
    end
    module tides
    contains
      subroutine step()
        use waves, only: x, ddot
        print *, ddot(8, x, 1, x, 1)
      end
    end
    use waves
    use tides, only: other => step
    call step(); call for_c(); call separate(); call other()
    end
"""
BY_SYMBOL = {
    1: "waves::step",
    3: "waves::hidden",
    4: "waves::step",
    6: "waves::separate",
    7: "waves::detail::helper",
    8: "tides::step",
}


def names(result):
    return {s["flops"] // 2: s["function"] for s in result.sites}


@pytest.mark.parametrize("flags", ["-O0", "-O3", "-O2 -flto"])
def test_with_debugging_information(shop, flags):
    result = shop.same(shop.compile(SOURCE, "-fopenmp", *flags.split(), suffix=".f90"))
    assert names(result) == {**BY_SYMBOL, 2: "waves::step::inner", 5: "waves::for_c"}


@pytest.mark.parametrize("alone", [False, True], ids=["with the command", "library alone"])
def test_from_symbols(shop, alone):
    program = shop.compile(SOURCE, "-fopenmp", "-g0", "-O3", "-fno-inline", suffix=".f90")
    result = shop.spy(program, LD_PRELOAD=shutil.copy(LIBRARY, shop.folder) if alone else LIBRARY)
    assert {n: names(result)[n] for n in BY_SYMBOL} == BY_SYMBOL
    assert "tides::step (app+0x" in result.stderr


SYMBOLS = {
    "__heat_flow_MOD_time_step.constprop.0.isra.0": "heat_flow::time_step",
    "heat_flow_mp_time_step_": "heat_flow::time_step",
    "heat.fast_mp_step_": "heat::fast::step",
    "heat_MP_step_": "heat::step",
    "heat_mp_step_IP_inner_": "heat::step::inner",
    "heat_mp_step_.DIR.OMP.PARALLEL.2": "heat::step",
    "L_heat_mp_step2__41__par_region0_2_0": "heat::step2",
    "_QMheat_flowPtime_step": "heat_flow::time_step",
    "_QMheatSfastPstep": "heat::fast::step",
    "_QMheatFstepPinner": "heat::step::inner",
    "_QMheatPstep..omp_par": "heat::step",
}
NO_PROCEDURES = [
    "plain_step_",
    "big_mp_add",
    "__HASH_MOD_size",
    "_QMatrix",
    "a_mp_",
    "L_a_mp___par_",
]


def test_symbols_of_other_compilers(shop):
    expected = {**SYMBOLS, **{symbol: symbol for symbol in NO_PROCEDURES}}
    source = "".join(
        f'void f{n}(void) __asm__("{symbol}"); void f{n}(void) {{ REPEAT({n}) G(); }}\n'
        for n, symbol in enumerate(expected, start=1)
    )
    calls = "".join(f"f{n + 1}();" for n in range(len(expected)))
    result = shop.same(shop.compile(f"{source} int main(void) {{ {calls} }}", "-g0", "-O0"))
    assert [s["function"] for s in reversed(result.sites)] == list(expected.values())


def reported(shop, *arguments):
    result = shop.bare(COMMAND, "report", "--format", "json", *arguments)
    assert result.status == 0, result
    return [(s["function"], s["flops"]) for s in json.loads(result.stdout)["sites"]]


@pytest.mark.parametrize(
    "condition",
    [
        "function=waves::step",
        "function=step",
        "function=__waves_MOD_step",
        "function=__waves_MOD_*",
        "function=waves_mp_step_",
        "waves_MOD_step",
        "function!=mix",
    ],
)
def test_old_spellings_match_in_filters(shop, condition):
    path = save(shop, "new.json", site(function="waves::step"), site(20, function="tides::mix"))
    assert reported(shop, "--filter", condition, path) == [("waves::step", G)]


@pytest.mark.parametrize(
    ("spelling", "place"),
    [
        ("step", {"file": "/src/waves.f90"}),
        ("__waves_MOD_step", {"file": None, "line": None, "offset": 4660}),
    ],
)
def test_old_spellings_match_in_merges_and_diffs(shop, spelling, place):
    old = save(shop, "old.json", site(function=spelling, **place))
    new = save(shop, "new.json", site(function="waves::step", flops=2 * G, **place))
    assert reported(shop, old, new) == reported(shop, new, old) == [("waves::step", 3 * G)]
    result = shop.bare(COMMAND, "diff", old, new, "--fail-above", "100%")
    assert (result.status, result.stdout.count("dgemm")) == (0, 1)
