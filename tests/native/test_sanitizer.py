"""A sanitized build sees a kernel go one entry too far, wherever the memory came from.

Each script lies to a kernel about an array's size. ``.ci/sanitize`` runs these.
"""

import pytest

from tests.kernels.memory import SANITIZED

PRELUDE = """
import numpy as np
from pyneuro.backends import Unary, find_backend
from pyneuro.backends.program import Movable, Script
backend, dtype = find_backend(), np.dtype(np.float32)
def eagerly(x, size):
    x = np.lib.stride_tricks.as_strided(x, [size])
    backend.kernels.unary(Unary.NEG, x, x)
def in_arena(size):
    scores, out = (Movable(0, at, (1, n), (4 * n, 4), dtype) for at, n in [(0, 5), (64, size)])
    backend.program(Script([(backend.kernels.softmax, (scores, out))], [], 0, 0, 1024))([])
"""

USES = {
    "numpy": "eagerly(np.ones(5, dtype), 5 + extra)",
    "pool": "eagerly(backend.empty((5,), dtype), 5 + extra)",
    "arena": "in_arena(5 - extra)",
}

if SANITIZED:  # in any other build, these would be real stray writes

    @pytest.mark.parametrize("use", USES)
    def test_one_entry_too_many_is_caught(run_script, use):
        script = f"{PRELUDE}for extra in 0, 1:\n    {USES[use]}\n    print(extra, flush=True)"
        outcome = run_script(script, check=False)
        assert outcome.stdout == "0\n"
        assert "ERROR: AddressSanitizer" in outcome.stderr
