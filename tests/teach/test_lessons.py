"""Every lesson runs, shows its numbers, can be solved, and works as a script and a notebook."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyneuro
from pyneuro.cli.main import main
from pyneuro.teach.course import answers, catalogue
from pyneuro.teach.course.cells import split_cells
from pyneuro.teach.course.showing import saving_into
from pyneuro.teach.solutions import backprop, neuron, optimizers, regression, regularization
from tests.teach.lesson_numbers import NUMBERS
from tests.teach.lesson_runs import execute, experiments, first_run, run, solved

ROOT = str(Path(pyneuro.__file__).parents[1])
LESSONS = {lesson.name: lesson for lesson in catalogue.lessons()}
COMPILED = [name for name in LESSONS if "require_compiled_backend()" in LESSONS[name].source]
EXPENSIVE = [*COMPILED, "kernels"]  # each trains a model or compiles Cython for seconds


def for_lessons(names):
    """The scope makes a lesson's tests adjacent, so that one worker's ``first_run`` serves all."""
    return pytest.mark.parametrize("name", names, scope="module")


every_lesson = for_lessons(LESSONS)


def test_every_script_is_in_the_course_and_hides_no_standard_module():
    scripts = {path.stem for path in catalogue.FOLDER.glob("*.py")}
    assert scripts == set(LESSONS) == set(NUMBERS)
    assert not scripts & sys.stdlib_module_names


@every_lesson
def test_a_lesson_has_its_parts_and_fits_the_terminal(name):
    lesson = LESSONS[name]
    cells = split_cells(lesson.source)
    headings = [cell.text.splitlines()[0] for cell in cells if cell.starts_part]
    assert cells[0].text.startswith(f"# {lesson.title}\n")
    assert len(lesson.title) <= 60
    assert [heading.split(":")[0] for heading in headings[-2:]] == ["## Experiment", "## Exercise"]
    assert experiments(name)
    code = [line for cell in cells if not cell.is_prose for line in cell.text.splitlines()]
    assert [line for line in code if len(line) > 94] == []


@every_lesson
def test_a_lesson_shows_its_numbers_and_a_picture(name, fast_backend):
    result = first_run(name)
    assert [number for number in NUMBERS[name] if number not in result["output"]] == []
    assert any(file.endswith(".png") for file in result["files"])


@every_lesson
def test_each_starter_gets_a_verdict_and_does_not_pass(name, fast_backend):
    result = first_run(name)
    starters = answers.starters(LESSONS[name])
    assert starters
    assert result["output"].count("has not been written") == len(starters)
    assert sum(not exercise["passed"] for exercise in result["exercises"]) == len(starters)


@for_lessons(["seq2seq"])
def test_one_vector_fails_on_long_inputs_where_attention_does_not(name, fast_backend):
    rows = re.findall(r"^% right(.*)$", first_run(name)["output"], re.MULTILINE)
    one_vector, attentive = (np.array(row.split(), dtype=int) for row in rows[:2])
    assert min(one_vector[0], attentive[0]) > 90
    assert max(one_vector[-3:]) < 10
    assert min(attentive) > 50


@for_lessons(["decoding"])
def test_the_beam_search_is_drawn(name, fast_backend):
    assert any(file.endswith("beams.png") for file in first_run(name)["files"])


@for_lessons(
    [
        pytest.param(name, marks=[pytest.mark.requires("extended")] if name in EXPENSIVE else [])
        for name in LESSONS
    ]
)
def test_the_solved_notebook_passes_with_its_pictures_inline(
    name, fast_backend, tmp_path, monkeypatch
):
    nbformat = pytest.importorskip("nbformat")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", ROOT)
    monkeypatch.setenv("PYNEURO_BACKEND", "cython")
    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # keep out of the user's own Jupyter
        monkeypatch.setenv(variable, str(tmp_path))
    Path(f"lesson_{name}.py").write_text(solved(name), "utf-8")
    assert main(["lesson", f"lesson_{name}.py", "--notebook"]) == 0

    notebook = nbformat.read(f"{name}.ipynb", as_version=4)
    nbformat.validate(notebook)
    cells = [(cell.cell_type == "markdown", cell.source) for cell in notebook.cells]
    assert cells == [(cell.is_prose, cell.text) for cell in split_cells(solved(name))]

    execute(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = "".join(output.get("text", "") for output in outputs)
    assert text.count("Passed: your") == len(first_run(name)["exercises"])
    pictures = [output for output in outputs if "image/png" in output.get("data", {})]
    assert len(pictures) == sum(file.endswith(".png") for file in first_run(name)["files"])
    assert not list(tmp_path.rglob("*.png"))


@pytest.mark.parametrize(
    ("name", "line", "changed"),
    [
        pytest.param(
            name,
            line,
            changed,
            id=f"{name}: {changed}",
            marks=[pytest.mark.slow] if number > 0 or name in COMPILED else [],
        )
        for name in LESSONS
        for number, (line, changed) in enumerate(experiments(name))
    ],
    scope="module",
)
def test_an_experiment_changes_the_result_and_trips_no_assertion(
    name, line, changed, fast_backend, tmp_path
):
    script = tmp_path / f"{name}.py"
    script.write_text(LESSONS[name].source.replace(line, changed), "utf-8")
    assert run(script)["output"] != first_run(name)["output"]


@every_lesson
def test_on_python_a_lesson_works_or_stops_at_once(name, tmp_path, capsys):
    if name not in COMPILED:
        assert run(name, "--backend", "python")["backend"] == "python"
        return
    assert main(["lesson", name, "--backend", "python", "--out", str(tmp_path)]) == 2
    out, err = capsys.readouterr()
    assert "too slow on the python backend" in err
    assert "│" not in out


def test_a_lesson_is_a_plain_program(tmp_path):
    result = subprocess.run(
        [sys.executable, LESSONS["softmax"].path],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": ROOT, "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    assert NUMBERS["softmax"][1] in result.stdout
    assert (tmp_path / "softmax-pictures" / "softmax.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.requires("sklearn")
def test_the_lessons_ridge_and_lasso_are_scikit_learns(tmp_path):
    linear_model = pytest.importorskip("sklearn.linear_model")
    with saving_into(tmp_path):
        lesson = runpy.run_path(str(LESSONS["regularization"].path))
    table, target = (lesson[name].double().cpu().numpy() for name in ("table", "target"))
    ridge, lasso = lesson["by_ridge"], lesson["by_lasso"]
    for ours, theirs in (
        (ridge, linear_model.Ridge(ridge.alpha)),
        (lasso, linear_model.Lasso(lasso.alpha, tol=1e-12)),
    ):
        theirs.fit(table, target)
        weights = np.array(ours.weight[0].tolist())
        np.testing.assert_allclose(weights, theirs.coef_, atol=1e-6, equal_nan=False)
        assert ours.bias.item() == pytest.approx(theirs.intercept_, abs=1e-6)
        assert (weights == 0).tolist() == (theirs.coef_ == 0).tolist()
    assert (weights == 0).sum() == 5


def no_relu(x, w, b):
    return np.dot(x, w) + b


def mean_gradient(xs, ys, w, b):
    misses = 1 / (1 + np.exp(-(np.dot(xs, w) + b))) - ys
    return misses @ xs / len(xs)


def untransposed_deltas(h, W, deltas):
    return [np.dot(W[j], deltas) * h[j] * (1 - h[j]) for j in range(len(h))]


def uncorrected_adam(w, g, m, v, t, rate):
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return w - rate * m / (v**0.5 + 1e-8), m, v


def step_by_the_sign(w, amount):
    return w - amount * np.sign(w)


@pytest.mark.parametrize(
    ("grader", "attempt", "advice"),
    [
        (neuron, no_relu, "ReLU must still"),
        (regression, mean_gradient, "asks for the sum"),
        (backprop, untransposed_deltas, "indices are swapped"),
        (optimizers, uncorrected_adam, "bias correction is missing"),
        (regularization, step_by_the_sign, "stop at 0"),
    ],
)
def test_a_common_mistake_gets_its_own_advice(grader, attempt, advice):
    verdict = grader.grade(attempt)
    assert not verdict.passed
    assert advice in verdict.hint


def test_the_model_answers_that_grade_others_agree_with_the_engine(backend):
    pn = pyneuro
    xs, ys, w, b = [[1.0, 2.0], [-1.0, 0.5], [0.0, -3.0]], [1, 0, 1], [0.5, -0.25], 0.1
    assert neuron.my_neuron(xs[2], w, b) == pytest.approx(0.85)

    weights = pn.tensor(w, requires_grad=True)
    logits, labels = pn.tensor(xs) @ weights + b, pn.tensor(ys).float()
    pn.nn.functional.binary_cross_entropy_with_logits(logits, labels, reduction="sum").backward()
    assert regression.my_gradient(xs, ys, w, b) == pytest.approx(weights.grad.tolist(), abs=1e-6)

    z, deltas = pn.tensor(w, requires_grad=True), [0.4, -0.7, 2.0]
    (pn.tensor(xs) @ z.sigmoid()).backward(pn.tensor(deltas))
    by_hand = backprop.my_deltas(z.sigmoid().tolist(), xs, deltas)
    assert by_hand == pytest.approx(z.grad.tolist(), abs=1e-6)

    weight, state = pn.tensor([1.0], requires_grad=True), (1.0, 0.0, 0.0)
    adam = pn.optim.Adam([weight], lr=0.1)
    for t, g in enumerate([2.0, -0.5, 3.0], start=1):
        weight.grad = pn.tensor([g])
        adam.step()
        state = optimizers.my_adam(state[0], g, *state[1:], t, 0.1)
        assert state[0] == pytest.approx(weight.item(), abs=1e-5)

    values = [3.0, -3.0, 0.5, -0.5]
    shrunk = pn.nn.functional.softshrink(pn.tensor(values), 1.0).tolist()
    assert [regularization.my_soft_threshold(value, 1.0) for value in values] == shrunk
