"""The models for tables: worked numbers on every backend, and scikit-learn on awkward data."""

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import models
from pyneuro.models import lasso
from pyneuro.models.fitting.design_matrix import DesignMatrix


def columns(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 120) if kind == "wide" else (200, 8))
    if kind == "ill-conditioned":
        x = x[:, :1] + 0.01 * x
    if kind == "powers":
        x = rng.uniform(size=(200, 1)) ** np.arange(1, 7)
    if kind == "scales":
        x = (x + 5) * np.logspace(-3, 3, 8)
    if kind == "constant":
        x[:, 3] = 0.1
    if kind == "collinear":
        x[:, 3] = x[:, 0] + 0.5 * x[:, 1]
    signal = (x[:, :3] - x[:, :3].mean(0)) / x[:, :3].std(0) @ [2.0, -1.0, 0.5]
    return x, 3 + signal + 0.5 * rng.normal(size=len(x))


every_kind = pytest.mark.parametrize(
    "kind", ["plain", "ill-conditioned", "powers", "scales", "constant", "collinear", "wide"]
)


@pytest.fixture
def sklearn(fast_backend):
    return pytest.importorskip("sklearn.linear_model")


def assert_same(model, x, y, oracle):
    assert model.fit(pn.tensor(x, dtype=pn.float64), pn.tensor(y, dtype=pn.float64)).converged
    oracle.fit(x, y)
    weight, bias = model.weight.detach().numpy(), model.bias.detach().numpy()
    np.testing.assert_allclose(weight, np.atleast_2d(oracle.coef_), atol=1e-4, rtol=1e-5)
    np.testing.assert_allclose(bias, np.atleast_1d(oracle.intercept_), atol=1e-4, rtol=1e-5)
    return weight


@every_kind
def test_least_squares_gives_the_shortest_of_the_best_weights(fast_backend, kind):
    x, y = columns(kind)
    model = models.LinearRegression(x.shape[1])
    assert model.fit(pn.from_numpy(x), pn.from_numpy(y)).converged
    expected = np.linalg.lstsq(x - x.mean(0), y - y.mean(), rcond=1e-10)[0]
    np.testing.assert_allclose(model.weight.tolist()[0], expected, atol=1e-5, rtol=1e-5)


@every_kind
@pytest.mark.parametrize("alpha", [0.01, 10])
def test_ridge_equals_scikit_learn(sklearn, kind, alpha):
    x, y = columns(kind)
    assert_same(models.Ridge(x.shape[1], alpha), x, y, sklearn.Ridge(alpha, solver="svd"))


@every_kind
@pytest.mark.parametrize("alpha", [0.002, 0.2])
def test_lasso_equals_scikit_learn_with_the_same_zeros(sklearn, kind, alpha):
    x, y = columns(kind)
    oracle = sklearn.Lasso(alpha, tol=1e-11, max_iter=10**6)
    weight = assert_same(models.Lasso(x.shape[1], alpha), x, y, oracle)
    assert (weight[0] == 0).tolist() == (oracle.coef_ == 0).tolist()


@every_kind
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("alpha", [0.01, 1])
def test_classifiers_equal_scikit_learn(sklearn, kind, classes, alpha):
    x, y = columns(kind)
    labels = y.argsort().argsort() * classes // len(y)
    if classes == 2:
        model = models.LogisticRegression(x.shape[1], alpha)
    else:
        model = models.SoftmaxRegression(x.shape[1], classes, alpha)
    oracle = sklearn.LogisticRegression(alpha=alpha, solver="newton-cholesky", tol=1e-12)
    assert_same(model, x, labels, oracle)


def test_many_class_fit_on_indicator_columns_converges_in_few_steps(fast_backend):
    rng, classes, reported = np.random.default_rng(0), 60, []
    labels = np.arange(600) % classes
    category = np.where(rng.random(600) < 0.7, labels, rng.integers(classes, size=600))
    x = np.column_stack([np.eye(classes)[category], np.eye(20)[labels // 3], rng.normal(size=600)])
    x, y = pn.from_numpy((x - x.mean(0)) / x.std(0)), pn.from_numpy(labels)
    model = models.SoftmaxRegression(x.shape[1], classes)
    fit = model.fit(x, y, on_step=lambda *progress: reported.append(progress))
    assert fit.converged
    assert len(fit.losses) < 25
    assert reported == list(enumerate(fit.losses, 1))
    (F.cross_entropy(model(x), y, reduction="sum") + model.weight.square().sum() / 2).backward()
    assert max(parameter.grad.abs().max() for parameter in model.parameters()) < 1e-5


@pytest.mark.parametrize("columns", [slice(None), slice(1), slice(1, None)])
def test_design_matrix_products_equal_the_dense_ones(backend, columns):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=90), 3 * np.eye(90)[:, :50] - 1, np.eye(90, 50, -1)])
    x[2, 1], x[:, -1] = 0.5, 7
    full = np.column_stack([x[:, columns], np.ones(90)])
    design = DesignMatrix(pn.tensor(x[:, columns]))
    weights, outputs = rng.normal(size=(full.shape[1], 2)), rng.normal(size=(90, 2))
    np.testing.assert_allclose(design.multiply(pn.tensor(weights)).tolist(), full @ weights)
    transposed = design.multiply_transposed(pn.tensor(outputs))
    np.testing.assert_allclose(transposed.tolist(), full.T @ outputs)


