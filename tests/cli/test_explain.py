"""``pyneuro explain``."""

import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro.training import load_language_model, load_translator
from tests.teach.stepper.reading import Saved, labels_of, map_of

pytestmark = pytest.mark.usefixtures("fast_backend")


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"


@pytest.fixture
def explain(cli, tmp_path, page):
    def run(prompt, *options, out=page):
        return cli("explain", tmp_path / "run", "--prompt", prompt, "--out", out, *options)

    return run


@pytest.fixture
def gpt(cli, training):
    assert cli(*training, "--steps", 2).status == 0


@pytest.mark.parametrize(
    ("options", "prompt", "tokens"),
    [
        (["--model", "gpt"], "t.\n猫", ["t", ".", "\n", "猫"]),
        (["--model", "lstm"], "the sat", list("the sat")),
        (["--model", "gru"], "猫が", ["猫", "が"]),
        (["--model", "rnn", "--tokenizer", "word"], "the sat", None),
    ],
)
def test_a_language_model(cli, training, explain, page, tmp_path, options, prompt, tokens):
    assert cli(*training, "--steps", 2, *options).status == 0
    found = explain(prompt, "--json").json
    model, tokenizer = load_language_model(tmp_path / "run")
    ids = pn.tensor(tokenizer.encode(prompt))
    logits = model(ids[None])[0]
    probabilities, best = logits[-1].softmax(0).topk(5)

    assert found["tokens"] == (tokens or [tokenizer.token(i) for i in ids.tolist()])
    assert found["loss"] == pytest.approx(F.cross_entropy(logits[:-1], ids[1:]).item())
    assert found["next_tokens"] == [
        {"token": tokenizer.token(i), "probability": pytest.approx(p)}
        for i, p in zip(best.tolist(), probabilities.tolist(), strict=True)
    ]
    saved = Saved(page)
    assert (found["bytes"], found["steps"]) == (page.stat().st_size, len(saved.steps))
    assert saved.array(saved.data["outcome"]["values"]) == pytest.approx(probabilities.tolist())
    rows, columns = labels_of(map_of(saved.step("linear", layer="head"), "out"))
    assert (len(rows), len(columns)) == logits.shape
    assert saved.step("linear", layer="head")["parts"][0]["entry"].endswith(f", {best[0].item()}]")
    assert labels_of(map_of(saved.step("cross_entropy"), "logits")) == (rows, columns)
    assert saved.steps[-1]["phase"] == "backward"


def test_one_token_on_the_python_backend(gpt, explain):
    found = explain("t", "--backend", "python", "--json").json
    assert found["backend"] == "python"
    likeliest = pn.tensor(found["next_tokens"][0]["probability"])
    assert found["loss"] == pytest.approx(-likeliest.log().item())


@pytest.mark.parametrize("model", ["transformer", "seq2seq"])
def test_a_translator(cli, explain, page, tmp_path, model):
    source, target = tmp_path / "source.txt", tmp_path / "target.txt"
    source.write_text("".join(f"{n} cats\n" for n in range(60)), "utf-8")
    target.write_text("".join(f"猫{n}匹\n" for n in range(60)), "utf-8")
    options = ["--model", model, "--layers", 1, "--width", 8, "--steps", 2, "--tokenizer", "char"]
    trained = cli("train", source, "--target-file", target, "--out", tmp_path / "run", *options)
    assert trained.status == 0, trained.err

    found = explain("7 cats", "--json").json
    assert [found["translation"]] == load_translator(tmp_path / "run").translate(["7 cats"])
    axes = [labels_of(made) for made in Saved(page).maps()]
    keys = [*"7␣cats", "⟨end⟩"]
    assert any(rows and rows[0] == "⟨start⟩" and columns == keys for rows, columns in axes)
    assert "never had 'd', 'g', 'o'" in explain("7 dogs").mistake
    assert "empty" in explain("  ").mistake


@pytest.mark.parametrize(
    ("prompt", "message"),
    [("", "the prompt is empty"), ("the c", "has 5 tokens"), ("tZ", "never had 'Z'")],
)
def test_a_bad_prompt(gpt, explain, page, prompt, message):
    assert message in explain(prompt).mistake
    assert not page.exists()


def test_only_our_own_page_is_replaced_unasked(gpt, explain, page, tmp_path):
    page.write_text("<html>my notes</html>")
    assert "--overwrite" in explain("the").mistake
    assert page.read_text() == "<html>my notes</html>"
    assert "--overwrite" in explain("the", out=tmp_path / "run" / "report.html").mistake

    assert explain("the", "--overwrite").status == 0
    again = explain("cat")
    assert (again.status, again.err) == (0, "")
    assert again.out.startswith("The likeliest next tokens:\n")
    assert "“cat”" in page.read_text("utf-8")


def test_a_place_that_cannot_be_written(gpt, explain, tmp_path):
    assert "is a folder" in explain("the", "--overwrite", out=tmp_path).mistake
    assert "cannot write" in explain("the", out=tmp_path / "missing" / "page.html").mistake


def test_a_folder_without_a_model_that_reads(cli, explain, tmp_path):
    assert "there is no folder" in explain("the").mistake
    table = tmp_path / "table.csv"
    table.write_text("x,y\n" + "".join(f"{n},{2 * n + 0.5}\n" for n in range(40)))
    options = ["--model", "linear", "--target", "y", "--out", tmp_path / "run"]
    assert cli("train", table, *options).status == 0
    assert "trained on a table" in explain("the").mistake
