"""transformers loads an exported GPT, and agrees with it."""

import pytest

import pyneuro as pn
from pyneuro.data.tokenizers import make_tokenizer
from pyneuro.models import GPT, RecurrentLM
from pyneuro.pretrained import export
from tests.pretrained.conftest import PROMPTS, TEXT

ODD = "a\x1cb \x1f\tcafé\u0301 l’eau\u3000[x]\\ ▁😀\r\n\n  हिन्दी <unk> \x85\u180e "


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("char", {}),
        ("word", {"bias": True, "tie_embeddings": False}),
        ("subword", {"gelu": "tanh", "tie_embeddings": False}),
        ("subword", {"bias": True}),
    ],
)
def test_the_same_ids_and_logits(fast_backend, oracle, tmp_path, kind, options):
    tokenizer = make_tokenizer(kind, TEXT + 2 * ODD)
    pn.manual_seed(0)
    model = GPT(tokenizer.vocab_size, 64, 2, 2, 16, **options)
    for parameter in model.parameters():
        pn.nn.init.normal_(parameter, std=0.5)
    export(model, tokenizer, tmp_path / "new" / "folder")

    theirs = oracle(tmp_path / "new" / "folder")
    model_again, tokenizer_again = pn.from_pretrained(tmp_path / "new" / "folder")
    assert len(theirs.tokenizer) == tokenizer.vocab_size
    for text in (*PROMPTS, TEXT[:200], ODD, ODD[::-1]):
        ids = tokenizer.encode(text)
        assert theirs.tokenizer.encode(text) == tokenizer_again.encode(text) == ids
        assert theirs.tokenizer.decode(ids) == tokenizer_again.decode(ids) == text
    theirs.check_logits(model, [ids[:20]])
    theirs.check_logits(model_again, [ids[:20]])
    batch = theirs.tokenizer(PROMPTS[0], return_tensors="pt")
    found = pn.generate(model, pn.tensor([tokenizer.encode(PROMPTS[0])]), max_new_tokens=9)
    assert theirs.model.generate(**batch, max_new_tokens=9).tolist() == found.tolist()
    if kind != "subword":
        with pytest.raises(ValueError, match="no token for '鳥'"):
            tokenizer_again.encode("a 鳥")


def test_a_pretrained_model_keeps_its_special_tokens(fast_backend, gpt2, oracle, tmp_path):
    model, tokenizer = pn.from_pretrained(gpt2)
    export(model, tokenizer, tmp_path)
    theirs = oracle(tmp_path)
    assert theirs.tokenizer.eos_token_id == theirs.model.config.eos_token_id == model.eos_token_id
    theirs.check_decoding(model, tokenizer, PROMPTS, max_new_tokens=4)


def test_refusals(tmp_path):
    pytest.importorskip("tokenizers")
    model, tokenizer = GPT(2, 4, 1, 1, 4), make_tokenizer("char", "ab")
    with pytest.raises(ValueError, match="only a GPT"):
        export(RecurrentLM(2, width=4), tokenizer, tmp_path)
    with pytest.raises(ValueError, match="3 tokens and the model 2"):
        export(model, make_tokenizer("char", "abc"), tmp_path)
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(FileExistsError, match=r"config\.json would be lost"):
        export(model, tokenizer, tmp_path)
    with pytest.raises(OSError, match="cannot export to"):
        export(model, tokenizer, tmp_path / "config.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    export(model, tokenizer, tmp_path, overwrite=True)
    assert pn.from_pretrained(tmp_path)[0].context == 4
