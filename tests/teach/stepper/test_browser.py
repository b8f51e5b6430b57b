"""Stepping through pages in Chromium. What is shown is compared with the tensors themselves."""

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn as nn
import pyneuro.nn.functional as F
from pyneuro.backends.contract import KERNEL_NAMES
from pyneuro.data import CharTokenizer
from tests.kernels import running
from tests.teach.explanation.test_every_kernel import observed, some_cases
from tests.teach.stepper.conftest import number

pytestmark = pytest.mark.usefixtures("fast_backend")
WORDS = ["好き", "嫌い", "走る"]


def as_written(tensor):
    """A cell has three digits, or two where it needs an exponent."""
    values = tensor.detach().numpy().ravel()
    return [pytest.approx(x, rel=6e-3 if abs(x) >= 1e-3 else 6e-2, abs=0) for x in values]


def as_hovered(value):
    return pytest.approx(float(value), rel=1e-4, abs=1e-9)


@pytest.fixture
def softmax_trace():
    z = pn.tensor([2.0, 1.0, -1.0], requires_grad=True)
    with pn.explain() as trace:
        p = F.softmax(z, dim=-1)
        (-p[0].log()).backward()
    return trace


def language_trace(model, tokenizer, text, *, only_last=False):
    ids, targets = (pn.tensor(tokenizer.encode(part)) for part in (text[:-1], text[1:]))
    with pn.explain() as trace:
        logits = model(ids[None])[0]
        kept = slice(-1 if only_last else 0, None)
        F.cross_entropy(logits[kept], targets[kept]).backward()
    return trace, ids


def test_softmax_line_by_line(show, softmax_trace):
    page = show(softmax_trace, tokens=WORDS)
    assert page.tokens("out", "columns") == WORDS
    assert page.numbers("out").tolist() == [0.705, 0.259, 0.0351]
    assert page.line.startswith("peak = max(scores)")
    assert page.variables == {"scores": "[2, 1, −1]"}

    page.press_until("ArrowRight", lambda: "exp(−1)" in page.text("#arithmetic"))
    assert page.line.startswith("exps = [exp(score - peak)")
    assert page.text("#arithmetic") == "exp(−1) = 0.368"
    page.press_until("ArrowRight", lambda: page.line.startswith("return"))
    assert page.variables["total"] == "1.418"
    assert page.text("#arithmetic") == "1 / 1.418 = 0.705"

    last = page.place
    page.press("ArrowRight")
    assert page.place == (1, 1, 1)
    page.press("ArrowLeft")
    assert page.place == last
    page.press("End")
    assert page.numbers("out").tolist() == [-0.295, 0.259, 0.0351]
    assert page.tokens("grad", "columns") == page.tokens("out", "columns") == WORDS


def test_an_mlp_forward_backward_and_through_adam(show):
    pn.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2))
    optimizer = pn.optim.Adam(model.parameters(), lr=0.1)
    x, first = pn.tensor([[1.0, 2.0, -0.5], [0.5, -1.0, 2.0]]), model[0]
    weight, bias, hidden = first.weight.detach().clone(), first.bias.detach().clone(), first(x)
    with pn.explain() as trace:
        F.cross_entropy(model(x), pn.tensor([0, 1])).backward()
        optimizer.step()
    page = show(trace)

    for name, tensor in {"x": x, "weight": weight, "bias": bias, "out": hidden}.items():
        assert page.numbers(name).tolist() == as_written(tensor)
    assert page.hovered_value("weight", 3, 1) == as_hovered(weight[3, 1].item())
    row, column = np.unravel_index(hidden.abs().argmax().item(), (2, 4))
    assert page.text("#entry").endswith(f"[{row}, {column}]")
    terms = pn.cat([x[int(row)] * weight[int(column)], bias[int(column)][None]])
    terms = pn.tensor(sorted(terms.tolist(), key=abs, reverse=True))
    assert list(map(number, page.texts("#tensors .ranking .value"))) == as_written(terms)

    page.press("g")
    assert page.text("#operation") == "gradient of linear"
    assert page.numbers("grad_weight").tolist() == as_written(first.weight.grad)
    page.press("]")
    assert page.numbers("grad_bias").tolist() == as_written(first.bias.grad)

    page.press("o")
    assert page.texts("#parts button") == [f"model.{name}" for name, _ in model.named_parameters()]
    assert page.numbers("weight").tolist() == as_written(weight)
    assert page.numbers("new weight").tolist() == as_written(first.weight)
    assert set(np.abs(page.numbers("change"))) - {0} == {0.1}  # Adam's first step has size lr
    assert page.line.startswith("mean = ")


