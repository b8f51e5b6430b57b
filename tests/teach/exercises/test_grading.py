"""check_kernel and check_function accept what is right, and explain what is wrong."""

import importlib
import inspect
import math
import subprocess
import sys

import numpy as np
import pytest
from numpy import array

import pyneuro as pn
from pyneuro.backends.python import recurrent
from pyneuro.teach.exercises import check_function
from pyneuro.teach.exercises.catalogue import EXERCISES
from pyneuro.teach.exercises.mistakes import MISTAKES
from tests.teach.exercises import answers


def nudged(value):
    """The same result with its very last number a little off."""
    if isinstance(value, list | tuple):
        return [*value[:-1], nudged(value[-1])]
    return value + 1e-3


@pytest.mark.parametrize("name", EXERCISES)
def test_a_definition_passes_and_a_near_miss_does_not(name):
    definition = EXERCISES[name].definition
    verdict = pn.check_kernel(name, definition)
    assert verdict
    assert verdict.passed is True
    assert str(verdict).startswith(f"Passed: your {name} ")
    verdict = pn.check_kernel(name, lambda *arguments: nudged(definition(*arguments)))
    assert not verdict
    assert verdict.hint
    assert verdict.expected == definition(*verdict.inputs.values())


@pytest.mark.parametrize(("name", "function"), answers.RIGHT, ids=[n for n, _ in answers.RIGHT])
def test_other_correct_ways_pass(name, function):
    verdict = pn.check_kernel(name, function)
    assert verdict.passed, verdict


def test_a_compiled_function_without_a_signature_passes(tmp_path, monkeypatch):
    pytest.importorskip("Cython")
    pytest.importorskip("setuptools")
    (tmp_path / "compiled_dot.pyx").write_text(
        "# cython: binding=False, language_level=3\n"
        "def dot(list a, list b):\n"
        "    cdef float total = 0\n"
        "    for k in range(len(a)):\n"
        "        total += a[k] * b[k]\n"
        "    return total\n"
    )
    monkeypatch.setenv("CFLAGS", "-O0")
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "compiled_dot.pyx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    monkeypatch.syspath_prepend(tmp_path)
    dot = importlib.import_module("compiled_dot").dot
    with pytest.raises(ValueError, match="signature"):
        inspect.signature(dot)
    assert pn.check_kernel("dot", dot)
    assert "TypeError" in str(pn.check_kernel("softmax", dot))
    with pn.use_kernel("dot", dot) as used:
        pn.tensor([1.0, 2.0], requires_grad=True).softmax(0)[0].backward()
    assert used.calls == 1


def overflowing(scores):
    exps = [math.exp(score) for score in scores]
    return [e / sum(exps) for e in exps]


def test_a_softmax_that_overflows():
    verdict = pn.check_kernel("softmax", overflowing)
    assert (verdict.inputs, verdict.expected) == ({"scores": [1000.0]}, [1.0])
    assert isinstance(verdict.error, OverflowError)
    assert "exps = [math.exp(score) for score in scores]" in verdict.where
    assert f"line {overflowing.__code__.co_firstlineno + 1}" in str(verdict)
    assert "Subtract the largest score" in verdict.hint


@pytest.mark.parametrize(
    "softmax",
    [
        lambda s: np.exp(s) / np.exp(s).sum(),
        lambda s: overflowing([x - min(s) for x in s]),
        lambda s: overflowing([x - s[0] for x in s]),
        lambda s: overflowing([x - max(0, *s) for x in s]),
        lambda s: overflowing([max(-700, min(x, 700)) for x in s]),
    ],
)
def test_half_measures_against_overflow(softmax):
    verdict = pn.check_kernel("softmax", softmax)
    assert "Subtract the largest score" in verdict.hint
    assert len(verdict.inputs["scores"]) <= 2


def transposed_if_square(x, grad):
    right = array(grad).T @ x
    return right.T if len(right) == len(right.T) else right


def grad_keys_transposed(*arguments):
    grad_q, grad_k, grad_v = EXERCISES["attention_backward"].definition(*arguments)
    return grad_q, array(grad_k).T, grad_v


def overwriting(ids, grad, tokens, width):
    table = np.zeros((tokens, width))
    table[ids] += grad  # NumPy applies a repeated index only once
    return table


