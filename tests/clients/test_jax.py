"""JAX on the CPU. Each count is worked out by hand from docs/counting.md."""

import sys

import pytest
from transforms import fft, real_fft

from harness import DEPS, G, line_of
from lines import check_lines, run_lines

pytestmark = pytest.mark.heavy

VERSIONS = pytest.mark.parametrize(
    "python",
    [
        pytest.param(sys.executable, id="own"),
        pytest.param(DEPS / "jax-0.6/bin/python", id="0.6", marks=pytest.mark.soak),
    ],
)

PRELUDE = """
    import jax, jax.numpy as jnp, numpy as np
    from jax import jit, lax
    def x(*shape, type="f4"): return np.ones(shape, type)
    a, b, square = x(10, 30), x(30, 20), x(30, 30)
    layer = jit(lambda a, b: jnp.tanh(a @ b))
    def step(f, *inputs): return jit(jax.value_and_grad(lambda *v: (f(*v) ** 2).sum(), range(len(inputs))))(*inputs)
    def conv(stride=1, padding="VALID", **options): return lambda a, w: lax.conv_general_dilated(a, w, (stride,) * (a.ndim - 2), padding, **options)
    layers = lambda a, ws: lax.scan(lambda a, w: (a @ w, None), a, ws)[0]
"""
SQUARE = 2 * 10 * 30 * 30


@VERSIONS
def test_products_convolutions_transforms_and_loops(shop, python):
    cases = {
        "jnp.asarray(a) @ b": G,
        "for _ in range(3): layer(a, b)": 3 * G,
        "layer.lower(a, square).compile()": 0,
        "jit(jax.vmap(layer, (0, None)))(x(5, 10, 30), b)": 5 * G,
        "step(jnp.matmul, a, b)": 3 * G,
        "layer(x(10, 30, type='c8'), x(30, 20, type='c8'))": 4 * G,
        "jit(jax.vmap(jnp.dot))(x(5, 30), x(5, 30))": 300,
        "jit(lambda a: jnp.einsum('ij,ij->ij', a, a) + a * a)(a)": 0,
        # Each takes the address of one that has gone.
        "for n in range(1, 12): jit(lambda a, b: a @ b)(x(n, 30), b); jax.clear_caches()": 66 * G // 10,
        "step(conv(2), x(2, 4, 17, 17), x(8, 4, 3, 3))": 3 * 2 * 2 * 8 * 64 * 4 * 9,
        "step(conv(1, 'SAME'), x(2, 4, 2, 2), x(8, 4, 3, 3))": 3 * 2 * 2 * 8 * 4 * 4 * 9,
        "step(conv(1, 'SAME', feature_group_count=4), x(2, 4, 8, 8), x(4, 1, 3, 3))": 3 * 2 * 2 * 4 * 64 * 9,
        "step(conv(rhs_dilation=[2]), x(2, 4, 20), x(8, 4, 5))": 3 * 2 * 2 * 8 * 12 * 4 * 5,
        "step(lambda a, w: lax.conv_transpose(a, w, (2, 2), 'VALID'), x(2, 7, 7, 4), x(3, 3, 4, 8))": 3 * 2 * 2 * 4 * 49 * 8 * 9,
        "step(lambda a, w: lax.conv_transpose(a, w, (1, 1), 'VALID'), x(2, 1, 1, 4), x(4, 4, 4, 8))": 3 * 2 * 2 * 4 * 8 * 16,
        "jnp.fft.fft2(x(3, 8, 16, type='c8')); jnp.fft.irfft(jnp.fft.rfft(x(4, 64)))": fft(128, 3) + real_fft(64, 8),
        "jit(layers)(a, x(7, 30, 30))": 7 * SQUARE,
        "step(layers, a, x(7, 30, 30))": 21 * SQUARE,
        "jit(lambda a, ws: lax.fori_loop(2, 5, lambda i, a: layers(a, ws), a))(a, x(7, 30, 30))": 21 * SQUARE,
        "jit(lambda a, ws: lax.scan(lambda a, w: (a @ w, None), a, ws, unroll=3, reverse=True)[0])(a, x(7, 30, 30))": 7 * SQUARE,
        "jit(lambda a, w: lax.cond(a.sum() > 0, lambda: a @ w, lambda: -a @ w))(a, square)": SQUARE,
        "jit(lambda a: lax.while_loop(lambda a: a.sum() > 1, lambda a: a / 2, a))(a)": 0,
        "jax.random.normal(jax.random.key(0), (9,)); jnp.sort(a)": 0,
    }  # fmt: skip
    check_lines(shop, python, PRELUDE, cases)


