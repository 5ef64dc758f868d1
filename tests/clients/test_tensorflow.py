"""TensorFlow and Keras on the CPU. Each count is worked out by hand from docs/counting.md."""

import pytest
from transforms import fft, real_fft

from harness import DEPS, PACKAGE, TENSORFLOW, G, line_of
from lines import check_lines

pytestmark = pytest.mark.heavy

VERSIONS = pytest.mark.parametrize(
    "python",
    [
        pytest.param(TENSORFLOW, id="newest"),
        pytest.param(DEPS / "tensorflow-2.17/bin/python", id="2.17", marks=pytest.mark.soak),
    ],
)

PRELUDE = """
    import tensorflow as tf
    L = tf.keras.layers
    def x(*shape, type="float32"): return tf.ones(shape, type)
    a, b, square, image, kernel = x(10, 30), x(30, 20), x(30, 30), x(2, 17, 17, 4), x(3, 3, 4, 8)
    dense = tf.function(lambda a, b, c: tf.nn.relu(tf.nn.bias_add(a @ b, c)), autograph=False)
    def step(f, *inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            result = f(*inputs) ** 2
        return tape.gradient(result, inputs)
    def graph(f, *inputs): return tf.function(f, autograph=False)(*inputs)
    def fails(work):
        try: work()
        except tf.errors.InvalidArgumentError: return
        assert False
"""
CONV = 2 * 2 * 8 * 4 * 9  # for each position


@VERSIONS
@pytest.mark.parametrize("onednn", [0, 1])
def test_eager_and_graph_kernels(shop, python, onednn):
    cases = {
        "tf.matmul(a, b); tf.matmul(x(30, 10), x(20, 30), True, True)": 2 * G,
        "x(5, 1, 10, 30) @ x(2, 30, 20)": 10 * G,
        "x(10, 30, type='complex64') @ x(30, 20, type='complex64')": 4 * G,
        "fails(lambda: a @ a)": 0,
        "tf.einsum('...ik,...jk->...ij', x(3, 4, 7), x(3, 6, 7)); tf.einsum('ij,ij->ij', a, a)": 1008,
        "step(tf.matmul, a, b)": 3 * G,
        "tf.nn.conv2d(image, kernel, 2, 'SAME')": 81 * CONV,
        "tf.nn.conv2d(image, kernel, 1, [[0, 0], [1, 0], [0, 2], [0, 0]], dilations=2)": 14 * 15 * CONV,
        "step(lambda a, w: tf.nn.conv2d(a, w, 2, 'VALID'), image, kernel)": 3 * 64 * CONV,
        "step(lambda a, w: tf.nn.depthwise_conv2d(a, w, [1] * 4, 'SAME'), image, x(3, 3, 4, 2))": 3 * 2 * 2 * 8 * 289 * 9,
        "tf.nn.conv2d_transpose(x(2, 8, 8, 8), kernel, [2, 17, 17, 4], 2, 'VALID')": 64 * CONV,
        "step(lambda a, w: tf.nn.conv3d(a, w, [1] * 5, 'VALID'), x(2, 4, 4, 4, 3), x(2, 2, 2, 3, 5))": 3 * 2 * 2 * 5 * 27 * 3 * 8,
        "tf.signal.fft2d(x(3, 8, 16, type='complex64')); tf.signal.irfft(tf.signal.rfft(x(4, 64)))": fft(128, 3) + real_fft(64, 8),
        "tf.sparse.sparse_dense_matmul(tf.sparse.eye(30), b)": 2 * 30 * 20,
        "tf.linalg.cholesky(tf.eye(10, batch_shape=[3])); tf.linalg.solve(tf.eye(10), x(10, 1))": 3 * 385 + 815,
        "for _ in range(3): dense(a, b, x(20))": 3 * G,
        "graph(lambda a, w, c: tf.nn.relu(tf.nn.conv2d(tf.pad(a, [[0, 0], [1, 1], [1, 1], [0, 0]]), w, 1, 'VALID') + c), image, kernel, x(8))": 289 * CONV,
        "graph(lambda a, w: tf.while_loop(lambda a: tf.reduce_max(a) < 1e6, lambda a: [a @ w], [a]), a, square)": 5 * 2 * 10 * 30 * 30,
        "model = tf.keras.Sequential([L.Input((12, 12, 3)), L.Conv2D(8, 3, activation='relu'), L.Flatten(), L.Dense(5)]); model.compile('sgd', 'mse', jit_compile=False); model.fit(x(8, 12, 12, 3), x(8, 5), 4, verbose=0)": 2 * (2 * 2 * 4 * 8 * 100 * 27 + 3 * 2 * 4 * 800 * 5),
    }  # fmt: skip
    check_lines(shop, python, PRELUDE, cases, TF_ENABLE_ONEDNN_OPTS=onednn)


