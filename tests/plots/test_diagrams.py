"""Networks, computation graphs and beam trees."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.patches import Circle, FancyArrowPatch, FancyBboxPatch

import pyneuro as pn
from pyneuro import nn, plots
from pyneuro.models import GPT
from pyneuro.models.decoding import generate
from pyneuro.plots.style import BLUE, MISSING, ORANGE
from tests.plots.reading import says, texts


def boxes(figure):
    """The lines of text in each box, and its extent."""
    ax = figure.axes[0]
    extents = [box.get_bbox() for box in ax.findobj(FancyBboxPatch)]
    return [
        (
            [
                t.get_text()
                for t in ax.texts
                if t.get_zorder() == 4 and e.contains(*t.get_position())
            ],
            e,
        )
        for e in extents
    ]


def arrows(figure, color=None):
    """The headings of the boxes that each arrow joins."""

    def at(point):
        return next(lines[0] for lines, box in boxes(figure) if box.padded(0.01).contains(*point))

    chosen = figure.findobj(FancyArrowPatch)
    paths = [a._path_original for a in chosen if color in (None, to_hex(a.get_edgecolor()))]
    return [(at(path.vertices[0]), at(path.vertices[-1])) for path in paths]


def assert_apart(figure):
    assert not any(a.overlaps(b) for (_, a), (_, b) in combinations(boxes(figure), 2))


def test_edges_show_the_sign_and_size_of_weights():
    figure = plots.plot_network([[[1, 0, 2], [-1, 1, 0]]], [[7, 8, 9], [5, 6]])
    (edges,) = figure.axes[0].collections
    assert list(map(to_hex, edges.get_colors())) == [BLUE, MISSING, BLUE, ORANGE, BLUE, MISSING]
    assert np.argmax(edges.get_linewidths()) == 2
    values = {text.get_position(): text.get_text() for text in figure.axes[0].texts}
    assert [values[tuple(end)] for end in edges.get_segments()[2]] == ["9", "5"]


def test_a_wide_layer_is_abridged():
    figure = plots.plot_network(nn.Sequential(nn.Linear(3, 1000), nn.ReLU(), nn.Linear(1000, 2)))
    assert len(figure.findobj(Circle)) == 3 + 8 + 2
    assert {"hidden\n1,000", "⋮"} <= set(texts(figure))


def test_a_graph_shows_operations_shapes_values_and_gradients():
    w, x = pn.tensor(3.0, requires_grad=True), pn.ones(2, 4, requires_grad=True)
    loss = (w * x).sum() + w
    loss.backward()
    figure = plots.plot_graph(loss, {"w": w, "x": x, "loss": loss})
    assert sorted(lines for lines, _ in boxes(figure)) == [
        ["loss = add", "value 27"],
        ["mul", "(2, 4)"],
        ["sum", "scalar"],
        ["w", "value 3", "grad 9"],
        ["x", "(2, 4)"],
    ]
    assert sorted(arrows(figure)) == [
        ("mul", "sum"),
        ("sum", "loss = add"),
        ("w", "loss = add"),
        ("w", "mul"),
        ("x", "mul"),
    ]


def test_the_outputs_of_one_operation_do_not_take_each_others_names():
    first, second = pn.ones(3, requires_grad=True).split([2, 1])
    figure = plots.plot_graph(first.sum() + second.sum(), {"first": first, "second": second})
    assert says(figure, "first, second = ")
    assert says(figure, "(2,), (1,)")


def test_a_deep_graph_is_cut_near_its_output():
    h = pn.ones(1, requires_grad=True)
    for _ in range(5000):
        h = h.tanh()
    figure = plots.plot_graph(h)
    assert len(boxes(figure)) == 50
    assert says(figure, "of 5,001")


def test_no_boxes_of_a_transformer_overlap():
    model = GPT(8)
    figure = plots.plot_graph(model(pn.tensor([[1, 2]])), model)
    assert len(boxes(figure)) == 50
    assert_apart(figure)


def test_a_beam_tree_traces_the_answer():
    pn.manual_seed(0)
    out = generate(
        GPT(8), pn.tensor([[1]]), max_new_tokens=3, num_beams=3, return_dict_in_generate=True
    )
    tree, answer = out.trees[0], out.sequences[0, 1:].tolist()
    figure = plots.plot_beam_tree(tree, "abcdefgh", prompt="go", answer=answer)
    assert len(boxes(figure)) == 1 + sum(map(len, tree))
    words = ["go", *("abcdefgh"[token] for token in answer)]
    assert arrows(figure, ORANGE) == [(words[step], words[step + 1]) for step in range(3)]
    scores = [float(lines[1].replace("−", "-")) for lines, _ in boxes(figure)[1:]]
    assert scores == pytest.approx([one.score for step in tree for one in step], rel=0.005)
    assert_apart(figure)


def test_network_notes_when_the_layer_order_is_assumed():
    custom = nn.Module()
    custom.second, custom.first = nn.Linear(2, 2), nn.Linear(2, 2)
    for model in custom, nn.Sequential(custom.first, custom.second):
        texts = " ".join(text.get_text() for text in plots.plot_network(model).axes[0].texts)
        assert ("order of their definition" in texts) == (model is custom)
