"""What all plots promise: users' text stays text and in view, and nothing global changes."""

import io
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import pyneuro as pn
from pyneuro import plots
from pyneuro.models.decoding import Candidate
from pyneuro.plots.labels import label, number, width, wrapped
from pyneuro.training.report_embedding import inline_svg
from tests.plots.reading import drawn, legend, says

pytestmark = pytest.mark.filterwarnings("error")

FORMULA = r"_$\no{$"  # raises if it is parsed, and is left out of a legend by default
NAMES = [FORMULA, "</script>\0\ud800", "한국어と日本語" * 40]
SQUARE = np.arange(9.0).reshape(3, 3)
LINES = dict(zip(NAMES, SQUARE, strict=True))
AXIS_NAMES = {"xlabel": FORMULA, "ylabel": NAMES[2]}


def graph(**options):
    leaves = {name: pn.ones(2, requires_grad=True) for name in NAMES}
    return plots.plot_graph(sum(leaves.values()), leaves, **options)


PLOTS = {
    "attention": lambda **o: plots.plot_attention(SQUARE, NAMES, NAMES, **o),
    "bars": lambda **o: plots.plot_bars(NAMES, LINES, xlabel=FORMULA, **o),
    "beam_tree": lambda **o: plots.plot_beam_tree(
        [[Candidate(None, token, -1.0, True, False) for token in range(3)]], NAMES, **o
    ),
    "boundary": lambda **o: plots.plot_boundary(
        lambda p: pn.cat([p, -p[:, :1]], 1), SQUARE[:, :2], [0, 1, 2], NAMES, **o
    ),
    "codes": lambda **o: plots.plot_codes(SQUARE, NAMES, **o),
    "coefficients": lambda **o: plots.plot_coefficients(NAMES, SQUARE, NAMES, **o),
    "confusion": lambda **o: plots.plot_confusion(SQUARE, NAMES, **o),
    "contours": lambda **o: plots.plot_contours(
        lambda w: w.tolist()[0], {FORMULA: SQUARE[:, :2]}, **AXIS_NAMES, **o
    ),
    "descent": lambda **o: plots.plot_descent(pn.sin, LINES, **AXIS_NAMES, **o),
    "fit": lambda **o: plots.plot_fit([1, 2], [1, 0], dict.fromkeys(NAMES, pn.sin), **o),
    "forecast": lambda **o: plots.plot_forecast([1, 2, 3], 2, [3], [4], FORMULA, **o),
    "functions": lambda **o: plots.plot_functions(dict.fromkeys(NAMES, pn.sin), **o),
    "gradient_norms": lambda **o: plots.plot_gradient_norms(LINES, FORMULA, **o),
    "graph": graph,
    "histogram": lambda **o: plots.plot_histogram(LINES, xlabel=FORMULA, **o),
    "losses": lambda **o: plots.plot_losses([1], [], dict.fromkeys(NAMES, 2), unit=FORMULA, **o),
    "mask": lambda **o: plots.plot_mask(SQUARE > 3, NAMES, NAMES, **o),
    "matrix": lambda **o: plots.plot_matrix(SQUARE, NAMES, NAMES, **AXIS_NAMES, **o),
    "network": lambda **o: plots.plot_network([2, 3], **o),
    "norms": plots.plot_norms,
    "positions": lambda **o: plots.plot_positions(SQUARE, **o),
    "residuals": lambda **o: plots.plot_residuals([1, 2], [2, 1], FORMULA, **o),
    "series": lambda **o: plots.plot_series(LINES, **AXIS_NAMES, **o),
    "vectors": lambda **o: plots.plot_vectors({name: [1, 2] for name in NAMES}, **o),
}


def test_the_table_has_every_plot():
    assert {f"plot_{name}" for name in PLOTS} == set(plots.__all__) - {"panels"}


@pytest.mark.parametrize("name", PLOTS)
def test_awkward_text_is_drawn_as_text_inside_the_picture(name):
    settings = matplotlib.rcParams.copy()
    figure = drawn(PLOTS[name](title=" ".join(NAMES)))
    ax = figure.axes[0]
    assert ax.get_title().startswith(FORMULA)
    left, bottom, right, top = figure.get_tightbbox().extents
    across, up = figure.get_size_inches()
    assert min(left, bottom, across - right, up - top) > -0.02
    if name not in ("losses", "forecast", "norms") and ax.get_legend():
        assert FORMULA in legend(ax)
    svg = ElementTree.fromstring(inline_svg(figure, "a").replace("xlink:", ""))
    assert any(FORMULA in element.text for element in svg.iter("text"))
    assert dict.__eq__(matplotlib.rcParams, settings)


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_draws_on_the_axes_it_is_given(name):
    figure = Figure()
    other, ax = figure.subplots(1, 2)
    assert PLOTS[name](title="mine", ax=ax) is figure
    assert ax.get_title() == "mine"
    assert len(ax.get_children()) > len(other.get_children())
    assert not any(text.get_parse_math() for text in ax.findobj(Text) if "$" in text.get_text())


