"""``pyneuro generate``."""

import io
import sys

import pytest

import pyneuro as pn
from pyneuro.cli.main import main
from pyneuro.data.text import without_controls
from pyneuro.training import load_language_model, train_language_model
from tests.cli.conftest import TEXT

TINY = {"context": 4, "layers": 1, "width": 8, "batch_size": 2, "steps": 3}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    train_language_model(TEXT, TINY, folder)
    return folder


def test_the_prompt_is_printed_as_typed_and_continued(cli, run):
    command = ["generate", run, "--prompt", "[/b]", "--tokens", 30]
    printed = cli(*command, "--seed", 1)
    fields = cli(*command, "--seed", 1, "--json").json
    assert printed == (0, fields["text"] + "\n", "")
    assert fields["text"] == "[/b]" + fields["completion"]
    assert len(fields["completion"]) == 30
    assert cli(*command, "--seed", 2).out != printed.out


def test_a_prompt_is_spelled_as_the_training_text_was(cli, run):
    fields = cli("generate", run, "--prompt", "か\u3099\r\n", "--tokens", 0, "--json").json
    assert fields["text"] == "\u304c\n"


def test_an_unseeded_sample_can_be_had_again(cli, run):
    command = ["generate", run, "--tokens", 30, "--json"]
    first = cli(*command).json
    assert len(first["text"]) == 30
    assert cli(*command).json["text"] != first["text"]
    assert cli(*command, "--seed", first["seed"]).json == first


def test_ways_to_be_greedy(cli, run):
    ways = [["--greedy"], ["--temperature", 0], ["--top-k", 1], ["--top-p", 0.001], ["--beams", 1]]
    (text,) = {cli("generate", run, "--prompt", "t", "--tokens", 9, *way).out for way in ways}
    assert len(text) == 11


def test_enough_beams_find_the_likeliest_pair_of_characters(cli, run):
    model, tokenizer = load_language_model(run)
    size, (first,) = tokenizer.vocab_size, tokenizer.encode("t")
    log_probs = model(pn.tensor([[first, second] for second in range(size)])).log_softmax(-1)
    best = divmod((log_probs[0, 0, :, None] + log_probs[:, 1]).argmax().item(), size)
    printed = cli("generate", run, "--prompt", "t", "--tokens", 2, "--beams", size).out
    assert printed == f"t{tokenizer.decode(best)}\n"


@pytest.mark.parametrize("way", [["--top-p", 0.9], ["--beams", 2]])
@pytest.mark.parametrize("kind", ["word", "subword"])
def test_any_tokenizer(cli, tmp_path, kind, way):
    if kind == "subword":
        pytest.importorskip("tokenizers")
    train_language_model(TEXT, {**TINY, "tokenizer": kind}, tmp_path)
    command = ["generate", tmp_path, "--prompt", "猫", "--tokens", 9, "--seed", 0, *way]
    fields = cli(*command, "--json").json
    assert fields["completion"]
    assert cli(*command).out == without_controls(f"猫{fields['completion']}\n")


def test_a_translator_is_sent_to_its_own_command(cli, tmp_path):
    source, target, folder = tmp_path / "en.txt", tmp_path / "ja.txt", tmp_path / "run"
    source.write_text("".join(f"{n} cats\n" for n in range(40)), encoding="utf-8")
    target.write_text("".join(f"猫 {n}\n" for n in range(40)), encoding="utf-8")
    options = ["--model", "seq2seq", "--width", 4, "--steps", 1, "--out", folder]
    cli("train", source, "--target-file", target, *options)
    assert "`pyneuro translate`" in cli("generate", folder).mistake


def test_a_long_prompt_is_kept_and_the_limit_mentioned(cli, run):
    result = cli("generate", run, "--prompt", "the cat sat", "--tokens", 2)
    assert result.out.startswith("the cat sat")
    assert result.err.endswith("has 11 tokens, and the model sees only the last 4\n")


def test_an_empty_prompt_needs_a_line_to_start(cli, tmp_path):
    train_language_model("no line breaks", TINY, tmp_path)
    assert "give a --prompt" in cli("generate", tmp_path).mistake


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--prompt", "the 犬"], "never had '犬'"),
        (["--greedy", "--top-k", 3], "leave out"),
        (["--temperature", -1], "--temperature"),
        (["--temperature", "inf"], "temperature is inf"),
        (["--beams", 2, "--top-p", 0.5], "--beams draws nothing"),
        (["--beams", 2, "--greedy"], "leave out either"),
        (["--beams", 0], "--beams"),
        (["--top-p", 1.5], "--top-p"),
        (["--top-k", 0], "--top-k"),
        (["--tokens", -1], "--tokens"),
    ],
)
def test_mistakes(cli, run, options, message):
    assert message in cli("generate", run, *options).mistake


def test_a_folder_without_a_run(cli, tmp_path):
    assert "there is no run in" in cli("generate", tmp_path).mistake


@pytest.mark.parametrize(("is_terminal", "expected"), [(True, rb"\u732b"), (False, "猫".encode())])
def test_a_western_terminal_gets_escapes_and_a_file_utf8(run, monkeypatch, is_terminal, expected):
    written = io.BytesIO()
    written.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, "cp1252"))
    assert main(["generate", str(run), "--prompt", "猫", "--tokens", "1"]) == 0
    assert written.getvalue().startswith(expected)


def test_text_streams_and_a_closed_pipe_ends_it_quietly(spawn, run):
    process = spawn("generate", run, "--tokens", 10**9, "--backend", "python")
    assert len(process.stdout.read(5)) == 5
    process.stdout.close()
    assert process.stderr.read() == b""
    assert process.wait() == 0