def test_collinear_columns_are_seen_through_the_rounding_of_float32(fast_backend):
    x, y = columns("collinear")
    single, double = models.LinearRegression(8), models.LinearRegression(8)
    single.fit(pn.from_numpy(x).float(), pn.from_numpy(y).float())
    double.fit(pn.from_numpy(x), pn.from_numpy(y))
    np.testing.assert_allclose(single.weight.tolist(), double.weight.tolist(), atol=1e-5)


def test_worked_numbers(backend):
    x, y = pn.tensor([[0.0], [1.0], [2.0]]), pn.tensor([1.0, 3.0, 5.0])
    slopes = [(models.LinearRegression(1), 2), (models.Ridge(1, 2), 1), (models.Lasso(1, 1), 0.5)]
    for model, slope in slopes:
        model.fit(x, y)
        assert model(x).tolist() == pytest.approx([3 - slope, 3, 3 + slope])
    assert models.soft_threshold(pn.tensor([-3.0, 0.5, 2.0]), 1.0).tolist() == [-2, 0, 1]


def test_a_fitted_classifier_has_no_gradient_left(backend):
    x, y = pn.tensor([[0.0, 1], [1, 0], [2, 2], [3, 1], [4, 5]]), pn.tensor([0, 0, 1, 2, 1])
    softmax, logistic = models.SoftmaxRegression(2, 3), models.LogisticRegression(2)
    softmax.fit(x, y)
    logistic.fit(x, y > 0)
    loss = F.cross_entropy(softmax(x), y, reduction="sum")
    loss += F.binary_cross_entropy_with_logits(logistic(x), (y > 0).float(), reduction="sum")
    (loss + (softmax.weight.square().sum() + logistic.weight.square().sum()) / 2).backward()
    for parameter in [*softmax.parameters(), *logistic.parameters()]:
        assert parameter.grad.abs().max() < 1e-5


@pytest.mark.parametrize("x", [[-2.0, -1, 1, 2], [-1.0, 0, 0, 1]])
def test_separable_classes_converge_only_with_a_penalty(backend, x):
    x, y = pn.tensor(x)[:, None], pn.tensor([0, 0, 1, 1])
    assert models.LogisticRegression(1).fit(x, y).converged
    for model in (models.LogisticRegression(1, alpha=0), models.SoftmaxRegression(1, 2, alpha=0)):
        with pytest.warns(models.ConvergenceWarning, match="a greater alpha than 0"):
            assert not model.fit(x, y).converged
        assert model.weight.isfinite().all()


def test_a_lasso_that_runs_out_of_steps_says_so(fast_backend, monkeypatch):
    monkeypatch.setattr(lasso, "MAX_STEPS", 3)
    with pytest.warns(models.ConvergenceWarning, match="Lasso did not converge in 3 steps"):
        models.Lasso(8, 0.01).fit(*map(pn.from_numpy, columns("ill-conditioned")))


@pytest.mark.parametrize("make", [models.LinearRegression, models.Ridge, models.Lasso])
def test_nothing_to_learn_gives_the_mean(backend, make):
    model = make(2)
    assert model.fit(pn.full((3, 2), 0.1), pn.tensor([1.0, 2.0, 6.0])).converged
    assert (model.weight.tolist(), model.bias.tolist()) == ([[0, 0]], [3])


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (lambda: models.Ridge(3), [1.0, 2.0], r"\(2, 2\).*give \(rows, 3\)"),
        (lambda: models.Ridge(2), [[1.0], [2.0]], r"y of shape \(2, 1\)"),
        (lambda: models.Lasso(2), [1.0, np.nan], "y holds NaN"),
        (lambda: models.Lasso(2, -1), [1.0, 2.0], "alpha is -1"),
        (lambda: models.LogisticRegression(2), [-1, 1], "0 are 0 and 1 are 1"),
        (lambda: models.SoftmaxRegression(2, 2), [1, 2], "from 0 to 1"),
        (lambda: models.SoftmaxRegression(2, 3), [0, 2], "no row has class 1"),
    ],
)
def test_bad_data_is_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model().fit(pn.eye(2), pn.tensor(y))


def test_a_forecaster_continues_a_recurrence(backend):
    model = models.Autoregressive(2)
    series = pn.tensor([1.0, 3, 5, 11, 21, 43, 85])  # each is the last plus twice the one before
    model.fit(series)
    assert model.regression.weight.tolist()[0] == pytest.approx([1, 2])
    assert model.forecast(series, 2).tolist() == pytest.approx([171, 341])
    with pytest.raises(ValueError, match="3 values or more"):
        model.fit(series[:2])


def test_an_mlp_learns_exclusive_or(backend):
    pn.manual_seed(0)
    assert sum(p.numel() for p in models.MLP(3, [4], 3).parameters()) == 31
    model = models.MLP(2, [8], 2)
    x, y = pn.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]]), pn.tensor([0, 1, 1, 0])
    optimizer = pn.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(60):
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
    assert model(x).argmax(1).tolist() == y.tolist()


def test_an_autoencoder_finds_the_line_that_its_rows_lie_on(backend):
    pn.manual_seed(0)
    x = pn.linspace(-1, 1, 8)[:, None] * pn.tensor([1.0, -2.0, 0.5])
    model = models.Autoencoder(3, [], code=1)
    optimizer = pn.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(150):
        optimizer.zero_grad()
        F.mse_loss(model(x), x).backward()
        optimizer.step()
    assert model.encoder(x).shape == (8, 1)
    assert F.mse_loss(model(x), x) < 1e-3
