"""PETSc's solvers, against its own count."""

import pytest

from harness import DEPS, PROGRAMS, SYSTEM, line_of

pytestmark = pytest.mark.heavy

SOURCE = PROGRAMS / "petsc_solve.c"
DEBIAN = next(SYSTEM.glob("libpetsc_real.so.*"), None)
ALONE = {"OMPI_MCA_btl": "self", "OMPI_MCA_pml": "ob1", "OMPI_MCA_ess_singleton_isolated": 1}
VERSIONS = pytest.mark.parametrize(
    "library",
    [
        pytest.param(DEBIAN, id="Debian"),
        pytest.param(DEPS / "science/lib/libpetsc.so", id="newest", marks=pytest.mark.soak),
    ],
)

SOLVERS = [
    "-ksp_type cg -pc_type jacobi",
    "-ksp_type gmres -pc_type ilu",
    "-ksp_type bcgs -pc_type sor",
    "-ksp_type cg -pc_type icc -mat_type sbaij -mat_ignore_lower_triangular",
    "-ksp_type bicg -pc_type none -mat_type baij -mat_block_size 2",
    "-ksp_type gmres -pc_type gamg -ksp_rtol 1e-30 -ksp_max_it 60",
]


def build(shop, library):
    return shop.compile(SOURCE, "-fPIC", link=[library], prelude=False)


@VERSIONS
def test_solves_are_near_petscs_own_count(shop, library):
    program = build(shop, library)
    for options in SOLVERS:
        result = shop.spy(program, *options.split(), **ALONE)
        print(options, result.flops / float(result.stdout))
        assert result.flops == pytest.approx(float(result.stdout), rel=0.15), options
        assert "blind_spot" not in result.warnings, options
        products = [site for site in result.sites if site["kind"] == "sparse"]
        assert products[0]["line"] == line_of(SOURCE.read_text(), "// solves")


@VERSIONS
def test_what_has_no_price_is_warned_of(shop, library):
    program = build(shop, library)
    for options, said in {
        "-ksp_type preonly -pc_type lu": "Over a fifth of PETSc's work",
        "-ksp_type preonly -pc_type cholesky": "Over a fifth of PETSc's work",
        "-ksp_type cg -pc_type hypre": "hypre computes",
        "-ksp_type preonly -pc_type lu -pc_factor_mat_solver_type superlu": "",
    }.items():
        result = shop.same(program, *options.split(), **ALONE)
        assert ("blind_spot" in result.warnings, said in result.stderr) == (bool(said), True), (
            options
        )


def test_each_rank_counts_its_own_rows(shop):
    mpirun = (
        "mpirun.openmpi",
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "btl",
        "self,vader",
    )
    result = shop.run("--", *mpirun, "-np", 2, build(shop, DEBIAN))
    own = [float(each) for each in result.stdout.split()]
    assert (len(own), result.flops) == (2, pytest.approx(sum(own), rel=0.15))
    assert "blind_spot" not in result.warnings


def test_budget_stops_a_solve(shop):
    result = shop.spy(build(shop, DEBIAN), FLOP_BUDGET="1M", **ALONE)
    assert (result.status != 0, result.stdout) == (True, "")
    assert 10**6 / 2 < result.flops <= 10**6


def test_anybody_may_have_a_function_called_matmult(shop):
    library = shop.library("libmine.so", "int MatMult(int a) { return a; }")
    assert shop.same(shop.main("G(); return MatMult(8) - 8;", library)).warnings == []
