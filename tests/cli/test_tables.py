"""``pyneuro train`` on tables, and ``pyneuro predict``."""

import csv
import io
import math

import numpy as np
import pandas as pd
import pytest

from pyneuro.data.tables import hold_out
from pyneuro.training.tables import load_table_model, network, train_table

COMMON = {"backend", "steps", "seconds", "parameters", "train_loss", "val_loss", "baseline"}
LABELS = np.array(["007", "=猫", "None"])


def make_frame(rows=80):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(rows, 2)).round(2), rng.normal(size=rows)
    return pd.DataFrame(
        {
            "a": x[:, 0],
            "</script>$b$": 1000 * x[:, 1],
            "色": rng.choice(["赤", "青", "緑"], rows),
            "kind": LABELS[np.digitize(x[:, 0], [-0.5, 0.5])],
            "amount": (500 + 30 * x[:, 0] - 20 * x[:, 1] + noise).round(2),
        }
    )


@pytest.fixture
def save(tmp_path):
    def write(frame, name="table.csv", **options):
        frame.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return write


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


def rows_of(result):
    assert result.status == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out)))


@pytest.mark.parametrize(
    ("model", "target", "keys"),
    [
        ("linear", "amount", {"rmse", "coefficients"}),
        ("lasso", "amount", {"rmse", "coefficients"}),
        ("logistic", "kind", {"accuracy", "coefficients"}),
        ("mlp", "kind", {"accuracy"}),
        ("mlp", "amount", {"rmse"}),
        ("autoencoder", "kind", {"rmse"}),
    ],
)
def test_each_model_beats_its_baseline_and_predicts(
    cli, fast_backend, save, run, model, target, keys
):
    table = save(make_frame())
    results = cli("train", table, "--model", model, "--target", target, "--out", run, "--json").json
    assert results.keys() & {*COMMON, "accuracy", "rmse", "coefficients"} == COMMON | keys
    if "accuracy" in keys:
        assert results["accuracy"] > 0.85 > 0.6 > results["baseline"]
    else:
        assert results["rmse"] < (0.8 if model == "autoencoder" else 0.2) * results["baseline"]

    page = (run / "report.html").read_text("utf-8")
    assert "&lt;/script&gt;$b$" in page
    assert "</script>" not in page
    rows = rows_of(cli("predict", run, table))
    assert len(rows) == 80
    if "accuracy" in keys:
        assert np.mean([row["prediction"] == row["kind"] for row in rows]) > 0.9
    elif model == "autoencoder":
        assert list(rows[0])[-3:] == ["prediction", "code 1", "code 2"]
    else:
        assert np.mean([abs(float(x["prediction"]) - float(x["amount"])) for x in rows]) < 5


@pytest.mark.parametrize(
    "options",
    [
        {"model": "ridge", "target": "amount"},
        {"model": "lasso", "target": "amount", "alpha": 1.0},
        {"model": "logistic", "target": "kind"},
        {"model": "mlp", "target": "kind", "steps": 5, "width": 4},
        {"model": "autoencoder", "steps": 5, "width": 4},
        {"model": "ar", "target": "amount", "lags": 2},
    ],
    ids=lambda options: options["model"],
)
def test_a_run_opens_on_any_backend_with_the_same_predictions(cli, backend, save, run, options):
    table = save(make_frame(20))
    fitted = train_table(table, options, run)
    assert fitted.results["backend"] == backend
    found = cli("predict", run, table, "--backend", "python", "--json").json
    assert found["predictions"] == pytest.approx(fitted.predict(table).tolist())


@pytest.mark.parametrize(("target", "model"), [("KIND", "logistic"), ("Amount", "ridge")])
def test_the_target_chooses_the_model(cli, fast_backend, save, run, target, model):
    result = cli("train", save(make_frame()), "--target", target, "--out", run)
    assert f"\n  {model} " in result.out
    assert "\n  baseline " in result.out


def test_the_score_never_sees_the_held_out_rows_but_the_saved_model_does(fast_backend):
    frame = make_frame()[["a", "amount"]]
    training, held = hold_out(np.arange(80), 3)
    fitted = train_table(frame, {"model": "linear", "target": "amount", "seed": 3})
    x, y = frame["a"].to_numpy(), frame["amount"].to_numpy()
    errors = y[held] - np.polyval(np.polyfit(x[training], y[training], 1), x[held])
    assert fitted.results["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert fitted.results["baseline"] ** 2 == pytest.approx(
        np.mean((y[held] - y[training].mean()) ** 2)
    )
    assert fitted.results["coefficients"] == {"a": pytest.approx(np.polyfit(x, y, 1)[0] * x.std())}


