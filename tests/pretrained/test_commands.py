"""generate, train --from and export, with pretrained models."""

import shutil

import pytest

import pyneuro as pn
from pyneuro.training import load_language_model
from pyneuro.training.language.task import NextToken
from tests.pretrained.conftest import TEXT

pytestmark = pytest.mark.usefixtures("fast_backend")


@pytest.fixture
def tuning(gpt2, tmp_path):
    """The start of a command that fine-tunes a copy of the tiny GPT-2, up to its --out."""
    (tmp_path / "text.txt").write_text(TEXT, "utf-8")
    source = shutil.copytree(gpt2, tmp_path / "source")
    return ["train", tmp_path / "text.txt", "--from", source, "--context", 16, "--json", "--out"]


def weights(model):
    return {name: tensor.tolist() for name, tensor in model.state_dict().items()}


@pytest.mark.parametrize("family", ["gpt2", "t5"])
@pytest.mark.parametrize(("how", "beams"), [("--greedy", 1), ("--beams=3", 3)])
def test_generate(cli, request, oracle, family, how, beams):
    folder, prompt = request.getfixturevalue(family), "the cat"
    theirs = oracle(folder)
    batch = theirs.tokenizer(prompt, return_tensors="pt")
    (ids,) = theirs.model.generate(**batch, max_new_tokens=6, num_beams=beams)
    found = cli("generate", folder, "--prompt", prompt, "--tokens", 6, how, "--json").json
    assert found["text"] == theirs.tokenizer.decode(ids, skip_special_tokens=True)


def test_the_end_token_stops_the_text_unprinted(cli, gpt2, altered):
    model, tokenizer = pn.from_pretrained(gpt2)
    end = pn.generate(model, pn.tensor([tokenizer.encode("a")]), max_new_tokens=1)[0, -1].item()
    folder = altered(gpt2, "generation_config.json", eos_token_id=end)
    assert cli("generate", folder, "--prompt", "a", "--greedy").out == "a\n"


def test_a_mistyped_folder_is_not_taken_for_a_hub_name(cli, t5, tmp_path, monkeypatch):
    monkeypatch.setattr("pyneuro.pretrained.files.Repository", None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    for name in ("rnu", "runs/rnu", "./a/b", "a/b/c", tmp_path / "rnu"):
        assert f"there is no folder {name};" in cli("generate", name).mistake
    assert "give a --prompt" in cli("generate", t5).mistake


def test_fine_tuning_makes_a_run_that_stands_alone(cli, tuning, gpt2, tmp_path, oracle):
    run = tmp_path / "run"
    results = cli(*tuning, run, "--steps", 30, "--lr", 0.01).json
    assert results["val_loss"] < 0.9 * results["baseline"]
    assert results["baselines"] == {"pretrained": results["baseline"]}
    assert "before fine-tuning" in (run / "report.html").read_text("utf-8")

    shutil.rmtree(tmp_path / "source")
    assert cli("generate", run, "--prompt", "鳥", "--tokens", 3, "--json").json["text"][0] == "鳥"
    assert cli("export", run, "--out", tmp_path / "out").status == 0
    assert "would be lost" in cli("export", run, "--out", tmp_path / "out").mistake
    model, _ = load_language_model(run)
    assert (model.context, model.eos_token_id) == (48, pn.from_pretrained(gpt2)[0].eos_token_id)
    oracle(tmp_path / "out").check_logits(model, [[1, 2, 3]])


def test_a_run_does_not_name_the_folders_of_its_machine(cli, tuning, tmp_path):
    source = tuning[tuning.index("--from") + 1]
    assert cli(*tuning, tmp_path / "run", "--steps", 1).status == 0
    for name in ("run.json", "report.html"):
        written = (tmp_path / "run" / name).read_text("utf-8")
        assert source.name in written
        assert source.parent.name not in written


def test_worse_weights_are_never_kept(cli, tuning, gpt2, tmp_path):
    results = cli(*tuning, tmp_path / "run", "--steps", 10, "--lr", 5).json
    assert (results["best_step"], results["val_loss"]) == (0, results["baseline"])
    assert weights(load_language_model(tmp_path / "run")[0]) == weights(pn.from_pretrained(gpt2)[0])
    again = cli(*tuning, tmp_path / "run", "--steps", 12, "--resume").json
    assert (again["steps"], again["best_step"], again["val_loss"]) == (12, 0, results["baseline"])


def test_resuming_ends_as_an_unbroken_run_does(cli, tuning, tmp_path, monkeypatch):
    options, batch = ["--steps", 24, "--lr", 0.01], NextToken.batch
    whole = cli(*tuning, tmp_path / "whole", *options).json

    def interrupted(task, step):
        if step == 15:
            raise KeyboardInterrupt
        return batch(task, step)

    with monkeypatch.context() as patch:
        patch.setattr(NextToken, "batch", interrupted)
        assert cli(*tuning, tmp_path / "broken", *options).status == 130
    shutil.rmtree(tmp_path / "source")
    resumed = cli(*tuning[:2], "--out", tmp_path / "broken", "--resume", "--json").json
    assert (resumed["baseline"], resumed["val_loss"]) == (whole["baseline"], whole["val_loss"])
    names = [next((tmp_path / run).glob("checkpoint-*")).name for run in ("whole", "broken")]
    assert names[0] == names[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--layers", 3], "leave --layers out"),
        (["--model", "lstm"], "leave --model out"),
        (["--tokenizer", "char"], "leave --tokenizer out"),
        (["--context", 49], "sees 48 tokens"),
        (["--dropout", 2], "dropout is 2"),
        (["--model", "ridge"], "--from fine-tunes on a text"),
        (["--from", "t5"], "does not continue a text"),
    ],
)
def test_mistakes_in_fine_tuning(cli, tuning, t5, tmp_path, options, message):
    options = [t5 if option == "t5" else option for option in options]
    assert message in cli(*tuning, tmp_path / "run", *options).mistake
    assert not (tmp_path / "run").exists()