@VERSIONS
def test_what_depends_on_data_is_a_lower_bound(shop, python):
    cases = {
        "jit(lambda a, w: lax.while_loop(lambda a: a.max() < 1e6, lambda a: a @ w, a @ w))(a, square)": (SQUARE, 0),
        "jit(lambda a, w: lax.switch(a.sum().astype(int), [lambda: a @ w @ w, lambda: a @ w]))(a, square)": (SQUARE, 0),
    }  # fmt: skip
    result, counted = run_lines(shop, python, PRELUDE, cases)
    assert (counted, result.warnings) == (cases, ["lower_bound"])
    bounds = {site["routine"] for site in result.sites if site["accuracy"] == "lower_bound"}
    assert bounds == {"while_loop", "cond"}


@VERSIONS
def test_several_devices_and_lapack(shop, python):
    source = f"""{PRELUDE}
    from jax.sharding import Mesh, NamedSharding, PartitionSpec
    rows = NamedSharding(Mesh(jax.devices(), "rows"), PartitionSpec("rows"))
    jax.block_until_ready([
        layer(jax.device_put(a, rows), b),
        jax.pmap(jnp.matmul)(x(2, 10, 30), x(2, 30, 20)),
        jnp.linalg.cholesky(jnp.eye(10)),
    ])
    """
    devices = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    result = shop.spy(python, shop.write("app.py", source), **devices)
    with_scipys_lapack, with_its_own = (
        ({"dot": 3 * G, "spotrf": 385}, []),
        ({"dot": 3 * G}, ["blind_spot"]),
    )
    is_older = (
        shop.bare(python, "-c", "import jax; assert jax.__version_info__ < (0, 11)").status == 0
    )
    assert (result.by_routine, result.warnings) == (
        with_scipys_lapack if is_older else with_its_own
    )


def test_the_persistent_cache_gives_estimates(shop):
    script = shop.write("app.py", f"{PRELUDE}    print(jit(layers)(a, x(7, 30, 30)).sum())")
    cache = {"JAX_COMPILATION_CACHE_DIR": "cache", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0}
    cold, warm = (shop.spy(sys.executable, script, **cache) for _ in range(2))
    assert [(each.flops, each.sites[0]["exact"]) for each in (cold, warm)] == [
        (7 * SQUARE, True),
        (7 * SQUARE, False),
    ]


def test_blocks_budgets_and_regions_after_a_late_import(shop):
    source = f"""{PRELUDE}
    layer(a, b)
    import flopspy
    with flopspy.count() as block, flopspy.region("both"):
        layer(a, b), layer(a, square)  # both
    report = block.report().profile
    print(block.total_flops, report["regions"][0]["flops"], *{{site["line"] for site in report["sites"]}})
    try:
        with flopspy.flop_budget({3 * G}):
            for done in range(9): layer(a, b)
    except flopspy.FLOPBudgetExceeded: print(done)
    """
    total = str(G + SQUARE)
    assert shop.python(source).stdout.split() == [total, total, str(line_of(source, "# both")), "3"]


def test_an_accelerator_is_left_to_its_libraries(shop):
    plugin = shop.library("xla_cuda_plugin.so", "void GetPjrtApi() {}")
    source = f"{PRELUDE}    import ctypes; ctypes.CDLL('{plugin}'); layer(a, b); a @ b"
    result = shop.spy(sys.executable, shop.write("app.py", source))
    assert (result.by_routine, "JAX on a GPU" in result.stderr) == ({"sgemm": G}, True)
    result = shop.spy(sys.executable, "app.py", JAX_PLATFORMS="cpu")
    assert (result.by_routine, result.warnings) == ({"sgemm": G, "dot": G}, [])


def test_a_sparse_product_is_warned_of(shop):
    source = f"{PRELUDE}    from jax.experimental import sparse; sparse.BCOO.fromdense(square) @ b"
    assert "blind_spot" in shop.spy(sys.executable, shop.write("app.py", source)).warnings


def test_a_jaxlib_without_those_symbols_is_left_alone(shop):
    library = shop.library("libjax_common.so", "")
    result = shop.same(shop.main(f'CHECK(dlopen("{library}", RTLD_NOW));', link=()))
    assert "A JAX that flopspy does not recognise" in result.stderr
