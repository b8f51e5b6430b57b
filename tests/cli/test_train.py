"""``pyneuro train``."""

import sys

import pytest

from pyneuro.training import RunFolder
from tests.cli.conftest import TEXT


def checkpoint_bytes(folder):
    (path,) = folder.glob("*.safetensors")
    return path.read_bytes()


@pytest.mark.parametrize("model", ["gpt", "lstm", "gru", "rnn"])
def test_each_model_learns_and_is_saved(cli, training, tmp_path, backend, model):
    results = cli(*training, "--model", model, "--steps", 60, "--lr", 0.03, "--json").json
    assert (results["backend"], results["model"], results["steps"]) == (backend, model, 60)
    assert results["val_loss"] < results["baselines"]["unigram"] - 0.3
    assert results["baseline"] == results["baselines"]["bigram"]
    assert min(results["seconds"], results["parameters"], results["train_loss"]) > 0
    suffixes = sorted(path.suffix for path in (tmp_path / "run").iterdir())
    assert suffixes == [".html", ".json", ".safetensors"]
    assert cli("generate", tmp_path / "run", "--tokens", 3, "--json").json["tokens"] == 3


@pytest.mark.parametrize("tokenizer", ["word", "subword"])
def test_a_text_can_be_cut_into_longer_tokens(cli, training, tmp_path, fast_backend, tokenizer):
    options = ["--tokenizer", tokenizer, "--width", 32, "--steps", 400, "--lr", 0.01, "--json"]
    results = cli(*training, *options).json
    assert results["val_loss"] < results["baselines"]["unigram"] / 3
    written = cli("generate", tmp_path / "run", "--prompt", "the [red", "--greedy", "--tokens", 20)
    assert written.out.startswith(TEXT[:35])
    assert "]cat[/b] sat." in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_the_seed_decides_the_result_however_the_file_was_saved(cli, training, text_file):
    def loss(*options):
        return cli(*training, "--steps", 3, "--overwrite", "--json", *options).json["val_loss"]

    clean = loss("--seed", 5)
    assert loss("--seed", 6) != clean
    text_file.write_text(TEXT, "cp932", newline="\r\n")
    assert loss("--seed", 5, "--encoding", "shift_jis") == clean


def test_losing_to_the_bigram_is_mentioned(cli, training, tmp_path, fast_backend):
    result = cli(*training, "--steps", 1, "--json")
    (remark,) = result.json["notes"]
    assert "no better than the bigram" in remark
    assert remark in result.err
    assert remark in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_a_guessed_encoding_is_mentioned(cli, training, text_file):
    text_file.write_text(TEXT, "cp932")
    assert "as cp932" in cli(*training, "--steps", 1).err


def test_minutes_set_the_length(cli, training):
    results = cli(*training, "--minutes", 0.002, "--json").json
    assert results["seconds"] >= 0.12


def test_a_run_opens_on_another_backend(cli, training, tmp_path, fast_backend):
    cli(*training, "--steps", 20, "--lr", 0.03)
    greedy = ["generate", tmp_path / "run", "--greedy", "--tokens", 9]
    assert cli(*greedy, "--backend", "python").out == cli(*greedy).out != ""
    resumed = cli(*training, "--resume", "--steps", 25, "--backend", "python", "--json").json
    assert (resumed["backend"], resumed["steps"]) == ("python", 25)


def test_an_existing_run_is_protected(cli, training, text_file, tmp_path):
    first = cli(*training, "--steps", 3, "--json").json
    before = checkpoint_bytes(tmp_path / "run")
    assert "already holds a run" in cli(*training).mistake
    assert "with lr 0.001, not 0.5" in cli(*training, "--resume", "--lr", 0.5).mistake
    assert "already had 3 steps" in cli(*training, "--resume", "--steps", 2).mistake
    assert cli(*training, "--resume", "--json").json == first

    diverged = cli(*training, "--overwrite", "--lr", 1e30)
    assert diverged.status == 1
    assert "step" in diverged.err.splitlines()[-1]
    assert "nothing was saved" in diverged.err

    text_file.write_text(TEXT[::-1], "utf-8")
    assert "other data" in cli(*training, "--resume").mistake
    assert checkpoint_bytes(tmp_path / "run") == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "cnn"], "the models are gpt, lstm, gru, rnn"),
        (["--backend", "tpu"], "unknown backend 'tpu'"),
        (["--steps", 0], "--steps"),
        (["--steps", "many"], "--steps"),
        (["--steps", 5, "--minutes", 1], "give only one"),
        (["--minutes", "nan"], "minutes is nan"),
        (["--seed", -1], "--seed"),
        (["--dropout", 1], "less than 1"),
        (["--heads", 3], "multiple of the heads"),
        (["--model", "gru", "--heads", 2], "only gpt"),
        (["--context", 9000], "needs at least 10,002"),
        (["--vocabulary", 50], "add --tokenizer word"),
        (["--no-attention"], "does not apply to gpt"),
        (["--resume"], "there is no run"),
        (["--resume", "--overwrite"], "no --overwrite"),
        (["--encoding", "ascii"], "is not ascii text"),
        (["--stesp", 5], "--stesp"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_folder(cli, training, tmp_path, options, message):
    assert message in cli(*training, *options).mistake
    assert not (tmp_path / "run").exists()


def test_bad_paths_fail_before_training(cli, training, text_file, tmp_path):
    assert "[/b] x" in cli("train", tmp_path / "[/b]\nx", "--out", tmp_path / "run").mistake
    assert "--out" in cli("train", text_file).mistake
    assert "is a file" in cli(*training, "--out", text_file).mistake
    assert "give --target-file" in cli(*training[:4], "--target", text_file).mistake
    assert "the run comes first" in cli("predict", text_file, tmp_path).mistake
    assert "cannot save to" in cli(*training, "--out", text_file / "run").mistake


STOPPED_AT_STEP_50 = """
import signal, sys
from pyneuro.cli.main import main
from pyneuro.training.language.task import NextToken

def batch(task, step, real=NextToken.batch):
    if step == 50:
        signal.raise_signal(signal.{signal})
    return real(task, step)

NextToken.batch = batch
sys.exit(main())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("stop", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_run_resumes_to_the_same_bytes(
    cli, spawn, training, tmp_path, fast_backend, stop, status
):
    command = [*training, "--steps", 100, "--dropout", 0.1, "--backend", fast_backend]
    folder = RunFolder(tmp_path / "run")
    process = spawn(*command, script=STOPPED_AT_STEP_50.format(signal=stop))
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == status
    assert 0 < folder.load()[1].step <= 50

    assert cli(*command, "--resume").status == 0
    assert cli(*command, "--out", tmp_path / "unbroken").status == 0
    assert checkpoint_bytes(folder.path) == checkpoint_bytes(tmp_path / "unbroken")


def test_resuming_spares_a_run_that_was_saved_while_it_started(
    cli, training, tmp_path, monkeypatch
):
    assert cli(*training, "--steps", 2).status == 0
    claim = RunFolder.claim

    def claim_after_another_training(folder, replace):
        monkeypatch.setattr(RunFolder, "claim", claim)
        assert cli(*training, "--steps", 3, "--seed", 1, "--overwrite").status == 0
        claim(folder, replace)

    monkeypatch.setattr(RunFolder, "claim", claim_after_another_training)
    assert "saved to" in cli(*training, "--steps", 5, "--resume").mistake
    assert RunFolder(tmp_path / "run").load()[1].step == 3
