"""Installed libraries and generated code are not the user's."""

import pytest

from harness import REFERENCE
from versions import PYTHONS

CORE = "void core(void) { BIG(); }"


def files(result):
    return [site["file"].rpartition("/")[2] for site in result.sites]


def lines(result):
    return [(site["file"].rpartition("/")[2], site["line"]) for site in result.sites]


CONDA_RECORD = '{"depends": [%s], "files": ["lib/libcore.so"]}' % ('"libgcc", ' * 3000 + '"blas"')


@pytest.mark.parametrize(
    ("prefix", "name", "text", "is_installed"),
    [
        ("env", "conda-meta/core-2.0-h0.json", CONDA_RECORD, True),
        ("core-2.0-abcdef", ".spack/spec.json", "{}", True),
        ("core/2.0-foss", "easybuild/reprod/core.eb", "", True),
        ("Cellar/core/2.0", "INSTALL_RECEIPT.json", "{}", True),
        ("library/core", "Meta/package.rds", "", True),
        ("nix/store/abcdef-core", "README", "", True),
        (".julia/artifacts/abcdef", "README", "", True),
        ("env", "conda-meta/other-1.0-h0.json", '{"files": ["lib/libcore.so.1"]}', False),
        ("core-main-abcdef", ".spack/spec.json", '{"parameters": {"dev_path": "/src"}}', False),
        ("home", ".spack/config.yaml", "", False),
        ("home", "easybuild/sources/README", "", False),
    ],
    ids=lambda value: str(value)[:24],
)
def test_library_in_a_prefix(shop, prefix, name, text, is_installed):
    shop.write(f"{prefix}/{name}", text)
    core = shop.library(f"{prefix}/lib/libcore.so", CORE, link=REFERENCE)
    result = shop.same(shop.main("void core(void); core();", link=[core]))
    assert files(result) == ["app.c" if is_installed else "libcore.so.c"]


def test_installed_program_is_shown_in_its_own_prefix(shop):
    for prefix in ("core", "model"):
        shop.write(f"{prefix}/.spack/spec.json", "{}")
    core = shop.library("core/lib/libcore.so", CORE, link=REFERENCE)
    source = "void core(void); void advance(void) { core(); }"
    own = shop.library("model/lib/libmodel.so", source, link=[core])
    program = shop.main("void advance(void); advance();", name="model/bin/model", link=[own])
    assert files(shop.same(program)) == ["libmodel.so.c"]


def test_header_of_an_installed_library(shop):
    shop.write("core/.spack/spec.json", "{}")
    header = shop.write("core/include/core.h", f"static inline {CORE}")
    assert files(shop.same(shop.compile(f'#include "{header}"\nint main(void) {{ core(); }}'))) == [
        "app.c"
    ]


GENERATOR = f"""
    import ctypes
    ddot, x = ctypes.CDLL("{REFERENCE[0]}").ddot_, (ctypes.c_double * 9)()
    def ref(n): return ctypes.byref(ctypes.c_int(n))
    def make(file):
        space = dict(globals())
        exec(compile("\\n" * 40 + "def made(n): ddot(ref(n), x, ref(1), x, ref(1))", file, "exec"), space)
        return space["made"]
    def apply(function, n):
        for _ in range(50): function(n)
"""
USER = """\
from maker import apply, make
apply(make("<string>"), 9)
make("<string>")(8)
apply(make("<lambdifygenerated-1>"), 7)
made = make("<attrs generated init Point>")
def callback(n):
    made(n)
apply(callback, 6)
apply(
    lambda n: made(n), 5)
exec("\\n\\nmade(4)")
"""
USERS_LINES = [2, 4, 7, 10, 3, 11]


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("{python} fit.py", "fit.py"),
        ("{python} -m fit", "fit.py"),
        ('{python} -uc "$(cat fit.py)"', "<string>"),
        ("{python} < fit.py", "<stdin>"),
        ("{python} cell.py", "<ipython-input-3-0a1b>"),
    ],
)
@pytest.mark.parametrize("python", PYTHONS)
def test_generated_code_is_shown_at_the_line_that_ran_it(shop, python, command, file):
    packages = shop.write("site-packages/maker.py", GENERATOR).parent
    shop.write("fit.py", USER)
    shop.write("cell.py", f"exec(compile(open('fit.py').read(), '{file}', 'exec'))")
    result = shop.same("sh", "-c", command.format(python=python), PYTHONPATH=packages)
    assert lines(result) == [(file, line) for line in USERS_LINES]
