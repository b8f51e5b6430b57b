"""Faults that are put in on purpose must be found, and shrunk to a few lines that run."""

import inspect
import re
import textwrap

import pytest

from pyneuro.autograd import engine, graph, memory
from pyneuro.autograd.capture import arena, fusion
from pyneuro.autograd.ops import arithmetic, elementwise, inplace, reductions
from pyneuro.backends.python import activations, normalization
from pyneuro.optim import stepping
from tests.differential.compare import find_fault
from tests.differential.engines import Backend, PyTorch
from tests.differential.forms import FAMILIES
from tests.differential.generate import generate
from tests.differential.program import Program
from tests.differential.search import reports

pytestmark = pytest.mark.usefixtures("fast_backend")


@pytest.fixture
def mutate(monkeypatch):
    def change(function, old, new):
        """Edit a function's source, wherever the function has been imported."""
        source = textwrap.dedent(inspect.getsource(function))
        assert old in source
        made = {}
        future = "from __future__ import annotations\n"
        exec(future + source.replace(old, new), function.__globals__, made)
        monkeypatch.setattr(function, "__code__", made[function.__name__].__code__)

    return change


def programs_about(pattern):
    """To save time, programs of one statement whose form matches. With None, any program."""
    if pattern is None:
        return generate
    matching = [
        x for forms, _ in FAMILIES.values() for x in forms if re.search(pattern, x.template)
    ]
    return lambda seed: generate(seed, only=matching[seed % len(matching)])


def check_caught(about, followers=(), capturing=()):
    found = reports(range(5000), followers, capturing, generate=programs_about(about))
    report = next(found, None)
    assert report is not None
    statements = re.findall(r"^(?!#|\w+ = pn\.(?:tensor|zeros)\().*\b[xt]\d", report, re.MULTILINE)
    assert 0 < len(statements) <= 6, report
    exec(report, {})


AGAINST_PYTORCH = {
    "a slope that is off by 0.01%": (r"\.sqrt", elementwise.sqrt, "root, 2.0", "root, 2.0002"),
    "a gradient that ties do not share": ("amax", reductions._extreme, ", winners)", ", 1.0)"),
    "a corner on the wrong side": ("clamp_min", arithmetic.clamp_min, "Binary.GT", "Binary.GE"),
    "an overlap that is not seen": (
        "shared",
        memory.apart_from,
        "may_overlap(x, destination)",
        "0",
    ),
    "a write that is not counted": (None, inplace.begin_write, "count += 1", "count += 0"),
    "a view that misses a write": (None, graph.catch_up, "base._node is not None", "False"),
    "a lost update of an alias": (
        "step_aliases",
        stepping._split_into_calls,
        "find_overlapping(params + grads)",
        "set()",
    ),
    "a hook whose result is dropped": (None, engine._call_hooks, "grad = replacement", "pass"),
    "a retained gradient that is not filled": (
        None,
        engine._apply_output_hooks,
        "tensor is not None",
        "False",
    ),
    "a sum in borrowed memory": (None, engine._Walk.send, "if total_is_owned", "if True"),
}
BETWEEN_BACKENDS = {
    "a NaN that is lost": ("relu", activations.relu, "0.0 if z <= 0 else z", "max(0.0, z)"),
    "an eps that is 10% short": ("layer_norm", normalization.layer_norm, "eps)", "eps * 0.9)"),
}
IN_CAPTURE = {
    "a fusion that drops a result": ("linear", fusion._absorb, "if only_passed_on:", "if True:"),
    "a fusion that drops a term": ("linear", fusion._absorb, "other.laid_out_as(result)", "None"),
    "memory used again too soon": (None, arena.plan_arena, "last_use[b] == index", "True"),
}


@pytest.mark.parametrize("fault", AGAINST_PYTORCH)
def test_pytorch_shows(fault, mutate, torch):
    about, *change = AGAINST_PYTORCH[fault]
    mutate(*change)
    check_caught(about, followers=[PyTorch(torch)])


@pytest.mark.parametrize("fault", BETWEEN_BACKENDS)
def test_the_other_backend_shows(fault, mutate):
    about, *change = BETWEEN_BACKENDS[fault]
    mutate(*change)
    check_caught(about, followers=[Backend("python")])


@pytest.mark.parametrize("fault", IN_CAPTURE)
def test_a_replay_shows(fault, mutate):
    about, *change = IN_CAPTURE[fault]
    mutate(*change)
    check_caught(about, capturing=[Backend("cython")])


@pytest.mark.parametrize(
    ("operand", "root"),
    [
        ("pn.randn((2,))", "x0.sqrt() * t0"),
        ("F.dropout(x1, 0.3)", "x0.sqrt() * t0"),
        ("F.dropout(x0, 0.3)", "x0.sqrt()"),
        ("x1 * 1e37 * 1e-37", "x0.sqrt() * t0"),
    ],
)
def test_known_difference_does_not_hide_an_independent_fault(operand, root, mutate, torch):
    source = f"""
        x0 = pn.tensor([1.0, 4.0], requires_grad=True)
        x1 = pn.tensor([1.0, 2.0], requires_grad=True)
        t0 = {operand}
        t1 = ({root}).sum()
        pn.autograd.backward([t1])
    """
    program = Program.parse(textwrap.dedent(source))
    assert find_fault(program, [PyTorch(torch)]) is None
    mutate(elementwise.sqrt, "root, 2.0", "root, 3.0")
    assert find_fault(program, [PyTorch(torch)]).name == "x0.grad"