def test_the_held_out_rows_have_no_say_in_a_network_s_weights(fast_backend):
    frame, options = make_frame(), {"model": "mlp", "target": "amount", "steps": 200}
    first, changed = train_table(frame, options), frame.copy()
    changed.loc[first.held_out, ["a", "amount"]] *= -3
    second = train_table(changed, options)
    assert second.predict(frame).tolist() == first.predict(frame).tolist()
    assert second.results["rmse"] > 10 * first.results["rmse"]


@pytest.mark.parametrize("model", ["mlp", "autoencoder"])
def test_resuming_ends_on_the_bits_of_an_unbroken_run(
    cli, fast_backend, save, tmp_path, monkeypatch, model
):
    table, whole, broken = save(make_frame()), tmp_path / "whole", tmp_path / "broken"
    options = ["--model", model, "--target", "amount", "--ignore", "色", "--steps", 60, "--json"]
    expected = cli("train", table, "--out", whole, *options, "--dropout", 0.2).json
    batch = network.Rows.batch

    def interrupted(self, step):
        if step == 35:
            raise KeyboardInterrupt
        return batch(self, step)

    with monkeypatch.context() as patch:
        patch.setattr(network.Rows, "batch", interrupted)
        assert cli("train", table, "--out", broken, *options, "--dropout", 0.2).status == 130
    other = save(make_frame(81), "other.csv")
    assert "other data" in cli("train", other, "--out", broken, "--resume").mistake
    assert (
        "started with" in cli("train", table, "--out", broken, "--resume", "--target", "a").mistake
    )
    assert (
        cli("train", table, "--out", broken, "--resume", "--json").json["rmse"] == expected["rmse"]
    )
    assert next(broken.glob("checkpoint*")).name == next(whole.glob("checkpoint*")).name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give --target, the column to predict: 'a', "),
        (["--target", "amont"], "did you mean 'amount'?"),
        (["--target", "kind", "--model", "ridge", "--ignore", "b"], "no column 'b'"),
        (["--target", "色", "--model", "ridge"], "use --model logistic"),
        (["--target", "amount", "--model", "logistic"], "too many for classes"),
        (["--target", "amount", "--model", "linear", "--alpha", 1], "--alpha does not apply"),
        (["--target", "amount", "--model", "mlp", "--heads", 2], "--heads does not apply"),
        (["--target", "amount", "--steps", 5], "--steps does not apply to ridge"),
        (["--target", "amount", "--model", "gpt"], "--target does not apply to gpt"),
        (["--target", "amount", "--alpha", -1], "alpha is -1"),
        (["--target", "amount", "--model", "ar", "--lags", 70], "31 --lags at most"),
        (["--target", "amount", "--ignore", "amount"], "cannot be ignored"),
        (["--target", "amount", "--decimal", "dot"], "give point or comma"),
        (["--target", "amount", "--date-format", "%Q"], "--date-format"),
    ],
)
def test_mistakes(cli, save, run, arguments, message):
    assert message in cli("train", save(make_frame()), "--out", run, *arguments).mistake
    assert not run.exists()


def test_a_run_is_not_replaced_or_misused(cli, fast_backend, save, run):
    table = save(make_frame())
    training = ["train", table, "--out", run, "--target", "amount"]
    cli(*training)
    assert "--overwrite" in cli(*training).mistake
    assert "nothing to resume" in cli(*training, "--resume").mistake
    assert "pyneuro predict" in cli("generate", run).mistake
    assert "only ar" in cli("predict", run, table, "--ahead", 1).mistake
    assert "no classes" in cli("predict", run, table, "--probabilities").mistake
    assert "no column 'a'" in cli("predict", run, save(make_frame().drop(columns="a"))).mistake


def test_separable_classes_without_a_penalty_are_reported(cli, fast_backend, save, run):
    result = cli(
        "train", save(make_frame()), "--target", "kind", "--alpha", 0, "--out", run, "--json"
    )
    assert result.json["converged"] is False
    assert "did not converge" in result.err


def test_predicting_a_file_that_was_saved_another_way(cli, fast_backend, save, run):
    frame = make_frame()
    train_table(save(frame), {"target": "kind"}, run)
    expected = load_table_model(run).predict(frame).tolist()
    assert set(expected) == set(LABELS)

    other = frame.drop(columns="kind").iloc[:, ::-1].rename(columns=str.upper)
    other = other.assign(prediction="old", note='=HYPERLINK("x")')
    path = save(other, sep=";", decimal=",", encoding="cp932")
    rows = rows_of(cli("predict", run, path, "--probabilities", "--encoding", "cp932"))
    assert list(rows[0])[:7] == [*other.columns[:4], "earlier prediction", "note", "prediction"]
    assert [row["prediction"] for row in rows] == [x.replace("=", "'=") for x in expected]
    assert [row["A"] for row in rows] == [str(x).replace(".", ",") for x in frame["a"]]
    assert rows[0]["note"] == '\'=HYPERLINK("x")'
    assert sum(float(rows[0][f"probability of {label}"]) for label in LABELS) == pytest.approx(1)

    result = cli("predict", run, save(frame[:1].assign(色="紫", amount=None)), "--json")
    assert len(result.json["predictions"]) == 1
    assert "'紫'" in result.err
    assert "1 missing cell" in result.err


