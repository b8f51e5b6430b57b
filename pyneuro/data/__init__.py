"""From a file to batches: reading, tokenizing, holding out, and the baselines to beat."""

from pyneuro.data.baselines import bigram_loss, unigram_loss
from pyneuro.data.pairs import pair_up
from pyneuro.data.text import TextFile, read_text, standardize
from pyneuro.data.tokenizers import (
    END,
    PAD,
    START,
    CharTokenizer,
    PretrainedTokenizer,
    SentenceTokenizer,
    SubwordTokenizer,
    Tokenizer,
    WordTokenizer,
)
from pyneuro.data.windows import Windows

__all__ = [
    "END",
    "PAD",
    "START",
    "CharTokenizer",
    "PretrainedTokenizer",
    "SentenceTokenizer",
    "SubwordTokenizer",
    "TextFile",
    "Tokenizer",
    "Windows",
    "WordTokenizer",
    "bigram_loss",
    "pair_up",
    "read_text",
    "standardize",
    "unigram_loss",
]
