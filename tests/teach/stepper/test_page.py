"""What a saved page holds, and how large it may get."""

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn as nn
import pyneuro.nn.functional as F
from pyneuro.data import CharTokenizer
from pyneuro.teach.stepper import contents
from tests.teach.stepper.reading import map_of


def test_a_training_step_of_the_default_gpt(save, fast_backend):
    pn.manual_seed(0)
    tokenizer = CharTokenizer("".join(map(chr, range(48, 48 + 65))))
    model = pn.models.GPT(65)
    optimizer = pn.optim.AdamW(model.parameters())
    ids, targets = pn.randint(0, 65, (2, 12, 64))
    with pn.explain() as trace:
        logits = model(ids)
        F.cross_entropy(logits.flatten(0, 1), targets.flatten()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    page = save(trace, tokens=tokenizer)

    assert len(page.html.encode()) < 10_000_000
    assert len(page.steps) == len(trace)
    assert all(step["parts"][0]["lines"] for step in page.steps)
    assert any("window" in note for note in page.notes)
    assert any("batch" in note for note in page.notes)

    shown = map_of(page.step("linear", layer="head"), "out")
    start, count = shown["columns"]["start"], shown["columns"]["count"]
    assert shown["rows"]["labels"] == list(tokenizer.decode(ids[0].tolist()))
    assert np.array_equal(page.values(shown), logits[0, :, start : start + count].detach().numpy())
    weights = page.values(map_of(page.step("attention", layer="blocks.3.attention"), "weights", 3))
    assert weights.shape == (64, 64)
    assert np.allclose(np.tril(weights).sum(1), 1)


def test_a_small_trace_is_whole_on_every_backend(save, backend):
    x = pn.tensor([[0.1, 1e-300], [-2.0, 2.0**60]], dtype=pn.float64)
    with pn.explain() as trace:
        x * 3
    page = save(trace)
    assert page.notes == []
    assert np.array_equal(page.values(map_of(page.steps[0], "out")), (x * 3).numpy())


def test_a_long_trace_is_cut_short_and_says_so(save, fast_backend):
    x = pn.ones(2)
    with pn.explain(max_steps=700) as trace:
        for _ in range(750):
            x = x + 1
    page = save(trace)
    assert len(page.steps) == contents.MOST_STEPS
    assert "let its first 50 steps go" in page.notes[0]
    assert "first 600 of the 700 steps" in page.notes[1]


def test_a_window_holds_the_worked_entry(save, fast_backend):
    x = pn.ones(3, 1000, 1000)
    x[2, 700, 900] = -1
    with pn.explain() as trace:
        x.sqrt()
    page = save(trace)
    shown = map_of(page.steps[0], "out")
    assert page.steps[0]["parts"][0]["entry"] == "out[2, 700, 900]"
    assert np.isnan(
        page.values(shown)[700 - shown["rows"]["start"], 900 - shown["columns"]["start"]]
    )
    assert len(page.html) < 1_000_000


def test_the_lines_are_those_of_the_definition_in_use(save):
    def softmax(scores):
        """p_k = z_k / Σ_j z_j."""
        whole = sum(scores)
        return [score / whole for score in scores]

    with pn.use_kernel("softmax", softmax), pn.explain() as trace:
        pn.tensor([2.0, 1.0, -1.0], backend="python").softmax(0)
    page = save(trace)
    (part,) = page.steps[0]["parts"]
    assert part["formula"] == "p_k = z_k / Σ_j z_j."
    assert part["lines"][-1]["arithmetic"] == "2 / 2 = 1"
    lines = page.data["sources"][part["lines"][0]["source"]]["lines"]
    assert "".join(text for _, text in lines[2]) == "    whole = sum(scores)"


def test_a_gradient_revisits_its_operations_node_or_else_has_its_own(save):
    x = pn.tensor([1.0, 2.0], requires_grad=True)
    with pn.explain() as trace:
        x.softmax(0).tanh().backward(pn.tensor([1.0, 0.0]))
    page = save(trace)
    assert [(node["name"], node["inputs"]) for node in page.data["nodes"]] == [
        ("x", []),
        ("softmax", [0]),
        ("tanh", [1]),
    ]
    assert [step["node"] for step in page.steps] == [1, 2, 2, 1]
    assert [step["node"] for step in save(trace.filter(phase="backward")).steps] == [0, 1]


def test_an_input_that_is_only_copied_is_a_node_and_a_layers_buffers_are_not(save, fast_backend):
    model = nn.Sequential(nn.Conv1d(2, 3, 3), nn.BatchNorm1d(3))
    x, y = pn.ones(2, 2, 5), pn.ones(2, 3, 3)
    with pn.explain() as trace:
        pn.cat([model(x), y]).exp()
    page = save(trace)
    nodes = page.data["nodes"]
    assert [node["name"] for node in nodes if node["given"]] == ["x", "y"]
    assert (nodes[1]["inputs"], nodes[-1]["inputs"][-1]) == ([0], len(nodes) - 2)
    assert map_of(page.steps[0], "a")["detail"].endswith("from x")


def test_an_input_that_is_first_read_inside_a_layer_does_not_cut_its_box(save):
    class Gated(nn.Module):
        def forward(self, x, gate):
            return x.exp() * gate

    model, x, gate = nn.ModuleList([Gated()]), pn.ones(2), pn.ones(2)
    with pn.explain() as trace:
        model[0](x, gate)
    nodes = save(trace).data["nodes"]
    assert [node["name"] for node in nodes] == ["x", "exp", "gate", "multiply"]
    assert [node["layer"] for node in nodes] == [[], ["0"], ["0"], ["0"]]


def test_plain_arithmetic_keeps_the_users_names_apart_from_the_kernels(save):
    b = pn.tensor([1.0, 2.0])
    with pn.explain() as trace:
        b - b.exp()
    page = save(trace)
    (part,) = page.steps[-1]["parts"]
    assert part["formula"] == "out = b − right"
    assert [made["name"] for made in part["maps"]] == ["left = b", "right", "out"]
    assert "<lambda>" not in page.data["texts"]


def test_a_trace_without_steps_is_refused(tmp_path):
    with pn.explain() as trace:
        pass
    with pytest.raises(ValueError, match="no steps"):
        trace.save(tmp_path / "page.html")
