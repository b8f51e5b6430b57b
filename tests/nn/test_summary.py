"""Counting parameters by part, with and without building the model."""

import copy
import tracemalloc

import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.backends import observing
from pyneuro.models import GPT
from tests.nn.oracle import Log

pytestmark = pytest.mark.usefixtures("backend")


def mlp():
    return nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 3))


class Homemade(nn.Module):
    """Does what constructors do: draws, writes in place, masks, copies, ties and tries itself."""

    def __init__(self, width):
        super().__init__()
        pn.manual_seed(1)
        self.scale = nn.Parameter(pn.randn(width, width).t().contiguous() / pn.tensor([2.0]))
        self.register_buffer("mask", pn.tril(pn.ones(width, width)).view(1, width, width))
        block = nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width))
        self.blocks = nn.ModuleList(copy.deepcopy(block) for _ in range(4))
        self.table = nn.Embedding(5, width, padding_idx=0).double().requires_grad_(False)
        self.head = nn.Linear(block(pn.zeros(1, width)).shape[1], 5, bias=False)
        self.head.weight = self.table.weight
        for fill in (nn.init.orthogonal_, nn.init.trunc_normal_, nn.init.eye_):
            fill(self.scale)
        self.scale.data[0, ::2].normal_().mul_(0.1)


def test_the_table_of_a_3_4_3_network():
    assert str(pn.summary(mlp())) == str(pn.summary(mlp))
    assert str(pn.summary(mlp)).splitlines() == [
        "Part        Kind or shape  Parameters   Share  Memory",
        "─────────────────────────────────────────────────────",
        "Sequential                         31  100.0%   124 B",
        "  0         Linear                 16   51.6%    64 B",
        "    weight  (4, 3)                 12   38.7%    48 B",
        "    bias    (4,)                    4   12.9%    16 B",
        "  2         Linear                 15   48.4%    60 B",
        "    weight  (3, 4)                 12   38.7%    48 B",
        "    bias    (3,)                    3    9.7%    12 B",
        "─────────────────────────────────────────────────────",
        "31 parameters, all trainable",
    ]


def test_gpt_3_is_counted_in_a_few_megabytes():
    tracemalloc.start()
    try:
        counts = pn.summary(GPT, 50257, 2048, 96, 96, 12288, bias=True)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 8e6
    assert counts.total == 174_604_259_328
    assert counts.count("blocks.*.expand.weight", "blocks.*.project.weight") == 115_964_116_992
    assert len(counts.rows) < 40


def test_an_outline_counts_as_the_built_model_does():
    model, counts = Homemade(6), pn.summary(Homemade, width=6)
    assert str(counts) == str(pn.summary(model))
    assert counts.total == counts.count() == sum(x.numel() for x in model.parameters())
    assert (counts.total - counts.trainable, counts.buffer_bytes) == (30, 144)
    assert counts.bytes == 4 * counts.trainable + 8 * 30


def test_no_size_is_too_large():
    assert pn.summary(Homemade, 10**6)["scale"] == 10**12


def test_naming_a_backend_allocates_nothing_either(backend):
    def build():
        pn.set_backend("python")
        return nn.Linear(10**7, 10**7, bias=False, backend="python").to("cuda")

    assert pn.summary(build).total == 10**14
    assert pn.get_backend() == backend


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.LSTM(3, 4, 2, bidirectional=True),
        lambda: nn.Transformer(8, 2, 2, 1, 16),
        lambda: nn.Sequential(nn.SinusoidalPositions(4), nn.LearnedPositions(9, 4)),
        lambda: nn.ReLU(),
    ],
)
def test_the_librarys_layers_can_be_outlined(build):
    assert str(pn.summary(build)) == str(pn.summary(build()))


def test_no_random_number_is_drawn_and_no_kernel_runs():
    own = pn.Generator()
    before = pn.get_rng_state().tolist(), own.get_state().tolist()
    with observing(log := Log()):
        pn.summary(Homemade, 6)
        pn.summary(lambda: nn.ParameterList([nn.Parameter(pn.rand(3, generator=own))]))
    assert (pn.get_rng_state().tolist(), own.get_state().tolist()) == before
    assert log.calls == log.host == []


def test_like_blocks_are_folded_and_tied_weights_counted_once():
    counts = pn.summary(Homemade, 6)
    rows = [row[:4] for row in counts.rows]
    assert (2, "0, 1, …, 3", "Sequential × 4", 4 * 54) in rows
    assert (3, "0", "Linear", 4 * 42) in rows
    assert (2, "weight", "tied to table.weight", 0) in rows
    assert sum(row.parameters for row in counts.rows if row.depth == 1) == counts.total
    assert counts["head"] == counts["table"] == counts.count("head", "table") == 30


def test_one_block_used_many_times_is_counted_once():
    counts = pn.summary(nn.Sequential(*[nn.Linear(2, 2)] * 3))
    assert [row[1:4] for row in counts.rows if row.depth == 1] == [
        ("0", "Linear", 6),
        ("1, 2", "Linear × 2", 0),
    ]


def test_parts_are_matched_name_by_name():
    counts = pn.summary(Homemade, 6)
    assert counts["blocks.*.0"] == 4 * 42
    assert counts["blocks.[01]"] == 2 * 54
    assert counts["**.bias"] == 4 * 12
    assert pn.summary(mlp)["1"] == 0


def test_names_stay_text_in_a_notebook():
    page = pn.summary(nn.ModuleDict({"<script>": nn.Linear(1000, 2)}))._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert ">2,002<" in page


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: pn.summary(mlp)["head"], KeyError, "no part 'head'; paths start with 0, 1, 2"),
        (lambda: pn.summary(mlp(), (1, 3)), TypeError, "no more arguments"),
        (lambda: pn.summary("GPT"), TypeError, "got str"),
        (lambda: pn.summary(dict), TypeError, "gave dict"),
        (lambda: pn.summary(lambda: nn.Linear(int(pn.ones(2).sum()), 1)), RuntimeError, "yourself"),
    ],
)
def test_mistakes_are_explained_and_leave_the_backend_as_it_was(backend, mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
    assert (pn.ones(1).backend, pn.ones(1).item()) == (backend, 1)