def last_example_only(x, grad):
    for row, grad_row in zip(x, grad, strict=True):
        grad_weight = np.outer(grad_row, row)
    return grad_weight


def not_through_time(f_backward, states, weight, grad_outputs, grad_h):
    steps = []
    for t in reversed(range(len(grad_outputs))):
        step, grad_h = recurrent.rnn_cell_backward(
            f_backward, states[t + 1], weight, grad_outputs[t]
        )
        steps.append(step)
    return steps[::-1], grad_h


def weight_not_transposed(f_backward, h_next, weight, grad):
    grad_inputs = list(map(f_backward, h_next, grad, strict=False))
    return grad_inputs, array(weight) @ grad_inputs


def in_place(scores):
    scores[:] = answers.softmax(scores)
    return scores


def remembering(a, b, terms=[]):  # noqa: B006
    terms += [x * y + 1 for x, y in zip(a, b, strict=True)]
    return sum(terms)


def unwritten(scores):
    raise NotImplementedError


def uncorrected(w, g, m, v, step, settings):
    return answers.adam(w, g, m, v, 10**6, settings)


@pytest.mark.parametrize(
    ("name", "function", "words"),
    [
        ("linear_backward_weight", lambda x, grad: array(x).T @ grad, "result is transposed"),
        ("linear_backward_weight", transposed_if_square, "result is transposed"),
        ("linear_backward_x", lambda w, grad: grad @ array(w).T, "using weight transposed"),
        ("rnn_cell_backward", weight_not_transposed, "using weight transposed"),
        ("attention_backward", grad_keys_transposed, "number 2 is transposed"),
        ("embedding_backward", overwriting, "+= rather than ="),
        ("linear_backward_weight", last_example_only, "+= rather than ="),
        ("rnn_scan_backward", not_through_time, "add grad_outputs[t]"),
        ("softmax", lambda scores, dim: scores, "def softmax(scores):"),
        ("softmax", lambda scores: print(end=""), "`return`"),
        ("softmax", lambda scores: ..., "has not been written"),
        ("softmax", unwritten, "has not been written"),
        ("softmax", lambda scores: [answers.softmax(scores)], "1 row of 1 number, where"),
        ("softmax", lambda scores: "0.5", "type str"),
        ("softmax", lambda scores: [math.nan] * len(scores), "is NaN"),
        ("softmax", lambda scores: scores - max(scores), "plain Python lists"),
        ("softmax", in_place, "changed its argument scores"),
        ("relu", lambda z: 10**400, "where it should be 0"),
        ("dot", remembering, "another answer each time"),
        ("dot", lambda a, b: a[1], "past the end of a list"),
        ("dot", lambda a, b: np.dot(a[:16], b[:16]), "Not yet"),
        ("dot", lambda a, b: 2 * np.dot(a, b), "2 times"),
        ("matmul", lambda a, b: array(b) @ a, "a and b the wrong way round"),
        ("linear", lambda x, w, b: x @ array(w).T, "does not depend on bias"),
        ("sigmoid_backward", lambda a, grad: a * (1 - a), "multiplied by grad"),
        ("cross_entropy", lambda z, y: answers.log_softmax(z) @ y, "Every sign"),
        ("log_softmax", lambda z: np.log(answers.softmax(z)), "log of a probability"),
        ("lstm_cell", lambda *a: answers.lstm_cell(*a)[:2], "Return all 3"),
        ("adam", uncorrected, "does not depend on step"),
        ("sgd", lambda w, g, s: w - s.lr * g, "settings.weight_decay"),
    ],
)
def test_a_wrong_function_is_told_what_to_do(name, function, words):
    verdict = pn.check_kernel(name, function)
    assert not verdict.passed
    assert words in " ".join(str(verdict).split())


@pytest.mark.parametrize(
    ("name", "mistake"), [(name, mistake) for name in MISTAKES for mistake in MISTAKES[name]]
)
def test_each_known_mistake_gets_its_own_advice(name, mistake):
    assert pn.check_kernel(name, mistake.function).hint == mistake.advice