def test_numbers_that_round_alike_are_written_alike(show):
    with pn.explain() as trace:
        pn.tensor([0.0009999, 0.0010001, 0.0009]).abs()
    page = show(trace)
    assert page.texts(f"{page.figure('out')} .numbers span") == ["0.001", "0.001", "9e−4"]


def test_an_lstm_through_time_and_back(show):
    pn.manual_seed(0)
    text = "猫が 座る\n。"
    tokenizer = CharTokenizer(text)
    model = pn.models.RecurrentLM(tokenizer.vocab_size, "lstm", width=3)
    trace, ids = language_trace(model, tokenizer, text, only_last=True)
    shown = ["猫", "が", "␣", "座", "る", "↵"]

    # One token a call, so that autograd itself gives each state's gradient.
    states, carried = [], None
    for token in ids:
        _, carried = model.features(token.reshape(1, 1), carried)
        states.append(carried[0])
    loss = F.cross_entropy(model.head(states[-1][0]), pn.tensor(tokenizer.encode("。")))
    sizes = [grad.square().sum().sqrt().item() for grad in pn.autograd.grad(loss, states)]

    page = show(trace, tokens=tokenizer)
    page.press_until("ArrowDown", lambda: page.text("#part-name") == "time step")
    assert page.tokens("states", "rows") == ["", *shown]
    assert page.numbers("states").tolist()[3:] == as_written(pn.cat(states))
    page.press("]", "]")
    assert page.text("#tensors .result .rows .marked") == "␣"
    page.press_until("ArrowRight", lambda: page.line.startswith("c_next = "))
    assert page.place[1] == 3
    assert {"i", "f", "g", "o"} < set(page.variables)

    page.press("g")
    assert page.texts(".chart .labels span") == shown
    for t in reversed(range(len(shown))):
        assert page.text(".chart .marked") == shown[t]
        assert page.text("#stack").startswith("lstm_scan_backward")
        page.page.hover(".chart .bar.current")
        assert number(page.text("#tooltip").split("\n")[1]) == as_hovered(sizes[t])
        page.press("]")


def test_a_transformer_head_by_head_and_layer_by_layer(show):
    pn.manual_seed(0)
    text = "to be or"
    tokenizer = CharTokenizer(text)
    model = pn.models.GPT(tokenizer.vocab_size, context=8, layers=2, heads=2, width=8)
    nn.init.normal_(model.blocks[0].attention.qkv.weight, std=0.5)
    trace, ids = language_trace(model, tokenizer, text)
    shown = list("to␣be␣o")

    block = model.blocks[0]
    x = model.token_embedding(ids) + model.position_embedding(pn.arange(7))
    q, k, _ = block.attention.qkv(block.attention_norm(x)).view(7, 3, 2, 4).permute(1, 2, 0, 3)
    future = pn.ones(7, 7).triu(1).bool()
    weights = (q @ k.mT / 2).masked_fill(future, -np.inf).softmax(-1).detach().numpy()

    page = show(trace, tokens=tokenizer)
    page.step_to("attention", layer="blocks.0.attention")
    for head in range(2):
        assert page.text('#parts [aria-current="true"]') == f"head {head}"
        assert page.tokens("weights", "rows") == page.tokens("weights", "columns") == shown
        for query, key in [(6, 0), (4, 3), (1, 5)]:
            assert page.hovered_value("weights", query, key) == as_hovered(
                weights[head, query, key]
            )
        page.press("]")
    assert page.hover("weights", 4, 3).startswith("e → b\nweights[0, 1, 4, 3] = ")
    page.press("z")
    assert page.texts("#enlarged .tokens.rows span") == shown
    page.press("Escape")

    assert "▸ blocks.1" in page.texts("#graph text")
    page.press("PageDown")
    assert page.text("#layer") == "blocks.1.attention_norm"
    assert "▸ blocks.0" in page.texts("#graph text")
    page.press("PageUp")
    assert page.text("#layer") == "blocks.0.attention_norm"

    page.press("g", "]")
    expected = block.attention_norm.weight.grad[5].item()
    assert page.hovered_value("grad_weight", 0, 5) == as_hovered(expected)

    for size in [(1280, 720), (1920, 1080)]:
        page.page.set_viewport_size({"width": size[0], "height": size[1]})
        assert page.steps_that_overflow() == []


