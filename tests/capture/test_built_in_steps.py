"""Everything that pyneuro itself captures is replayed. The suite makes the warning an error."""

import copy
import gc
import weakref
from dataclasses import replace
from pathlib import Path

import pytest

import pyneuro as pn
from pyneuro.models import GPT
from pyneuro.training.language.settings import MODELS as TEXT_MODELS
from pyneuro.training.translation.settings import MODELS as PAIR_MODELS
from tests.cli.conftest import cli, text_file, training  # noqa: F401
from tests.cli.test_translate import write_pairs
from tests.parallel.conftest import mpiexec  # noqa: F401
from tests.parallel.test_command import write_table

pytestmark = pytest.mark.usefixtures("fast_backend")

BENCHMARK_DIRECTORY = Path(__file__).parents[2] / "benchmarks"
STEP_COUNT = 12

_CHECK_IN_EACH_RANK = f"""
import sys
from pyneuro.cli.main import main
from tests.capture.counting import count_replays
with count_replays() as replays:
    status = main(sys.argv[1:])
assert (status, len(replays)) == (0, {STEP_COUNT - 1}), (status, len(replays))
"""


@pytest.mark.parametrize("model", [*TEXT_MODELS, *PAIR_MODELS, "mlp", "autoencoder"])
def test_training(model, request, tmp_path, replays):
    if model in TEXT_MODELS:
        command = [*request.getfixturevalue("training"), "--dropout", 0.1]
    elif model in PAIR_MODELS:
        command = [*write_pairs(tmp_path), "--batch-size", 400]
    else:
        command = write_table(tmp_path)
        if model == "autoencoder":
            del command[2:4]  # it has no --target
    options = "--model", model, "--steps", STEP_COUNT, "--backend", "cython", "--json"
    assert request.getfixturevalue("cli")(*command, *options).json["steps"] == STEP_COUNT
    assert len(replays) >= STEP_COUNT - 3  # a batch may have a few shapes


@pytest.mark.requires("mpi")
def test_training_on_two_ranks(request):
    command = *request.getfixturevalue("training"), "--steps", STEP_COUNT, "--model", "lstm"
    start = request.getfixturevalue("mpiexec")
    result = start(2, "-c", _CHECK_IN_EACH_RANK, *command, "--backend", "cython").result()
    assert result.status == 0, result.err
    assert "uncaptured" not in result.err


@pytest.mark.parametrize("beam_count", [1, 3])
def test_decoding(beam_count, replays):
    model, ids = GPT(11, 32, 2, 2, 8).eval(), pn.ones(1, 2, dtype=pn.int64)
    pn.generate(model, ids, max_new_tokens=20, num_beams=beam_count)
    assert len(replays) >= 10


@pytest.mark.parametrize("is_training", [True, False])
def test_benchmark_workloads(is_training, replays, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARK_DIRECTORY)
    from layer_models import make_step
    from workloads import GPU_WORKLOADS, WORKLOADS

    for name, workload in (WORKLOADS | GPU_WORKLOADS).items():
        small = replace(workload, batch=2, width=24, length=min(workload.length, 4))
        step = make_step(pn, small, fast=True, training=is_training)
        replays.clear()
        for _ in range(3):
            step()
        assert len(replays) == 2, name


@pytest.mark.parametrize("model", PAIR_MODELS)
def test_benchmark_translation_steps(model, replays, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARK_DIRECTORY)
    import translation_steps

    pairs = [(f"a b w{index % 9}", f"c w{index % 7}") for index in range(200)]
    monkeypatch.setattr(translation_steps, "corpus", lambda: pairs)
    take_steps = translation_steps.Steps(model, 2, width=16).make_call("captured")
    take_steps()
    replays.clear()
    take_steps()
    assert len(replays) == 2


def test_decoding_reuses_its_recording_until_the_model_changes(runs):
    model, ids = GPT(11, 32, 2, 2, 8).eval(), pn.ones(1, 2, dtype=pn.int64)

    def generate(model):
        pn.manual_seed(0)
        return pn.generate(model, ids, max_new_tokens=20, do_sample=True).tolist()

    assert generate(model) == generate(model)
    assert len(runs) == 1
    model.head = pn.nn.Linear(8, 11)
    assert generate(model) == generate(copy.deepcopy(model))

    reference = weakref.ref(model.head.weight)
    gc.disable()
    try:
        del model
        assert reference() is None
    finally:
        gc.enable()