def test_japanese_has_glyphs_even_on_plain_matplotlib_axes():
    figure = Figure()  # which, unlike our own, warns of each missing glyph
    plots.plot_bars(["好き"], {"確率": [1]}, xlabel="値", title="題", ax=figure.add_subplot())
    assert says(drawn(figure), "好き")


def test_plots_on_the_same_axes_share_a_legend():
    _, (ax,) = plots.panels(1)
    plots.plot_series({"first": [1, 2]}, ax=ax)
    plots.plot_norms([1], ax=ax)
    assert legend(ax) == ["first", "p = 1"]


def test_a_figure_shows_itself_to_jupyter_and_saves_in_each_format():
    figure = pickle.loads(pickle.dumps(plots.plot_bars(["猫", "한"], [1, 2])))
    png, size = figure._repr_png_()
    assert png.startswith(b"\x89PNG")
    assert size == {"width": 640}
    for kind, start in [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")]:
        file = io.BytesIO()
        figure.savefig(file, format=kind, bbox_inches="tight")
        assert file.getvalue().startswith(start)


def test_show_lends_the_figure_to_pyplot(monkeypatch):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda block: shown.append(pyplot.gcf()))
    figure = plots.plot_norms()
    figure.show()
    assert shown == [figure]
    assert pyplot.get_fignums() == []


def test_matplotlib_is_imported_late_and_its_settings_are_left_alone():
    script = """
import io, sys
from pyneuro import plots
import pyneuro.training.report
assert "matplotlib" not in sys.modules
import matplotlib
before = matplotlib.rcParams.copy()
plots.plot_bars(["猫"], [1]).savefig(io.BytesIO())
assert dict.__eq__(matplotlib.rcParams, before)
assert "matplotlib.pyplot" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("value", [np.nan, np.inf, 0.0, -1.0, 3e38])
def test_degenerate_numbers_still_give_a_picture(value):
    line, square = [value] * 3, np.full((3, 3), value)
    for figure in [
        plots.plot_losses(line, [(1, value)]),
        plots.plot_series(line, log=True),
        plots.plot_bars("abc", line, log=True),
        plots.plot_histogram(line),
        plots.plot_matrix(square),
        plots.plot_codes(square, line),
        plots.plot_residuals(line, line),
        plots.plot_network([square]),
    ]:
        assert np.ptp(np.asarray(drawn(figure).canvas.buffer_rgba())) > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.plot_bars("ab", [1, 2, 3]), "labels must have 3 entries, but got 2"),
        (lambda: plots.plot_matrix(np.ones((2, 2, 2))), r"1-D or 2-D, but got shape \(2, 2, 2\)"),
        (lambda: plots.plot_matrix([[1], [1, 2]]), "rows of equal length"),
        (lambda: plots.plot_series([]), "at least one number"),
        (lambda: plots.plot_series({}), "at least one series"),
        (lambda: plots.plot_functions(pn.sum), "one number for each"),
        (lambda: plots.plot_functions(pn.sin, 1, 0), "finite and increasing"),
        (lambda: plots.plot_contours(pn.sin), "the loss must be one number"),
        (lambda: plots.plot_losses([2, 1], [0.5, 0.4]), r"\(step, loss\) pairs"),
        (lambda: plots.plot_norms([0]), "positive powers"),
        (lambda: plots.plot_forecast([1, 2], 1, [1, 2]), "as future"),
        (lambda: plots.plot_confusion([[1, 2]], "a"), "each row of counts"),
        (lambda: plots.plot_attention(np.ones((1, 1, 2, 2))), "one sequence of the batch"),
        (lambda: plots.plot_network([np.ones((2, 3)), np.ones((2, 3))]), "must feed the next"),
        (lambda: plots.plot_graph(pn.ones(1)), "requires_grad=True"),
        (lambda: plots.plot_gradient_norms(pn.nn.Linear(1, 1)), r"call backward\(\)"),
        (lambda: plots.plot_boundary(lambda p: p, [[0, 0]], [2]), "from 0 to 1, but one is 2"),
        (lambda: plots.plot_positions(SQUARE, [3]), "from 0 to 2"),
        (lambda: plots.plot_beam_tree([]), "the tree is empty"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=f"plot_.*{message}"):
        call()


def test_labels_show_every_character_and_keep_both_ends():
    assert [label(x) for x in [" ", " the", "a b\n", "\x1b[0m"]] == [
        "␣",
        "␣the",
        "a b↵",
        r"\x1b[0m",
    ]
    assert label("island" + "_" * 50 + "Dream", 12) == "island…Dream"
    assert width(label("猫" * 100)) <= 24
    assert [width(line) for line in wrapped("猫" * 15, 20).split("\n")] == [20, 10]


def test_numbers_are_short_and_counts_exact():
    values = [0.70538, -0.0, 12345, 99.96, -1e-7, 2.5e12, -np.inf]
    assert list(map(number, values)) == ["0.705", "0", "12,345", "100", "−1e−7", "2.5e12", "−∞"]
