"""``pyneuro explain`` on pretrained models."""

import numpy as np
import pytest

from pyneuro.teach.stepper.labels import visible
from tests.teach.stepper.conftest import chromium  # noqa: F401  (a fixture)
from tests.teach.stepper.reading import Saved, labels_of, map_of

pytestmark = pytest.mark.usefixtures("fast_backend")
PROMPT = "the cat sat"


@pytest.fixture
def explain(cli, tmp_path):
    def run(folder, prompt=PROMPT):
        return cli("explain", folder, "--prompt", prompt, "--out", tmp_path / "page.html", "--json")

    return run


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4, equal_nan=False)


def test_gpt2s_layers_are_transformers(explain, torch, oracle, gpt2, tmp_path):
    found, page, theirs = explain(gpt2).json, Saved(tmp_path / "page.html"), oracle(gpt2)
    model, ids = theirs.model, theirs.tokenizer(PROMPT, return_tensors="pt")["input_ids"]
    model.set_attn_implementation("eager")
    with torch.no_grad():
        out = model(ids, labels=ids, output_attentions=True, output_hidden_states=True)
        states = [model.transformer.ln_f(x) for x in out.hidden_states[:-1]]
        guesses = [model.lm_head(x)[0, -1] for x in (*states, out.hidden_states[-1])]
    assert found["loss"] == pytest.approx(out.loss.item(), abs=1e-4)
    assert {step["phase"] for step in page.steps} == {"forward"}

    overview = page.data["overview"]
    rows = overview["rows"]
    assert [row["name"] for row in rows] == ["embedding", "block 0", "block 1", "norm's bias"]
    for row, logits in zip(rows[:3], guesses, strict=True):
        close(page.array(row["guesses"]["values"]), logits.softmax(0).topk(4).values)
    for row, weights in zip(rows[1:3], out.attentions, strict=True):
        (step,) = row["attention"]
        made = map_of(page.steps[step], "weights", part=1)
        close(page.values(made), weights[0, 1])
        assert labels_of(made)[1] == list(map(visible, found["tokens"]))

    last = out.logits[0, -1]
    expected = [last.softmax(0).max(), last.max(), last.logsumexp(0), last.max() - last.mean()]
    close(page.array(overview["numbers"]), expected)
    close(sum(page.array(row["share"])[0] for row in rows), expected[-1])
    assert overview["token"] == visible(found["next_tokens"][0]["token"])
    assert page.steps[overview["head"]]["layer"] == "head"


def test_t5s_layers(explain, cli, t5, tmp_path):
    found, page = explain(t5).json, Saved(tmp_path / "page.html")
    generated = cli("generate", t5, "--prompt", PROMPT, "--greedy", "--tokens", 128, "--json").json
    assert found["translation"] == generated["text"]
    overview = page.data["overview"]
    rows = overview["rows"]
    assert [len(row["attention"]) for row in rows] == [1, 1, 0, 2, 2]
    probability, _, _, lead = page.array(overview["numbers"])
    close(page.array(rows[-1]["guesses"]["values"])[0], probability)
    close(sum(page.array(row["share"])[0] for row in rows[2:]), lead)


def test_a_prompt_that_is_empty_or_too_long(explain, gpt2, t5):
    assert "is empty" in explain(gpt2, "").mistake
    assert "is empty" in explain(t5, " ").mistake
    assert "can have 48" in explain(gpt2, "鳥" * 20).mistake
    assert "can have 128" in explain(t5, "cat " * 200).mistake


def test_in_a_browser(explain, chromium, gpt2, tmp_path):  # noqa: F811
    found, faults = explain(gpt2).json, []
    with chromium.new_context(offline=True) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.goto((tmp_path / "page.html").as_uri())
        chosen = visible(found["next_tokens"][0]["token"])
        assert page.locator(".guesses .chosen b").last.inner_text() == chosen
        page.get_by_label("block 1, head 0").click()
        assert page.inner_text("#enlarged-place") == "blocks.1.attention › head 0"
        page.keyboard.press("Escape")
        page.click("#why-steps")
        assert (page.inner_text("#layer"), page.is_visible("#overview")) == ("head", False)
        page.keyboard.press("l")
        assert page.is_visible("#overview")
    assert faults == []