def test_a_series_is_scored_on_its_last_part_and_forecast_beyond(cli, fast_backend, save, run):
    wave = [100 + 10 * math.sin(month * math.pi / 6) for month in range(63)]
    months = pd.date_range("2020-01-01", periods=60, freq="MS").strftime("%d/%m/%Y")
    frame = pd.DataFrame({"month": months, "sales": wave[:60]})[::-1]
    table = save(frame)
    training = ["train", table, "--model", "ar", "--out", run, "--json"]
    assert "--date-format" in cli(*training).mistake
    results = cli(*training, "--date-format", "%d/%m/%Y").json
    assert results["rmse"] < 1e-6
    assert results["baseline"] == pytest.approx(np.sqrt(np.mean(np.diff(wave)[47:59] ** 2)))
    assert results["coefficients"] == pytest.approx({"sales[t-1]": 3**0.5, "sales[t-2]": -1})

    rows = rows_of(cli("predict", run, save(frame[:3]), "--ahead", 3))
    assert [row["month"] for row in rows[2:4]] == ["01/10/2024", "2025-01-01"]
    assert [row["prediction"] for row in rows[1:3]] == ["", ""]
    forecasts = [float(row["prediction"]) for row in [rows[0], *rows[3:]]]
    assert forecasts == pytest.approx(wave[59:])
    assert "give the latest 2" in cli("predict", run, save(frame[:1])).mistake


def test_gaps_in_a_series_are_neither_learned_nor_scored(fast_backend):
    values = [None, *range(20), None, None]
    values[19] = None
    frame = pd.DataFrame({"t": range(23), "y": values})
    fitted = train_table(frame, {"model": "ar", "target": "y", "lags": 1})
    assert fitted.held_out.tolist() == [16, 17, 18, 20]
    assert fitted.score.predicted == pytest.approx([15, 16, 17, 18])
    assert fitted.predict(frame[:15].assign(y=[*range(13), None, None])).tolist()[-1] > 13.5


@pytest.mark.parametrize("seed", range(5))
def test_penguins(fast_backend, real_data, seed):
    fitted = train_table(real_data / "tables/penguins.csv", {"target": "species", "seed": seed})
    assert fitted.results["accuracy"] >= 0.97


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("model", "alpha"), [("linear", None), ("ridge", 10), ("lasso", 0.05)])
def test_wine_beside_scikit_learn(fast_backend, real_data, model, alpha, seed):
    linear = pytest.importorskip("sklearn.linear_model")
    from sklearn.model_selection import train_test_split

    path = real_data / "tables/winequality-red.csv"
    options = {"model": model, "target": "quality", "seed": seed}
    results = train_table(path, options | ({"alpha": alpha} if alpha else {})).results
    x = pd.read_csv(path, sep=";")
    y = x.pop("quality")
    oracle = (
        getattr(linear, model.title())(alpha, tol=1e-10) if alpha else linear.LinearRegression()
    )
    wines = x.assign(y=y).apply(tuple, axis=1)  # 240 of them are listed twice or more
    order = pd.concat(train_test_split(wines, test_size=0.2, random_state=seed)[::-1]).index
    firsts = order[~wines.duplicated()[order].to_numpy()]
    held = wines.isin(set(wines[firsts[: math.ceil(0.2 * len(firsts))]]))
    x_train, x_held, y_train, y_held = x[~held], x[held], y[~held], y[held]
    mean, scale = x_train.mean(), x_train.std(ddof=0)
    errors = oracle.fit((x_train - mean) / scale, y_train).predict((x_held - mean) / scale) - y_held
    assert results["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), abs=1e-6)
    expected = dict(zip(x, oracle.fit((x - x.mean()) / x.std(ddof=0), y).coef_, strict=True))
    assert results["coefficients"] == pytest.approx(expected, abs=1e-6)
    zeros = [name for name, value in results["coefficients"].items() if value == 0]
    assert zeros == [name for name, value in expected.items() if value == 0]
    assert len(zeros) == (5 if model == "lasso" else 0)


def test_convex_fit_shows_progress(fast_backend, cli, save, run):
    result = cli("train", save(make_frame()), "--target", "kind", "--out", run)
    assert "fit 1/2, on the training rows: step 1  loss " in result.err
    assert "fit 2/2, on all rows: step 1  loss " in result.err
