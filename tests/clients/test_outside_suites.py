"""Other projects' own tests, from their packages, have the same outcomes under the preload."""

import sys
from xml.etree import ElementTree

import pytest

SCIKIT_LEARN = [
    "sklearn.cluster.tests.test_k_means",
    "sklearn.decomposition.tests.test_pca",
    "sklearn.gaussian_process",
    "sklearn.linear_model.tests.test_ridge",
    "sklearn.svm.tests.test_svm",
]


def outcomes(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {(case.get("classname"), case.get("name")): [each.tag for each in case] for case in cases}  # fmt: skip


@pytest.mark.heavy
@pytest.mark.parametrize(
    "modules",
    [
        pytest.param(["numpy.linalg"], id="numpy"),
        pytest.param(["scipy.linalg"], id="scipy", marks=pytest.mark.soak),
        pytest.param(
            ["numpy.fft", "numpy._core.tests.test_einsum", "numpy.matrixlib"],
            id="numpy's own",
            marks=pytest.mark.soak,
        ),
        pytest.param(["scipy.fft", "scipy.fftpack"], id="scipy.fft", marks=pytest.mark.soak),
        pytest.param(["scipy.sparse"], id="scipy.sparse", marks=pytest.mark.soak),
        pytest.param(SCIKIT_LEARN, id="scikit-learn", marks=pytest.mark.soak),
    ],
)
def test_same_outcomes(shop, modules):
    suite = (sys.executable, "-m", "pytest", "-q", "-m", "not slow", "--pyargs", *modules)
    bare = shop.bare(*suite, "--junit-xml=bare.xml", timeout=3000)
    result = shop.spy(*suite, "--junit-xml=spied.xml", FLOP_BUDGET="1E", timeout=3000)
    expected = outcomes(shop.folder / "bare.xml")
    assert list(expected.values()).count([]) > 400, bare
    assert (result.status, outcomes(shop.folder / "spied.xml")) == (bare.status, expected)
    assert result.calls > 1000
    print(bare.stdout.splitlines()[-1], f"with {result.calls:,} calls")
