"""What the default settings achieve, at full length."""

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("name", "baseline"), [("cython", "bigram"), ("python", "unigram")])
def test_the_demo_clearly_beats_its_baseline(cli, name, baseline):
    results = cli("demo", "--backend", name, "--json").json
    assert results["val_loss"] < results["baselines"][baseline] - 0.2


def test_gpt_on_shakespeare(cli, real_data, tmp_path, fast_backend):
    results = cli("train", real_data / "text/shakespeare.txt", "--out", tmp_path, "--json").json
    assert results["val_loss"] <= 1.92
    verse = cli("generate", tmp_path, "--prompt", "ROMEO:", "--seed", 0).out
    assert verse.startswith("ROMEO:\n")
    assert verse.count("\n") >= 8


@pytest.mark.parametrize("model", ["lstm", "gru", "rnn"])
def test_recurrent_models_on_kokoro(cli, real_data, tmp_path, fast_backend, model):
    novel = real_data / "text/kokoro.txt"
    results = cli("train", novel, "--model", model, "--out", tmp_path, "--json").json
    assert results["val_loss"] < results["baseline"] - 0.2
    prose = cli("generate", tmp_path, "--prompt", "私は", "--seed", 0).out
    assert sum("ぁ" <= character <= "ん" for character in prose) > 200


def dev_bleu(cli, real_data, out, *options):
    """Train on English and Japanese, and score the translation of the development sentences."""
    from sacrebleu import corpus_bleu

    enja = real_data / "enja"
    pairs = [enja / "train.en", "--target-file", enja / "train.ja"]
    assert cli("train", *pairs, "--out", out, *options).status == 0
    translations = cli("translate", out, enja / "dev.en").out.splitlines()
    references = (enja / "dev.ja").read_text("utf-8").splitlines()
    return corpus_bleu(translations, [references], tokenize="none", force=True).score


def test_transformer_on_enja(cli, real_data, tmp_path, fast_backend):
    assert dev_bleu(cli, real_data, tmp_path, "--minutes", 20) >= 36.5


def test_attention_beats_one_context_vector(cli, real_data, tmp_path, fast_backend):
    options = ["--model", "seq2seq", "--minutes", 3]
    attending = dev_bleu(cli, real_data, tmp_path / "a", *options)
    assert attending > dev_bleu(cli, real_data, tmp_path / "b", *options, "--no-attention")
