"""An explanation is the definition at work, and holds no arithmetic of its own."""

import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn
from pyneuro.backends.python import recurrent, softmax

SCRIPT = """
import pyneuro as pn

z = pn.tensor([2.0, 1.0, -1.0], backend="python")
with pn.explain() as trace:
    p = z.softmax(0)
print(trace, trace.why(p, 1), trace[0].source)
"""


def test_editing_a_definition_changes_its_explanation(tmp_path):
    shutil.copytree(Path(pn.__file__).parent, tmp_path / "pyneuro")
    file = tmp_path / "pyneuro" / "backends" / "python" / "softmax.py"
    source = file.read_text("utf-8").replace("exp(score - peak)", "2 ** (score - peak)")
    source = source.replace("exps", "powers").replace("exp(z_k) / Σ_j exp(z_j)", "2^z_k / Σ 2^z_j")
    file.write_text(source, "utf-8")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path), "PYTHONUTF8": "1"}
    text = subprocess.check_output(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, encoding="utf-8"
    )
    assert "p_k = 2^z_k / Σ 2^z_j" in text
    assert "powers[1] = 2^(z[1] − peak) = 2^(1 − 2) = 0.5" in text
    assert "0.5 / 1.625 = 0.308" in text
    assert "They agree." in text
    assert "2 ** (score - peak)" in text


def test_a_fast_kernel_that_differs_from_the_definition_is_shown_up(fast_backend, monkeypatch):
    original = softmax.softmax
    with pn.explain() as trace:
        p = pn.tensor([2.0, 1.0, -1.0]).softmax(0)
    monkeypatch.setattr(softmax, "softmax", lambda z: original([1.001 * z_k for z_k in z]))
    why = trace.why(p, 1)
    assert not why.agrees
    assert "They DIFFER." in str(why)
    assert "exp(1.001 × 1 − 2.002)" in str(why)


def test_a_definition_may_look_at_more_than_the_slice_expects(monkeypatch):
    cell = recurrent.rnn_cell
    monkeypatch.setattr(recurrent, "rnn_cell", lambda *args: cell(*args)[::-1])
    with pn.use_backend("python"), pn.explain() as trace:
        y, _ = nn.RNN(2, 3)(pn.ones(2, 1, 2))
    assert trace.why(y, (1, 0, 0)).recomputed == pytest.approx(y[1, 0, 0].item(), abs=1e-6)


def my_softmax(scores):
    """Straight from the book: p = eᶻ / Σ eᶻ."""
    raised = [math.exp(score) for score in scores]
    return [one / math.fsum(raised) for one in raised]


def numpy_softmax(scores):
    raised = np.exp(np.array(scores))
    return list(raised / raised.sum())


@pytest.mark.parametrize("explain_is_outside", [True, False])
def test_a_students_kernel_explains_itself(backend, explain_is_outside):
    blocks = [pn.use_kernel("softmax", my_softmax), trace := pn.explain()]
    outer, inner = reversed(blocks) if explain_is_outside else blocks
    with outer, inner:
        p = pn.tensor([2.0, 1.0, -1.0]).softmax(0)
    assert "exp(2) = 7.389" in str(trace)
    assert trace[0].formula == "Straight from the book: p = eᶻ / Σ eᶻ."
    assert trace[0].source.startswith("def my_softmax(")
    assert trace.why(p, 0).agrees


def test_a_students_kernel_that_needs_real_floats_still_gives_its_value(backend):
    with pn.use_kernel("softmax", numpy_softmax), pn.explain() as trace:
        p = pn.tensor([2.0, 1.0, -1.0]).softmax(0)
    assert trace.why(p, 0).agrees
    assert "numpy_softmax(2, 1, −1) = 0.705" in str(trace)


def test_a_walk_has_the_lines_and_variables_of_the_definition(backend):
    with pn.explain() as trace:
        F.softmax(pn.tensor([2.0, 1.0, -1.0]), dim=0)
    moments = trace[0].walk("out", (0, 1))
    assert [moment.arithmetic for moment in moments] == [
        *("max(2, 1, −1) = 2", "2 − 2 = 0", "exp(0) = 1", "1 − 2 = −1", "exp(−1) = 0.368"),
        *("−1 − 2 = −3", "exp(−3) = 0.0498", "1 + 0.368 = 1.368", "1.368 + 0.0498 = 1.418"),
        "0.368 / 1.418 = 0.259",
    ]
    last = moments[-1]
    line = last.definition.source.splitlines()[last.line - last.definition.first_line]
    assert line.strip() == "return [e / total for e in exps]"
    assert last.variables["exps"] == "[1, 0.368, 0.0498]"
    assert "total" not in moments[0].variables


def test_a_long_walk_is_cut_and_keeps_its_callers(backend):
    x = pn.randn(1, 1, 9, 8)
    with pn.explain() as trace:
        F.scaled_dot_product_attention(x, x, x)
    moments = trace[0].walk(limit=40)
    assert len(moments) <= 40
    assert sum(moment.skipped for moment in moments) > 100
    callers = [frame.definition.name for frame in moments[0].stack]
    assert callers == ["attention", "attention_weights", "dot"]
    assert {"softmax", "matmul"} <= {moment.definition.name for moment in moments}
