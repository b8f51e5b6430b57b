"""Three ways to cut a text into tokens, and choosing one by name."""

from collections.abc import Mapping
from typing import Any

from pyneuro import limits
from pyneuro.data.records import entry
from pyneuro.data.tokenizers.base import Tokenizer
from pyneuro.data.tokenizers.characters import CharTokenizer
from pyneuro.data.tokenizers.pretrained import PretrainedTokenizer
from pyneuro.data.tokenizers.sentences import END, PAD, START, SentenceTokenizer
from pyneuro.data.tokenizers.subwords import SubwordTokenizer
from pyneuro.data.tokenizers.words import WordTokenizer

KINDS = ("char", "word", "subword")

_BYTES_A_TRAINED_WEIGHT = 40


def check_tokenizer(kind: str, vocab_size: int | None, width: int = 0) -> None:
    """Refuse a choice that ``make_tokenizer`` could not honour. ``width`` is the model's."""
    if kind not in KINDS:
        raise ValueError(f"unknown tokenizer {kind!r}; use {', '.join(KINDS)}")
    if kind == "char" and vocab_size is not None:
        raise ValueError("--vocabulary limits words or subwords; add --tokenizer word or subword")
    if vocab_size is not None:
        if vocab_size < 1:
            raise ValueError(f"a vocabulary needs at least 1 token, not {vocab_size:,}")
        memory = vocab_size * width * _BYTES_A_TRAINED_WEIGHT
        limits.VOCABULARY.check(vocab_size, "the vocabulary", "give a smaller --vocabulary", memory)


def make_tokenizer(kind: str, text: str, vocab_size: int | None = None) -> Tokenizer:
    """Learn a tokenizer of one of the ``KINDS`` from a text."""
    check_tokenizer(kind, vocab_size)
    if kind == "char":
        return CharTokenizer(text)
    learn = WordTokenizer if kind == "word" else SubwordTokenizer
    return learn(text) if vocab_size is None else learn(text, vocab_size)


def tokenizer_from_record(record: Mapping[str, Any]) -> Tokenizer:
    """The reverse of ``Tokenizer.to_record``."""
    if (kind := entry(record, "kind", str)) == "pretrained":
        return PretrainedTokenizer.from_record(record)
    check_tokenizer(kind, None)
    if kind == "char":
        return CharTokenizer(entry(record, "characters", str))
    tokens = entry(record, "tokens", list[str])
    if kind == "word":
        return WordTokenizer.from_tokens(tokens)
    return SubwordTokenizer.from_merges(tokens, entry(record, "merges", list[list[str]]))


__all__ = [
    "END",
    "PAD",
    "START",
    "CharTokenizer",
    "PretrainedTokenizer",
    "SentenceTokenizer",
    "SubwordTokenizer",
    "Tokenizer",
    "WordTokenizer",
    "check_tokenizer",
    "make_tokenizer",
    "tokenizer_from_record",
]
