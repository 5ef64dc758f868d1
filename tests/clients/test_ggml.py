"""ggml and llama.cpp. Each count is worked out by hand from the tensors' sizes."""

import json
import signal

import pytest

from harness import CLIENTS, COMMAND, DEPS, ROOT, TENSORFLOW, line_of
from lines import check_compiled_lines

pytestmark = pytest.mark.heavy

OLDER = DEPS / "llama-5649"
VERSIONS = pytest.mark.parametrize(
    "prefix",
    [pytest.param(CLIENTS, id="9222"), pytest.param(OLDER, id="5649", marks=pytest.mark.soak)],
)

PRELUDE = """
    #include <ggml-backend.h>
    #include <ggml-cpu.h>
    #define T(type, ...) ggml_set_zero(ggml_new_tensor(c, GGML_TYPE_##type, sizeof((int64_t[]){__VA_ARGS__}) / 8, (int64_t[]){__VA_ARGS__}))
    #define GRAPH(node) g = ggml_new_graph(c); ggml_build_forward_expand(g, node)
    #define RUN(node) GRAPH(node); CHECK(!ggml_graph_compute_with_ctx(c, g, 2))
    #define PRODUCT ggml_mul_mat(c, ggml_set_name(T(F32, 64, 48), "blk.0.100%.weight"), T(F32, 64, 10))
    int main(void) {
    struct ggml_context *c = ggml_init((struct ggml_init_params){.mem_size = 64 << 20});
    struct ggml_cgraph *g;
    ggml_backend_t cpu = ggml_backend_cpu_init();
"""
PRODUCT = 2 * 64 * 48 * 10


def options(prefix):
    return {"link": [prefix / "lib/libggml-cpu.so", prefix / "lib/libggml-base.so"]}


def build(shop, source):
    return shop.compile(source, f"-I{CLIENTS}/include", **options(CLIENTS))


@VERSIONS
def test_each_operation(shop, prefix):
    cases = {
        "RUN(ggml_relu(c, PRODUCT))": PRODUCT,
        "CHECK(!ggml_backend_graph_compute(cpu, g))": PRODUCT,
        "CHECK(!ggml_backend_graph_plan_compute(cpu, ggml_backend_graph_plan_create(cpu, g)))": PRODUCT,
        "PRODUCT; RUN(ggml_relu(c, T(F32, 5)))": 0,
        "RUN(ggml_mul_mat(c, T(F32, 64, 48, 2), T(F32, 64, 10, 6)))": 6 * PRODUCT,
        "RUN(ggml_mul_mat(c, T(Q4_0, 128, 32), T(F32, 128, 5)))": 2 * 32 * 5 * 128,
        "struct ggml_tensor *ids = T(I32, 2, 7); for (int i = 0; i < 14; i++) ((int *)ids->data)[i] = i % 8; RUN(ggml_mul_mat_id(c, T(F16, 64, 16, 8), T(F32, 64, 1, 7), ids))": 2 * 16 * 64 * 7 * 2,
        "RUN(ggml_out_prod(c, T(F32, 6, 9), T(F32, 5, 9)))": 2 * 6 * 5 * 9,
        "RUN(ggml_flash_attn_ext(c, T(F32, 32, 2, 4), T(F16, 32, 56, 2), T(F16, 32, 56, 2), NULL, 1, 0, 0))": 2 * 4 * 2 * 56 * 64,
        "RUN(ggml_conv_2d(c, T(F16, 3, 3, 4, 8), T(F32, 10, 12, 4, 2), 1, 1, 0, 0, 1, 1))": 2 * 2 * 8 * 80 * 4 * 9,
        "RUN(ggml_conv_2d_dw_direct(c, T(F32, 3, 3, 1, 4), T(F32, 10, 12, 4, 2), 1, 1, 0, 0, 1, 1))": 2 * 2 * 4 * 80 * 9,
        "RUN(ggml_conv_transpose_1d(c, T(F32, 5, 6, 4), T(F32, 7, 4), 2, 0, 1))": 2 * 4 * 7 * 6 * 5,
        "RUN(ggml_conv_transpose_2d_p0(c, T(F16, 3, 3, 6, 4), T(F32, 5, 7, 4, 1), 2))": 2 * 4 * 35 * 6 * 9,
        "RUN(ggml_ssm_conv(c, T(F32, 3 + 5, 16, 2), T(F32, 4, 16)))": 2 * 2 * 16 * 5 * 4,
    }  # fmt: skip
    if prefix != OLDER:
        cases |= {
            "RUN(ggml_conv_2d_direct(c, T(F32, 3, 3, 4, 8), T(F32, 11, 13, 4, 2), 2, 2, 0, 0, 1, 1))": 2 * 2 * 8 * 30 * 4 * 9,
            "RUN(ggml_conv_3d_direct(c, T(F32, 2, 2, 2, 3 * 5), T(F32, 4, 4, 4, 3 * 2), 1, 1, 1, 0, 0, 0, 1, 1, 1, 3, 2, 5))": 2 * 2 * 5 * 27 * 3 * 8,
            "g = ggml_new_graph(c); ggml_build_forward_select(g, (struct ggml_tensor *[]){PRODUCT, PRODUCT}, 2, 1); ggml_graph_compute_with_ctx(c, g, 1)": PRODUCT,
        }  # fmt: skip
    result = check_compiled_lines(shop, PRELUDE, cases, f"-I{prefix}/include", **options(prefix))
    seen = {(site["routine"], site["type"], site["shapes"][0]["shape"]) for site in result.sites}
    assert seen >= {
        ("mul_mat", "float32", "10x48x64 name=blk.0.100_.weight"),
        ("mul_mat", "q4_0", "5x32x128"),
        ("attention", "float16", "1x4x2x32 keys=56"),
    }
    assert all(site["seconds"] > 0 and site["time_sampled"] for site in result.sites)


