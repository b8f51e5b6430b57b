"""``pyneuro train`` on sentence pairs, and ``pyneuro translate``."""

import itertools
import math
import sys

import pytest

from pyneuro.backends import why_missing
from pyneuro.cli.main import main
from pyneuro.training import checkpoints, load_translator
from pyneuro.training.translation import task, translator
from tests.cli.test_train import checkpoint_bytes

WORDS = {
    "cat": "猫",
    "dog": "犬",
    "bird": "鳥",
    "fish": "魚",
    "horse": "馬",
    "cow": "牛",
    "</b>": "$",
}
PAIRS = [
    (" ".join(words), "".join(WORDS[word] for word in reversed(words)) + "。")
    for length in (1, 2, 3)
    for words in itertools.product(WORDS, repeat=length)
]
SIZES = ["--layers", 1, "--width", 32, "--dropout", 0]


def write_pairs(folder):
    for name, lines in zip(("en", "ja"), zip(*PAIRS, strict=True), strict=True):
        (folder / name).write_text("\n".join(lines) + "\n", "utf-8")
    return ["train", folder / "en", "--target-file", folder / "ja", "--out", folder / "run", *SIZES]


@pytest.fixture
def pair_training(tmp_path):
    return write_pairs(tmp_path)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    if reason := why_missing("cython"):
        pytest.skip(reason)
    folder = tmp_path_factory.mktemp("pairs")
    command = [*write_pairs(folder), "--lr", 0.005, "--backend", "cython"]
    assert main(list(map(str, command))) == 0
    return folder / "run"


@pytest.fixture
def translate(cli, run, tmp_path):
    def call(text, *options):
        (tmp_path / "in").write_text(text, "utf-8", newline="")
        return cli("translate", run, tmp_path / "in", *options)

    return call


@pytest.mark.parametrize(
    "model", [["transformer"], ["seq2seq"], ["seq2seq", "--no-attention"]], ids=" ".join
)
def test_each_model_learns_to_translate(cli, pair_training, tmp_path, fast_backend, model):
    results = cli(*pair_training, "--model", *model, "--lr", 0.005, "--json").json
    assert results["bleu"] > 80 > 1 > results["copy_bleu"]
    assert results["val_loss"] < results["baseline"] / 3
    assert (results["held_out"], results["unit"], results["notes"]) == (39, "character", [])
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert "猫" in page
    assert "&lt;/b&gt;" in page
    assert ("Attention, example 1" in page) == ("--no-attention" not in model)


@pytest.mark.parametrize("options", [[], ["--greedy"], ["--beams", 7], ["--backend", "python"]])
def test_one_line_out_for_each_line_in(translate, options):
    result = translate("dog cat bird\r\n\r\n cow\u2028fish \r\n\r\n", *options)
    assert (result.out, result.err) == ("鳥猫犬。\n\n魚牛。\n\n", "")


def test_a_translation_does_not_depend_on_its_neighbours(run, monkeypatch):
    sentences = [source for source, _ in PAIRS[::17]] + ["cat " * 9, "bid", ""]
    model = load_translator(run)
    alone = [model.translate([sentence])[0] for sentence in sentences]
    assert model.translate(sentences) == alone
    monkeypatch.setattr(translator, "_PAGE", 5)
    assert model.translate(sentences[::-1]) == alone[::-1]


def test_unseen_characters_are_reported(translate):
    result = translate("dog\ncat Ω\n", "--json")
    assert result.json["translations"][0] == "犬。"
    assert "'Ω'" in result.err
    assert "1 of 2 lines, from line 2" in result.err


def test_mistakes_in_translating(cli, translate, run):
    assert "line 2 has 601 tokens" in translate("dog\n" + "cat " * 600).mistake
    assert "one beam" in translate("dog", "--greedy", "--beams", 2).mistake
    assert "pyneuro translate" in cli("generate", run).mistake


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "gpt"], "--target-file does not apply to gpt"),
        (["--context", 9], "--context does not apply to transformer"),
        (["--no-attention"], "is for seq2seq"),
        (["--model", "seq2seq", "--heads", 2], "leave --heads out"),
        (["--tokenizer", "bytes"], "char, word, subword"),
        (["--tokenizer", "subword", "--vocabulary", 9], "256 bytes"),
        (["--target-file", __file__], f"has {len(PAIRS)} lines but"),
    ],
)
def test_mistakes_in_training(cli, pair_training, tmp_path, options, message):
    assert message in cli(*pair_training, *options).mistake
    assert not (tmp_path / "run").exists()


def test_a_translator_needs_translations(cli, training):
    assert "--target-file" in cli(*training[:4], "--model", "seq2seq").mistake


def test_overlong_pairs_are_left_out_with_a_note(cli, pair_training, tmp_path, fast_backend):
    for name in ("en", "ja"):
        with (tmp_path / name).open("a") as file:
            file.write("cat " * 600)
    result = cli(*pair_training, "--steps", 1, "--json")
    left_out, untrained = result.json["notes"]
    assert left_out == "1 of the pairs have over 512 tokens, and were left out."
    assert "no better than the bigram" in untrained
    assert left_out in result.err
    assert untrained in result.err


def test_training_needs_no_sacrebleu(cli, pair_training, fast_backend, monkeypatch):
    monkeypatch.setitem(sys.modules, "sacrebleu.metrics.bleu", None)
    result = cli(*pair_training, "--steps", 1, "--json")
    assert result.json["bleu"] is None
    assert "pip install sacrebleu" in result.err


@pytest.mark.parametrize("options", [["--model", "seq2seq"], ["--tokenizer", "subword"]])
def test_a_stopped_run_resumes_to_the_same_bytes(
    cli, pair_training, tmp_path, fast_backend, monkeypatch, options
):
    command = [*pair_training, "--steps", 60, "--dropout", 0.2, *options]
    assert cli(*command, "--out", tmp_path / "unbroken").status == 0
    real = task.Translation.batch

    def stop_in_the_second_epoch(self, step):
        if step == 31:
            raise KeyboardInterrupt
        return real(self, step)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "SAVE_SECONDS", 0)
        patch.setattr(checkpoints, "SLOW_SAVE_SECONDS", math.inf)  # however busy the disk is
        patch.setattr(task.Translation, "batch", stop_in_the_second_epoch)
        assert "step 31 is kept" in cli(*command).err
    assert cli(*pair_training[:6], "--resume").status == 0
    assert checkpoint_bytes(tmp_path / "run") == checkpoint_bytes(tmp_path / "unbroken")
