import os
import resource

import pytest

pytest.register_assert_rewrite("lines", "harness")

from harness import Workshop  # noqa: E402

# Many tests abort on purpose.
resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))

# Tests share the cores. An OpenMP thread that spins while it waits would keep one from the thread
# that it waits for, which makes PyTorch several times as slow.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


@pytest.fixture
def shop(tmp_path):
    return Workshop(tmp_path)


@pytest.fixture
def g(shop):
    """A program that does G as many times as its argument says, and prints a line after each."""
    body = 'REPEAT(argc > 1 ? atoi(argv[1]) : 1) { G(); puts("G"); }'
    return shop.main(body, name="g")
