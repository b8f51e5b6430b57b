"""Padding and packing, and recurrent layers on packed batches."""

import math

import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.backends import observing
from pyneuro.nn.utils import rnn
from tests.nn.oracle import Log, assert_close, check_function, check_layer, normal

pytestmark = pytest.mark.usefixtures("backend")
kinds = pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])

UNEVEN = [2, 14, 1, 1, 5, 1, 2]  # these take more than one scan


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize(("lengths", "is_sorted"), [([4, 2, 2], True), ([2, 1, 4], False)])
def test_packing_and_padding_match_pytorch(torch, lengths, is_sorted, batch_first):
    def there_and_back(lib, x):
        tools = lib.nn.utils.rnn
        packed = tools.pack_padded_sequence(x, lib.tensor(lengths), batch_first, is_sorted)
        return (
            packed,
            tools.pad_packed_sequence(packed),
            tools.pad_packed_sequence(packed, True, -1.5, total_length=6),
            tools.unpack_sequence(packed),
            tools.unpad_sequence(x.clone(), lib.tensor(lengths), batch_first),
        )

    check_function(torch, there_and_back, normal(3, 5, 2, 2) if batch_first else normal(5, 3, 2, 2))


def test_lists_of_sequences_match_pytorch(torch):
    def join(lib, *rows):
        tools = lib.nn.utils.rnn
        return (
            tools.pack_sequence(rows, enforce_sorted=False),
            tools.pad_sequence([*rows, rows[0][:0]]),
            tools.pad_sequence(rows, True, 7.0, "left"),
        )

    check_function(torch, join, normal(2, 3), normal(4, 3), normal(1, 3))


def test_token_ids_by_hand():
    rows = [pn.tensor([4, 5]), pn.tensor([6]), pn.tensor([1, 2, 3])]
    packed = rnn.pack_sequence(rows, enforce_sorted=False)
    assert [part.tolist() for part in packed] == [
        [1, 4, 6, 2, 5, 3],
        [3, 2, 1],
        [2, 0, 1],
        [1, 2, 0],
    ]
    padded = rnn.pad_sequence(rows, batch_first=True)
    assert (padded.dtype, padded.tolist()) == (pn.int64, [[4, 5, 0], [6, 0, 0], [1, 2, 3]])
    moved = packed.to("python").double()
    assert (moved.data.dtype, moved.sorted_indices.backend) == (pn.float64, "python")


@kinds
@pytest.mark.parametrize("lengths", [[3, 3], [4, 3, 2], UNEVEN], ids=str)
@pytest.mark.parametrize(
    "options", [{"bias": False}, {"num_layers": 2, "bidirectional": True}], ids=str
)
def test_layers_match_pytorch(torch, kind, lengths, options):
    def on_packed(layer, x, *states):
        tools = (pn if isinstance(x, pn.Tensor) else torch).nn.utils.rnn
        packed = tools.pack_padded_sequence(x, lengths, enforce_sorted=lengths != UNEVEN)
        return layer(packed, states if len(states) == 2 else next(iter(states), None))

    def build(lib):
        return getattr(lib.nn, kind)(3, 4, **options)

    x, scans = normal(max(lengths), len(lengths), 3), 4 if "num_layers" in options else 1
    states = [normal(scans, len(lengths), 4, seed=i) for i in range(1 + (kind == "LSTM"))]
    check_layer(torch, build, x, call=on_packed, dtype="float32")
    check_layer(torch, build, x, *states, call=on_packed)


@kinds
def test_each_row_of_a_padded_batch_has_the_states_of_that_row_alone(kind):
    layer = getattr(nn, kind)(3, 4, num_layers=2, bidirectional=True, batch_first=True)
    rows = [pn.randn(length, 3) for length in UNEVEN]
    padded = rnn.pad_sequence(rows, batch_first=True, padding_value=math.nan)
    output, ends = layer(rnn.pack_padded_sequence(padded, UNEVEN, True, enforce_sorted=False))
    for i, (row, states) in enumerate(zip(rows, rnn.unpack_sequence(output), strict=True)):
        alone, alone_ends = layer(row)
        assert_close(states, alone)
        pairs = zip(ends, alone_ends, strict=True) if kind == "LSTM" else [(ends, alone_ends)]
        for end, alone_end in pairs:
            assert_close(end[:, i], alone_end)


def test_a_relu_that_would_overflow_past_its_rows_end_spoils_no_gradient():
    layer = nn.RNN(1, 1, nonlinearity="relu", bias=False)
    nn.init.ones_(layer.weight_ih_l0)
    nn.init.constant_(layer.weight_hh_l0, 1e10)
    layer(rnn.pack_sequence([pn.zeros(9, 1), pn.ones(1, 1)]))[1].sum().backward()
    assert [weight.grad.item() for weight in layer.parameters()] == [1, 0]


@pytest.mark.parametrize(
    ("lengths", "most_scans"),
    [(range(16, 3, -1), 1), ([200] + [1] * 200, 2), ([64 // row for row in range(1, 65)], 7)],
)
def test_the_scans_are_few_and_their_work_follows_the_tokens(lengths, most_scans):
    layer, packed = nn.GRU(1, 1), rnn.pack_sequence([pn.ones(length, 1) for length in lengths])
    with observing(log := Log()):
        layer(packed)
    scans = [
        call[1] for call, name in zip(log.calls, log.kernels, strict=True) if name == "gru_scan"
    ]
    assert 1 <= len(scans) <= most_scans
    assert sum(math.prod(args[0].shape[:2]) for args in scans) <= 2 * sum(lengths)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: rnn.pack_padded_sequence(x, [1, 3]), "enforce_sorted=False"),
        (lambda x: rnn.pack_padded_sequence(x, [3, 0]), "row 1 has length 0"),
        (lambda x: rnn.pack_padded_sequence(x, [4, 1]), "2 lengths from 1 to 4"),
        (lambda x: rnn.pack_padded_sequence(x, [3]), r"\(time, batch, …\).*1 lengths"),
        (lambda x: rnn.pack_padded_sequence(x, [2.5, 1]), "whole numbers"),
        (lambda x: rnn.pad_sequence([]), "at least one sequence"),
        (lambda x: rnn.pad_sequence([x, x[0]]), r"\(3, 2, 5\) and \(2, 5\)"),
        (
            lambda x: rnn.pad_packed_sequence(rnn.pack_sequence(x), total_length=1),
            "longest row's 2",
        ),
        (lambda x: rnn.pad_packed_sequence(rnn.PackedSequence(x, pn.tensor([1, 2]))), "never rise"),
        (lambda x: rnn.pad_packed_sequence(x), "expected a PackedSequence"),
        (lambda x: nn.GRU(4, 4)(rnn.pack_sequence(x)), r"GRU.*\(tokens, 4\).*\(6, 5\)"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
        mistake(pn.ones(3, 2, 5))
