"""A checkpoint's tokenizer."""

import json

import pytest

import pyneuro as pn
from pyneuro.data.tokenizers import tokenizer_from_record
from tests.pretrained.conftest import END, PROMPTS

TEXTS = [*PROMPTS, "", " the  cat\n", f"a{END}b", "the <extra_id_0> sat</s>the"]


@pytest.mark.filterwarnings("ignore:the model has no token")
@pytest.mark.parametrize("family", ["gpt2", "t5"])
def test_ids_and_texts_are_transformers(request, oracle, family):
    folder = request.getfixturevalue(family)
    loaded, theirs = pn.from_pretrained(folder)[1], oracle(folder).tokenizer
    for ours in (loaded, tokenizer_from_record(json.loads(json.dumps(loaded.to_record())))):
        for text in TEXTS:
            ids = ours.encode(text)
            assert ids == theirs.encode(text)
            assert "".join(ours.decode_stream(ids)) == ours.decode(ids)
            for skip in (False, True):
                assert ours.decode(ids, skip) == theirs.decode(ids, skip_special_tokens=skip)


def test_gpt2_gives_the_text_back_in_whole_characters(gpt2):
    _, tokenizer = pn.from_pretrained(gpt2)
    ids = tokenizer.encode(f"鳥{END}")
    assert list(tokenizer.decode_stream(ids)) == ["", "", "鳥", END, ""]
    assert list(map(tokenizer.token, ids)) == ["⟨e9⟩", "⟨b3⟩", "⟨a5⟩", END]


def test_t5_has_marks_spaces_and_unused_ids(t5):
    model, tokenizer = pn.from_pretrained(t5)
    ids, unused = tokenizer.encode("the cat sat"), tokenizer.vocab_size - 1
    assert list(map(tokenizer.token, ids)) == [" the", " cat", " sat", "</s>"]
    written = [0, ids[0], unused, *ids[1:], 0]
    assert list(tokenizer.decode_stream(written)) == ["the", " cat", " sat", ""]
    assert tokenizer.decode(written) == "the cat sat"
    assert (tokenizer.token(unused), unused) == (f"⟨unused {unused}⟩", len(model.head.weight) - 1)
    with pytest.warns(UserWarning, match="no token for '犬', and reads <unk>"):
        assert 2 in tokenizer.encode("the 犬")


@pytest.mark.parametrize(
    "fields",
    [{"add_prefix_space": True}, {"pad_token": "[PAD]"}, {"extra_special_tokens": ["<x>"]}],
)
def test_the_tokenizers_settings_are_honoured(write, altered, oracle, fields):
    folder = altered(write("gpt2", vocab_size=320), "tokenizer_config.json", **fields)
    text = "cat [PAD]<x>"
    assert pn.from_pretrained(folder)[1].encode(text) == oracle(folder).tokenizer.encode(text)


def test_t5_drops_trailing_spaces_whatever_its_file_says(t5, altered, oracle):
    folder = altered(t5, "tokenizer.json", pre_tokenizer={"type": "Metaspace", "replacement": "▁"})
    text = "the cat \n"
    assert pn.from_pretrained(folder)[1].encode(text) == oracle(folder).tokenizer.encode(text)


def test_a_saved_truncation_cuts_nothing(gpt2, altered):
    truncation = {"max_length": 2, "strategy": "LongestFirst", "stride": 0}
    _, tokenizer = pn.from_pretrained(altered(gpt2, "tokenizer.json", truncation=truncation))
    assert tokenizer.decode(tokenizer.encode(PROMPTS[3])) == PROMPTS[3]


def test_a_model_saved_alone_works_on_ids(gpt2, altered):
    folder = altered(gpt2)
    (folder / "tokenizer.json").unlink()
    model, tokenizer = pn.from_pretrained(folder)
    assert model(pn.tensor([[1]])).shape[:2] == (1, 1)
    with pytest.raises(FileNotFoundError, match=r"has no tokenizer\.json"):
        tokenizer.encode("cat")


def test_mistakes(gpt2, altered):
    _, tokenizer = pn.from_pretrained(altered(gpt2, "tokenizer_config.json", pad_token="[PAD]"))
    with pytest.raises(ValueError, match=r"'\[PAD\]' as id .* the model has only"):
        tokenizer.encode("[PAD]")
    with pytest.raises(ValueError, match="not a whole character"):
        tokenizer.encode("\ud800")
    with pytest.raises(TypeError, match="or use batch"):
        tokenizer.encode(["cat"])
    with pytest.raises(ValueError, match="give a list"):
        tokenizer.batch("cat")
    with pytest.raises(IndexError, match="id -1 is not in"):
        tokenizer.decode([-1])


@pytest.mark.parametrize("family", ["gpt2", "t5"])
@pytest.mark.parametrize("clean_up", [False, True])
def test_clean_up_tokenization_spaces(request, altered, oracle, family, clean_up):
    source = request.getfixturevalue(family)
    directory = altered(source, "tokenizer_config.json", clean_up_tokenization_spaces=clean_up)
    tokenizer, reference = pn.from_pretrained(directory)[1], oracle(directory).tokenizer
    ids = tokenizer.encode("the cats do n't , the 's a ' cat ' . do n ' t ! a n a")
    expected = reference.decode(ids, skip_special_tokens=True)
    assert ("don't" in expected) == (clean_up and family == "t5")
    assert tokenizer.decode(ids) == "".join(tokenizer.decode_stream(ids)) == expected
    assert type(tokenizer).from_record(tokenizer.to_record()).decode(ids) == expected