def test_a_graph_is_refused_as_a_whole(shop):
    source = f"""{PRELUDE}
        GRAPH(ggml_add(c, PRODUCT, PRODUCT));
        for (;;) ggml_backend_graph_compute(cpu, g); // refused
    }}"""
    result = shop.spy(build(shop, source), FLOP_BUDGET=7 * PRODUCT)
    assert (result.status, result.flops) == (-signal.SIGABRT, 6 * PRODUCT)
    assert f"a ggml graph at app.c:{line_of(source, '// refused')}" in result.stderr


def test_an_operation_without_a_price_is_warned_of(shop):
    work = "RUN(ggml_rwkv_wkv6(c, T(F32, 4, 2, 3), T(F32, 4, 2, 3), T(F32, 4, 2, 3), T(F32, 4, 2), T(F32, 4, 2, 3), T(F32, 32, 1))); }"
    assert "operation of ggml that has no price" in shop.same(build(shop, PRELUDE + work)).stderr


def test_a_gpus_graph_is_left_to_cublas(shop):
    """The stand-in for a back end is a table of functions, of which the first gives its name."""
    source = f"""
        const char *name() {{ return "CUDA0"; }}
        int compute() {{ G(); return 0; }}
        {PRELUDE}
        void *gpu[32] = {{0, name}};
        for (int i = 2; i < 32; i++) gpu[i] = compute;
        GRAPH(PRODUCT);
        ggml_backend_graph_compute_async((void *)gpu, g);
    }}"""
    link = [*options(CLIENTS)["link"], CLIENTS / "lib/libmkl_rt.so"]
    result = shop.same(shop.compile(source, f"-I{CLIENTS}/include", link=link))
    assert (result.by_routine, "ggml on a GPU" in result.stderr) == ({"dgemm": 12_000}, True)


def test_another_layout_is_left_alone(shop):
    library = shop.library("libggml-cpu.so", "int ggml_graph_compute() { return 0; } int ggml_graph_n_nodes() { abort(); }")  # fmt: skip
    result = shop.same(shop.main("return ggml_graph_compute((void *)8, 0);", link=[library]))
    assert "A ggml that flopspy does not recognise" in result.stderr


def llama_flops(tokens):
    """Attention covers the cache as padded. The last feed-forward and the output see one token."""
    projections, attention = 2 * 64 * (64 + 32 + 32 + 64), 2 * 4 * 256 * 32
    return 2 * tokens * (projections + attention) + (tokens + 1) * 6 * 64 * 128 + 2 * 64 * 96


def test_llama_bench(shop):
    shop.bare(TENSORFLOW, ROOT / "bench/random_llama.py", "m.gguf", 2, 64, 4, 2, 128, 96)
    arguments = "-m m.gguf -p 40 -n 3 -r 1 -t 2 -fa 0 --no-warmup"
    result = shop.run("--", CLIENTS / "bin/llama-bench", *arguments.split())
    assert (result.status, result.flops) == (0, llama_flops(40) + 3 * llama_flops(1))
    assert result.warnings == []
    assert {site["module"] for site in result.sites} == {str(CLIENTS / "bin/llama-bench")}
    saved = shop.write("p.json", json.dumps(result.profile))
    layer = shop.bare(COMMAND, "report", saved, "--format=json", "--filter=shape=*blk.1.attn_q*")
    assert json.loads(layer.stdout)["total_flops"] == 43 * 2 * 64 * 64
