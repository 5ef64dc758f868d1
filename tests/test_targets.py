"""Tests again: on another processor, on the oldest glibc, and with our own code sanitized."""

import os
import subprocess
import sys

import pytest

from harness import BUILD, ROOT

pytestmark = [pytest.mark.heavy, pytest.mark.long]


INTERPOSER = ["interpose/bind/test_binder.py", "interpose/charge/test_nesting.py"]
BLAS = [*INTERPOSER, "interpose/backends/test_conventions.py"]
BLAS += ["interpose/backends/test_transposes.py::test_one_line_alternates_every_pair_of_letters"]
BLAS += ["interpose/backends/test_transposes.py::test_cblas_is_shown_as_it_was_called"]
BLAS += ["interpose/charge/test_changing_sizes.py"]
DETOURS = "interpose/bind/test_detours.py"
LATE_POINTERS = "interpose/process/test_late_pointers.py"
BUDGET = "ledger/test_budget.py"
# These fail under a sanitizer by themselves, or start a program that lacks its runtime.
UNSANITARY = ["origin", "dlmopen", "DEEPBIND", "wholly_static", "fsanitize", "pool", "joblib", "other_programs", "each_program"]  # fmt: skip


def passed(files, left_out, target, build=None, **variables):
    options = ["-m", "not heavy", "-k", f"not ({' or '.join(left_out)})", "-p", "no:cacheprovider"]
    variables.update(FLOPSPY_TARGET=target, FLOPSPY_BUILD=build or f"{BUILD}-{target}")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--tb=short", *options, *files],
        cwd=ROOT / "tests",
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-20000:]
    return int(done.stdout.splitlines()[-1].split()[0])


def test_aarch64():
    # The emulator has no seccomp, no room for a shadow memory, and no exec of its own programs.
    left_out = ["forbids_patching", "fsanitize and address", "wholly_static", "silent_zero and run"]
    left_out += ["past_a_signal_handler"]  # Arm's signal frames have no unwind tables
    left_out += ["python_lines"]
    left_out += ["few_of_the_librarys_pages"]  # the emulator's own would be counted
    files = [*BLAS, DETOURS, "interpose/site/test_unwinding.py", LATE_POINTERS]
    assert passed(files, left_out, "aarch64") > 100


def test_aarch64_without_sve():
    registers = "interpose/bind/test_binder.py::test_static_routine_keeps_the_registers_that_its_caller_relies_on"  # fmt: skip
    files = [DETOURS, registers, "interpose/process/test_c_api.py::test_header_works_with_and_without_the_library"]  # fmt: skip
    assert passed(files, ["intel"], "aarch64", QEMU_CPU="neoverse-n1") > 12


def test_glibc_2_28():
    left_out = ["wholly_static", "exception", "openmp", "workers_of", "unwinder"]
    left_out += ["loaders_lock and (handle or nothing)"]  # there, the program deadlocks by itself
    left_out += ["open_libraries"]  # Debian's BLAS needs a later glibc
    files = [*INTERPOSER, "interpose/charge/test_locks.py", "interpose/process/test_small_tools.py"]
    assert passed(files, left_out, "glibc-2.28", BUILD) > 45


def findings(folder):
    return "".join(path.read_text() for path in folder.iterdir())


def test_address_and_undefined_behaviour_sanitizers(tmp_path):
    files = [*INTERPOSER, BUDGET, "test_units.py", "base", "report", "cli/test_views.py", "cli/test_diff.py", "cluster/test_merging.py"]  # fmt: skip
    options = f"detect_leaks=0:log_path={tmp_path}/log"
    count = passed(files, [*UNSANITARY, "around_a_hosts", "setcontext"], "asan", ASAN_OPTIONS=options, UBSAN_OPTIONS=options)  # fmt: skip
    assert (count > 150, findings(tmp_path)) == (True, "")


def test_thread_sanitizer(tmp_path):
    # It cannot follow libgomp, delays signals, and keeps no shadow for a page of code.
    left_out = [*UNSANITARY, "openmp", "workers_of", "signal", "noseparate"]
    left_out += ["static_blas and openblas"]  # nor how the threads of a static OpenBLAS take turns
    options = f"atexit_sleep_ms=0:report_signal_unsafe=0:suppressions={ROOT}/tests/races.supp:log_path={tmp_path}/log"
    count = passed([*INTERPOSER, BUDGET], left_out, "tsan", TSAN_OPTIONS=options)
    assert (count > 70, findings(tmp_path)) == (True, "")
