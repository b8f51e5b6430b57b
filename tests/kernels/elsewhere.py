"""Carries PyTorch's answers to the large cases to a machine that has no PyTorch.

``python -m tests.kernels.elsewhere FOLDER`` writes them. As the plugin ``-p
tests.kernels.elsewhere``, with ``--answers FOLDER``, it makes the table's tests read them.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from tests.kernels import test_table
from tests.kernels.cases import TABLE
from tests.kernels.running import Oracle


def write_answers(folder):
    import torch

    folder.mkdir(exist_ok=True)
    for name, dtype in test_table.LARGE_ENTRIES:
        for number, (_, oracle) in enumerate(test_table.large(torch, name, dtype)):
            answers = [*(expected for _, expected in oracle.outputs), *oracle.gradients]
            np.savez(folder / f"{name}-{dtype}-{number}", *answers)


class StoredOracle(Oracle):
    def __init__(self, path, case):
        with np.load(path) as file:
            answers = list(file.values())
        outputs = list((case.forward() if case.upstream else case).compared())
        self.case, self.gradients = case, answers[len(outputs) :]
        self.outputs = list(zip(outputs, answers[: len(outputs)], strict=True))


def read_answers(folder, _, name, dtype):
    for number, case in enumerate(TABLE[name].cases("large", dtype)):
        yield case, StoredOracle(folder / f"{name}-{dtype}-{number}.npz", case)


def pytest_addoption(parser):
    parser.addoption("--answers", type=Path, help="the folder of PyTorch's answers")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.originalname.startswith("test_large_cases"):
        item.funcargs["torch"] = None
        test_table.large = partial(read_answers, item.config.getoption("--answers"))


if __name__ == "__main__":
    write_answers(Path(sys.argv[1]))
