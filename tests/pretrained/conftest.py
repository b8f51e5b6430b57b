"""Tiny random checkpoints, written by transformers."""

import json
import shutil

import numpy as np
import pytest

import pyneuro as pn
from tests.cli.conftest import cli, spawn  # noqa: F401  (fixtures)

TEXT = (
    "The cat sat on the mat, and the dog sat on the log.\n猫が座った。犬も座った。\n"
    "It's 1 o'clock : the cats  are n't here !\n"
) * 20
PROMPTS = ["The cat sat", "猫が座った。", "a", "the dog sat on the log, and the cat", "It's 1"]
END = "<|endoftext|>"


@pytest.fixture(scope="session")
def transformers(torch):
    library = pytest.importorskip("transformers")
    library.logging.disable_progress_bar()
    return library


def byte_pairs(transformers):
    learned = json.loads(pn.data.SubwordTokenizer(TEXT, 300).to_coder().to_str())["model"]
    vocabulary = learned["vocab"] | {END: len(learned["vocab"])}
    return transformers.GPT2Tokenizer(vocabulary, list(map(tuple, learned["merges"])))


def sentence_pieces(transformers):
    pieces = ["▁", "▁the", "▁cat", "▁sat", "at", *sorted(set(TEXT) - set(" \n犬"))]
    special = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0)]
    scores = [*special, *((piece, -3.0) for piece in pieces), ("<extra_id_0>", 0.0)]
    return transformers.T5Tokenizer(scores, extra_ids=1)


@pytest.fixture(scope="session")
def write(torch, transformers, tmp_path_factory):
    """Save a "gpt2" or a "t5" with these settings changed, and give its folder."""

    def write(family, dtype="float32", shard="1GB", **changes):
        torch.manual_seed(0)
        if family == "gpt2":
            tokenizer = byte_pairs(transformers)
            end = tokenizer.eos_token_id
            sizes = {"n_embd": 16, "n_head": 2, "n_layer": 2, "n_positions": 48}
            ids = {"vocab_size": len(tokenizer), "bos_token_id": end, "eos_token_id": end}
            model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes | ids | changes))
        else:
            tokenizer = sentence_pieces(transformers)
            sizes = {"d_model": 16, "d_kv": 4, "num_heads": 3, "d_ff": 24, "num_layers": 2}
            ids = {"vocab_size": len(tokenizer) + 3, "decoder_start_token_id": 0}
            config = transformers.T5Config(**sizes | ids | changes)
            model = transformers.T5ForConditionalGeneration(config)
            if changes.get("tie_word_embeddings") is False:
                model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
        for parameter in model.parameters():  # so that no bias is 0 and no gain is 1
            torch.nn.init.normal_(parameter, std=0.5)
        folder = tmp_path_factory.mktemp(family)
        model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard)
        tokenizer.save_pretrained(folder)
        return folder

    return write


@pytest.fixture(scope="session")
def gpt2(write):
    return write("gpt2")


@pytest.fixture(scope="session")
def t5(write):
    return write("t5")


class Oracle:
    """A checkpoint as transformers runs it, in float32, and comparisons with ours."""

    def __init__(self, torch, transformers, source):
        self.torch = torch
        self.is_t5 = transformers.AutoConfig.from_pretrained(source).is_encoder_decoder
        kind = "AutoModelForSeq2SeqLM" if self.is_t5 else "AutoModelForCausalLM"
        self.model = getattr(transformers, kind).from_pretrained(source, dtype=torch.float32).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(source)

    def check_logits(self, model, ids, tolerance=1e-4):
        ours, theirs = pn.tensor(ids), self.torch.tensor(ids)
        with pn.no_grad(), self.torch.no_grad():
            if self.is_t5:
                found = model(ours, ours.flip(1))
                expected = self.model(theirs, decoder_input_ids=theirs.flip(1))
            else:
                found, expected = model(ours), self.model(theirs)
        expected = expected.logits.numpy()
        np.testing.assert_allclose(found.numpy(), expected, 0, tolerance, equal_nan=False)

    def check_decoding(self, model, tokenizer, prompts, **options):
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        side = "right" if self.is_t5 else "left"
        batch = self.tokenizer(prompts, padding=True, padding_side=side, return_tensors="pt")
        ids, mask = tokenizer.batch(prompts)
        assert ids.tolist() == batch["input_ids"].tolist()
        assert mask.tolist() == batch["attention_mask"].tolist()
        found = pn.generate(model, ids, attention_mask=mask, **options).tolist()
        expected = self.model.generate(**batch, **options).tolist()
        if self.is_t5:  # if the padding's id is 0, transformers' beams pad with the end's
            ends = [row.index(1) + 1 if 1 in row else len(row) for row in expected]
            expected = [
                row[:n] + [0] * (len(row) - n) for row, n in zip(expected, ends, strict=True)
            ]
        assert found == expected
        return found


@pytest.fixture
def oracle(torch, transformers):
    return lambda source: Oracle(torch, transformers, source)


@pytest.fixture
def altered(tmp_path):
    """A copy of a checkpoint with some fields of one JSON file replaced."""

    def alter(folder, filename="config.json", **fields):
        copy = shutil.copytree(folder, tmp_path / "copy", dirs_exist_ok=True)
        path = copy / filename
        path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | fields))
        return copy

    return alter
