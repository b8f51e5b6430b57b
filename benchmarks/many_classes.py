"""Time softmax regression on two categorical columns beside scikit-learn, in alternating runs."""

import argparse
import statistics
import time

import numpy as np
from history.tables import make_many_class_data
from sklearn.linear_model import LogisticRegression

import pyneuro as pn


def fit_pyneuro(x, y):
    model = pn.models.SoftmaxRegression(x.shape[1], int(y.max()) + 1)
    assert model.fit(pn.from_numpy(x), pn.from_numpy(y)).converged
    return model.weight.detach().numpy(), model.bias.detach().numpy()


def fit_scikit_learn(x, y):
    model = LogisticRegression(max_iter=10_000).fit(x, y)
    return model.coef_, model.intercept_


def compute_objective(x, y, weight, bias):
    logits = x @ weight.T + bias
    losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(y)), y]
    return (losses.sum() + np.square(weight).sum() / 2) / len(y)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, default=100)
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--signal", type=float, default=0.7, help="share of predictable labels")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    x, y = make_many_class_data(options.classes, options.rows, options.signal)
    runs = {fit_pyneuro: [], fit_scikit_learn: []}
    for _ in range(options.repeats):
        for fit, measurements in runs.items():
            wall, cpu = time.perf_counter(), time.process_time()
            solution = fit(x, y)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            measurements.append((wall, cpu, compute_objective(x, y, *solution)))
    for fit, measurements in runs.items():
        wall, cpu, objective = map(statistics.median, zip(*measurements, strict=True))
        print(f"{fit.__name__:17} {wall:6.2f} s  CPU {cpu:6.2f} s  objective {objective:.7f}")


if __name__ == "__main__":
    main()