@VERSIONS
def test_blocks_budgets_and_warnings_after_a_late_import(shop, python):
    source = f"""{PRELUDE}
    dense(a, b, x(20))
    import flopspy
    fresh = tf.function(lambda a, b: a @ b + 1, autograph=False)
    for work in (
        lambda: fresh(a, b),  # fresh
        lambda: dense(a, b, x(20)),
        lambda: tf.function(tf.matmul, jit_compile=True)(a, b),
        lambda: tf.linalg.svd(a),
        lambda: tf.lite.Interpreter(model_content=tf.lite.TFLiteConverter.from_concrete_functions([fresh.get_concrete_function(a, b)], fresh).convert()),
    ):
        with flopspy.count() as block: work()
        report = block.report().profile
        print(block.total_flops, *[s["line"] for s in report["sites"]], *[w["message"][:24] for w in report["warnings"] if w["code"] != "no_calls"])
    try:
        with flopspy.flop_budget({3 * G}):
            for done in range(10**6): fresh(a, b)
    except flopspy.FLOPBudgetExceeded: print(3 <= done < 10**6 - 1)
    """
    assert shop.python(source, python=python).stdout.splitlines() == [
        f"{G} {line_of(source, '# fresh')}",
        "0 A TensorFlow kernel from",
        "0 TensorFlow's XLA compute",
        "0 An operator of TensorFlo",
        "0 TensorFlow Lite computes",
        "True",
    ]


def test_a_threads_region_and_the_sampler(shop):
    """Nor is a kernel of the pool taken for arithmetic that the total misses."""
    source = f"""{PRELUDE}
    import flopspy, threading, time
    big = x(8, 64, 64, 32), x(3, 3, 32, 1)
    def work():
        with flopspy.region("graph"): dense(a, b, x(20))
    worker = threading.Thread(target=work)
    worker.start(), worker.join()
    end = time.process_time() + 3
    while time.process_time() < end: tf.nn.depthwise_conv2d(*big, [1] * 4, "SAME")
    """
    script = shop.write("app.py", source)
    result = shop.run("--", TENSORFLOW, script, PYTHONPATH=PACKAGE, TF_ENABLE_ONEDNN_OPTS=0)
    assert (result.by_region, result.warnings) == ({"graph": G}, [])


def test_budget_stops_a_kernel_on_a_pools_thread(shop):
    source = f"{PRELUDE}    while True: print(dense(a, b, x(20))[0, 0].numpy(), flush=True)  # loop"
    script = shop.write("app.py", source)
    result = shop.spy(TENSORFLOW, script, FLOP_BUDGET=3 * G, FLOP_BUDGET_ACTION="exit")
    assert (result.status, result.stdout, result.flops) == (3, "31.0\n" * 3, 3 * G)
    assert f"matmul 10x20x30 at app.py:{line_of(source, '# loop')}" in result.stderr


@pytest.mark.parametrize("name", ["libtensorflow_framework.so.3", "libtensorflow.so"])
def test_another_tensorflow_is_left_alone(shop, name):
    result = shop.same(shop.main(f'CHECK(dlopen("{shop.library(name, "")}", RTLD_NOW));', link=()))
    assert "A TensorFlow that flopspy does not recognise" in result.stderr
