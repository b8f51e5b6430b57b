"""Tokens label the axes that come from them, and no others."""

import pytest

import pyneuro as pn
import pyneuro.nn as nn
import pyneuro.nn.functional as F
from pyneuro.data import CharTokenizer
from tests.teach.stepper.reading import labels_of, map_of

pytestmark = pytest.mark.usefixtures("fast_backend")
TOKENS = ["w", "x", "y", "z"]


def test_an_axis_of_the_same_length_gets_no_tokens(save):
    """Every axis here has length 4: the batch, the time, the width and the vocabulary."""
    embedding, layer = nn.Embedding(4, 4), nn.Linear(4, 4)
    batch = [[f"{token}{b}" for token in TOKENS] for b in range(4)]
    with pn.explain() as trace:
        x = embedding(pn.tensor([[3, 1, 1, 0]] * 4))
        layer(x).sum().backward()
        x[2].T.exp()
        x[:, 1].sin()
        x[0].reshape(2, 8).cos()
    page = save(trace, tokens=batch)

    linear, backward = page.step("linear"), page.step("linear", "backward")
    assert labels_of(map_of(linear, "out")) == (batch[0], None)
    assert labels_of(map_of(linear, "weight")) == (None, None)
    assert labels_of(map_of(linear, "bias")) == (None, None)
    assert labels_of(map_of(backward, "grad_x")) == (batch[0], None)
    assert labels_of(map_of(backward, "grad_weight", part=1)) == (None, None)
    assert labels_of(map_of(page.step("exp"), "out")) == (None, batch[2])
    assert labels_of(map_of(page.step("sin"), "out")) == (["x0", "x1", "x2", "x3"], None)
    assert labels_of(map_of(page.step("cos"), "out")) == (None, None)


def test_attention_written_by_hand_has_tokens_on_both_axes(save):
    queries, keys = pn.randn(3, 4), pn.randn(4, 4)
    with pn.explain() as trace:
        (queries @ keys.T / 2).softmax(-1) @ keys
    page = save(trace, tokens={queries: "abc", keys.T: TOKENS})
    assert labels_of(map_of(page.step("softmax"), "out")) == (list("abc"), TOKENS)
    assert labels_of(map_of(page.steps[-1], "out")) == (list("abc"), None)


def test_rows_that_mix_two_tokens_get_neither(save):
    x = pn.randn(4, 2)
    with pn.explain() as trace:
        x[1:] - x[:-1]
    (step,) = save(trace, tokens={x: TOKENS}).steps
    assert [labels_of(made)[0] for made in step["parts"][0]["maps"]] == [
        TOKENS[1:],
        TOKENS[:-1],
        None,
    ]


def test_a_tokenizer_labels_the_vocabulary_and_every_batch(save):
    tokenizer = CharTokenizer("abc\n")
    model = pn.models.GPT(4, context=4, layers=1, heads=1, width=4)
    with pn.explain() as trace:
        for text in ("aaaa", "cab\n"):
            model(pn.tensor([tokenizer.encode(text)]))
    page = save(trace.filter(layer="head"), tokens=tokenizer)
    assert [labels_of(map_of(step, "out")) for step in page.steps] == [
        (list("aaaa"), list("↵abc")),
        (list("cab↵"), list("↵abc")),
    ]
    page = save(trace, tokens=tokenizer)
    positions = page.step("embedding", layer="position_embedding")
    assert {labels_of(made) for made in positions["parts"][0]["maps"]} == {(None, None)}


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_the_reverse_direction_reads_the_tokens_in_reverse(save, kind):
    embedding, layer = nn.Embedding(4, 4), kind(4, 4, bidirectional=True)
    with pn.explain() as trace:
        layer(embedding(pn.tensor([[0], [1], [2], [3]])))[0].sum().backward()
    scans = [step for step in save(trace, tokens=TOKENS).steps if step["part_name"] == "time step"]
    read = ["".join(part["name"][-1] for part in step["parts"]) for step in scans]
    assert read == ["wxyz", "zyxw", "wxyz", "zyxw"]  # the last direction is undone first


def test_a_row_of_logits_keeps_its_own_token_not_its_targets(save):
    embedding, ids = nn.Embedding(4, 4), pn.tensor([0, 1, 2, 3])
    with pn.explain() as trace:
        F.cross_entropy(embedding(ids[:-1]), ids[1:]).backward()
    last = next(s for s in reversed(trace) if s.kernel == "cross_entropy_backward")
    step = save(trace[last.number : last.number + 1], tokens={ids: TOKENS}).steps[0]
    assert labels_of(map_of(step, "targets")) == (None, TOKENS[1:])
    assert labels_of(map_of(step, "out")) == (TOKENS[:-1], None)


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        (["a", "b"], r"got 2 tokens for a tensor of shape \(1, 3\)"),
        (CharTokenizer("abc"), "looks no ids up in a table of 3 tokens"),
        ({"z": "abc"}, "must be a tensor that the trace used"),
    ],
)
def test_tokens_that_fit_nothing_are_refused(tmp_path, tokens, message):
    with pn.explain() as trace:
        pn.ones(3).softmax(0)
    with pytest.raises(ValueError, match=message):
        trace.save(tmp_path / "page.html", tokens=tokens)
    assert list(tmp_path.iterdir()) == []
