"""The tokenizers."""

import json
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyneuro.data import END, PAD, START, CharTokenizer, SentenceTokenizer, WordTokenizer
from pyneuro.data.tokenizers import KINDS, base, make_tokenizer, tokenizer_from_record

TEXT = "The cat sat, and the cat can't stand.\n猫が座った。猫が立った。\n" * 3 + "A zebra!"


def labels(tokenizer, text):
    return [tokenizer.token(index) for index in tokenizer.encode(text)]


def test_ids_follow_code_points():
    tokenizer = CharTokenizer("猫 sat 😀")
    assert tokenizer.characters == " ast猫😀"
    ids = tokenizer.encode("😀as猫")
    assert ids == [5, 1, 2, 4]
    assert {type(index) for index in ids} == {int}


@pytest.mark.parametrize("kind", KINDS)
@given(text=st.text() | st.text("ab '.\n猫"))
def test_decoding_undoes_encoding(kind, text):
    tokenizer = make_tokenizer(kind, text * 2)
    ids = tokenizer.encode(text)
    assert tokenizer.decode(ids) == "".join(tokenizer.decode_stream(ids)) == text


@pytest.mark.parametrize("kind", KINDS)
def test_a_record_gives_the_same_tokenizer(kind):
    tokenizer = make_tokenizer(kind, TEXT)
    again = tokenizer_from_record(json.loads(json.dumps(tokenizer.to_record())))
    assert again.vocab_size == tokenizer.vocab_size
    assert again.encode(TEXT) == tokenizer.encode(TEXT) == make_tokenizer(kind, TEXT).encode(TEXT)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("text", [TEXT, TEXT.replace("\n", " ")])
def test_a_long_text_is_encoded_in_parts_that_cut_no_word(monkeypatch, kind, text):
    tokenizer = make_tokenizer(kind, text)
    monkeypatch.setattr(base, "_PART", 20)
    assert len(list(base.parts(text))) > 5
    assert tokenizer.encode_array(text).tolist() == tokenizer.encode(text)


def test_ids_may_run_through_the_surrogates_and_past_16_bits():
    text = "".join(map(chr, range(0x10000, 0x10000 + 70_000)))
    assert CharTokenizer(text).encode(text) == list(range(70_000))


def test_unknown_characters_are_named():
    with pytest.raises(ValueError, match="never had 'z', '猫';"):
        CharTokenizer("abc").encode("a猫z")
    with pytest.raises(ValueError, match="'9' and 2 more"):
        CharTokenizer("a").encode("0123456789xy")


@pytest.mark.parametrize("index", [-1, 3])
def test_an_id_out_of_range_is_refused(index):
    with pytest.raises(IndexError, match=rf"id {index} is not in \[0, 3\)"):
        CharTokenizer("abc").decode([index])


def test_common_words_are_tokens_and_rare_ones_are_spelled():
    assert labels(WordTokenizer(TEXT), "The cat can't stand, zebra.") == [
        *("The", " cat", " can", "'t", " stand", ","),
        *" zebra.",
    ]


def test_a_word_keeps_its_vowel_signs():
    assert labels(WordTokenizer(" हिन्दी भाषा" * 2), " भाषा हिन्दी") == [" भाषा", " हिन्दी"]


def test_a_limited_vocabulary_keeps_the_commonest_words():
    tokenizer = WordTokenizer(" ab ab ab ba ba", vocab_size=4)
    assert tokenizer.tokens == [" ", "a", "b", " ab"]


def test_subwords_need_no_spaces_and_know_every_character():
    tokenizer = make_tokenizer("subword", TEXT, 400)
    assert len(tokenizer.encode("猫が座った")) < 3
    assert tokenizer.decode(tokenizer.encode("犬 😀")) == "犬 😀"


def test_a_character_split_across_tokens_is_streamed_whole():
    tokenizer = make_tokenizer("subword", "a", 256)
    ids = tokenizer.encode("猫a😀")
    assert len(ids) == 3 + 1 + 4
    assert [piece for piece in tokenizer.decode_stream(ids) if piece] == ["猫", "a", "😀"]
    assert "".join(tokenizer.decode_stream(ids[:-1])) == "猫a\ufffd"


@pytest.mark.parametrize(
    ("installed", "cause"),
    [(None, "need tokenizers"), (SimpleNamespace(__version__="1.0.1"), "1.0.1 is installed")],
)
def test_unusable_tokenizers_package_names_the_pinned_version(monkeypatch, installed, cause):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    hub_extra = project["project"]["optional-dependencies"]["hub"]
    (requirement,) = (each for each in hub_extra if each.startswith("tokenizers"))
    monkeypatch.setitem(sys.modules, "tokenizers", installed)
    with pytest.raises(ModuleNotFoundError, match=f'{cause}.*pip install "{requirement}"'):
        make_tokenizer("subword", TEXT)


@pytest.mark.parametrize("kind", KINDS)
def test_a_sentence_ends_at_its_end(kind):
    tokenizer = SentenceTokenizer(make_tokenizer(kind, TEXT))
    ids = tokenizer.encode("the cat sat")
    assert ids[-1] == END < min(ids[:-1])
    assert tokenizer.decode([START, *ids, ids[0], PAD]) == "the cat sat"


def test_subword_training_splits_an_unbroken_line_and_encoding_does_not():
    pytest.importorskip("tokenizers")
    # "xy" occurs only across the boundaries of the trainer's 1,000-byte chunks.
    tokenizer = make_tokenizer("subword", ("y" + "ab" * 499 + "x") * 8, 400)
    tokens = tokenizer.to_record()["tokens"]
    assert "abab" in tokens
    assert not any("xy" in token for token in tokens)
    text = "q" + "ab" * 2000
    assert tokenizer.encode(text) == tokenizer_from_record(tokenizer.to_record()).encode(text)
