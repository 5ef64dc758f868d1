import textwrap

import pytest

from versions import PYTHONS

# In these scripts, g() is one NumPy product of G FLOPs.
PRELUDE = """\
import numpy as np, pytest, warnings, flopspy
warnings.simplefilter("error", flopspy.FlopspyWarning)
G = 12_000
a, b = np.ones((10, 30)), np.ones((30, 20))
def g(times=1):
    for _ in range(times): a @ b
"""


@pytest.fixture
def script(shop):
    """Runs a script that makes its own assertions, in a process of its own."""

    def run(source, *arguments, **options):
        return shop.python(PRELUDE + textwrap.dedent(source), *arguments, **options)

    return run


@pytest.fixture(params=PYTHONS)
def python(request):
    """Each interpreter. Only the first has NumPy."""
    return request.param