def test_the_input_is_the_smallest_and_roundest_every_time():
    verdict = pn.check_kernel("embedding_backward", overwriting)
    assert verdict.inputs == {"ids": [0, 0], "grad": [[1.0], [0.0]], "tokens": 1, "width": 1}
    assert (verdict.expected, verdict.actual) == ([[1.0]], [[0.0]])
    assert str(verdict) == str(pn.check_kernel("embedding_backward", overwriting))


def test_bad_requests():
    with pytest.raises(ValueError, match=r"(?s)mean softmax.*\n  linear\(x, weight, bias\)"):
        pn.check_kernel("sofmax", overflowing)
    with pytest.raises(TypeError, match="name comes first"):
        pn.check_kernel(overflowing, "softmax")
    with pytest.raises(TypeError, match="without brackets"):
        pn.check_kernel("softmax", overflowing([1.0]))
    for examples in ([], [[1, 2]]):
        with pytest.raises(TypeError, match="tuples of arguments"):
            check_function(abs, abs, examples)


def test_a_notebook_shows_an_error_as_text():
    def shouting(scores):
        raise ValueError("<script>")

    page = pn.check_kernel("softmax", shouting)._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def shrink(weights, amount):
    return [math.copysign(max(abs(w) - amount, 0), w) for w in weights]


def overshooting(weights, amount):
    return [w - math.copysign(amount, w) for w in weights]


def test_any_function_can_be_graded_against_a_reference():
    examples = [([3.0, -0.5, 0.2], 1.0), ([0.5], 1.0), ([-2.0], 0.5)]
    assert check_function(lambda w, a: w - np.clip(w, -a, a), shrink, examples).cases == 3
    assert check_function(lambda w, a: w - np.clip(w, -a, a), shrink, examples)
    verdict = check_function(
        overshooting, shrink, examples, mistakes=[(overshooting, "Stop at 0.")], hint="Use max."
    )
    assert verdict.inputs == {"weights": [0.5], "amount": 1.0}
    assert verdict.hint == "Stop at 0. Use max."
    assert str(verdict).startswith("Not yet: your overshooting gave")


def test_results_may_be_tensors_text_sets_and_dicts():
    x = [(pn.tensor([1.0, 2.0]),)]
    assert check_function(lambda t: t + t, lambda t: 2 * t, x)
    assert "changed its" in check_function(lambda t: t.mul_(2), lambda t: 2 * t, x).problem
    assert x[0][0].tolist() == [1, 2]
    assert check_function(str.upper, str.swapcase, [("ab",)])
    assert not check_function(str.upper, str.swapcase, [("aB",)])
    assert not check_function(lambda n: {n}, lambda n: {n, 0}, [(1,)])
    assert not check_function(lambda n: {"a": n + 1}, lambda n: {"a": n}, [(10**9,)])


def returns_too_soon(a, b):  # noqa: RET503
    total = 0.0
    for x, y in zip(a, b, strict=True):
        total += x * y
        return total


def replaces_the_total(a, b):
    for x, y in zip(a, b, strict=True):
        total = x * y
    return total


def never_starts_the_total(a, b):
    for x, y in zip(a, b, strict=True):
        total += x * y  # noqa: F821
    return total


def first_example_only(x, weight, bias):
    return [(array(weight) @ x[0] + bias).tolist()]


@pytest.mark.parametrize(
    ("name", "function", "advice"),
    [
        ("dot", returns_too_soon, "`return` indented"),
        ("linear", first_example_only, "`return` indented"),
        ("dot", replaces_the_total, "`total += …`"),
        ("dot", never_starts_the_total, "`total = 0.0` before the loop"),
        ("dot", lambda a, b: sum(a[i] * b[i] for i in a), "for i in range(len(x))"),
        ("dot", lambda a, b: sum(a[i] * b[i] for i in range(a)), "range takes a count"),
        ("dot", lambda a, b: sum(a(i) * b(i) for i in range(len(a))), "square ones"),
        ("silu", lambda z: z(1 + math.tanh(z / 2)) / 2, "write the star"),
        ("sigmoid", lambda z: 1 / (1 + math.e ^ -z), "two stars"),
        ("tanh", lambda z: round(math.tanh(z), 3), "right, but rounded"),
    ],
)
def test_a_beginners_slips_in_python_itself_are_named(name, function, advice):
    assert advice in pn.check_kernel(name, function).hint