def test_every_kernel_can_be_shown(show):
    """The cases include empty arrays, NaN and every dtype."""
    with pn.explain() as trace:
        for kernel in KERNEL_NAMES:
            for case in list(some_cases(kernel, np.random.default_rng(0)))[::4][:4]:
                running.run(observed("cython"), case)
    assert {step.kernel for step in trace} >= set(KERNEL_NAMES) - {"copy"}
    page = show(trace)
    assert page.steps_that_overflow() == []
    assert page.place[0] == trace[-1].number


def test_values_flow_down_the_graph_and_gradients_up(show, softmax_trace):
    page = show(softmax_trace)
    ends = "p => [p.getPointAtLength(0).y, p.getPointAtLength(p.getTotalLength()).y]"
    page.page.click("#graph .row:has-text('log')")
    start, end = page.page.eval_on_selector(".edge.flowing", ends)
    assert start < end
    page.press("g")
    assert page.text("#graph .current text") == "log"
    assert page.page.eval_on_selector(".edge.flowing", ends) == pytest.approx([end, start])


def test_buttons_help_and_the_address(show, softmax_trace):
    page = show(softmax_trace)
    page.page.click("[data-action=nextLine]")
    page.page.click("[data-action=nextLine]")
    page.press(" ")  # one line, although a button has the focus
    assert page.place == (0, 1, 4)
    arithmetic = page.text("#arithmetic")
    page.page.reload()
    assert (page.place, page.text("#arithmetic")) == ((0, 1, 4), arithmetic)

    page.press("?", "ArrowDown")
    assert page.page.is_visible("#help")
    page.press("Escape", "ArrowUp", "ArrowLeft")
    assert page.place == (0, 1, 1)
    page.page.goto(page.page.url.split("#")[0] + "#step=999&part=x&line=-3")
    page.page.wait_for_selector("body.backward")
    assert page.place == (softmax_trace[-1].number, 1, 1)


def test_a_step_has_the_number_that_the_trace_prints(show, softmax_trace):
    chosen = softmax_trace[1::2]
    page = show(chosen)
    for step in chosen:
        assert page.text("#counter") == f"Step {step.number} of 1–{chosen[-1].number}"
        assert (page.place[0], page.text("#operation")) == (step.number, step.title)
        page.press("ArrowDown")
    page.page.goto(page.page.url.split("#")[0] + "#step=3")
    page.page.reload()
    assert page.text("#operation") == softmax_trace.step(3).title


def test_nan_and_the_infinities(show):
    x = pn.tensor([1.0, 0.0, -1.0, np.inf, 2.0])
    with pn.explain() as trace:
        x.log()
    page = show(trace)
    assert page.texts(f"{page.figure('out')} .numbers span") == ["0", "−∞", "NaN", "∞", "0.693"]
    assert page.texts(f"{page.figure('out')} .scale span") == ["0", "0.69", "NaN", "∞", "−∞"]
    assert page.text("#arithmetic").endswith("= NaN")
    read = "c => [...c.getContext('2d').getImageData(0, 0, 5, 1).data]"
    pixels = np.reshape(page.page.eval_on_selector(f"{page.figure('out')} canvas", read), (5, 4))
    assert len({tuple(pixel) for pixel in pixels}) == 5


def test_the_users_text_stays_text(show):
    tokens = ["</script>", "<!--<script>", "<b>$x$", "a b\n", "\u2028\udc80"]
    title = "</title><i>$data & co"
    with pn.explain() as trace:
        pn.tensor([1.0, 2.0, 3.0, 4.0, 5.0]).softmax(0)  # </script><u>
    page = show(trace, tokens=tokens, title=title)
    assert page.tokens("out", "columns") == [*tokens[:3], "a␣b↵", "\\u2028\\udc80"]
    assert page.page.title() == page.text("header h1") == title
    assert page.text("#caller").endswith("# </script><u>")
