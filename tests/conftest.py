import resource

import pytest

pytest.register_assert_rewrite("harness")

from harness import Workshop  # noqa: E402

# Many tests abort on purpose.
resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


@pytest.fixture
def shop(tmp_path):
    return Workshop(tmp_path)


@pytest.fixture
def g(shop):
    """A program that does G as many times as its argument says, and prints a line after each."""
    body = 'REPEAT(argc > 1 ? atoi(argv[1]) : 1) { G(); puts("G"); }'
    return shop.main(body, name="g")
