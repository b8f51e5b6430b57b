"""Sentences as an encoder-decoder sees them: with tokens for padding, the start and the end."""

from collections.abc import Iterable
from itertools import takewhile

from pyneuro.data.tokenizers.base import Tokenizer

PAD, START, END = 0, 1, 2
_SPECIAL = ("⟨pad⟩", "⟨start⟩", "⟨end⟩")


class SentenceTokenizer:
    """Puts the three special ids before those of another tokenizer."""

    def __init__(self, pieces: Tokenizer) -> None:
        self.pieces = pieces
        self.vocab_size = len(_SPECIAL) + pieces.vocab_size
        # After a space, a sentence's first word is the same token as that word further on.
        self._lead = "" if pieces.unit == "character" else " "

    def encode(self, sentence: str) -> list[int]:
        """The sentence's ids, then ``END``. Characters that are ``unknown`` are left out."""
        text = self._lead + sentence
        if unknown := self.pieces.unknown(text):
            text = text.translate(dict.fromkeys(map(ord, unknown)))
        return [index + len(_SPECIAL) for index in self.pieces.encode(text)] + [END]

    def decode(self, ids: Iterable[int]) -> str:
        """The sentence up to its ``END``, on one line."""
        sentence = takewhile(lambda index: index != END, ids)
        text = self.pieces.decode(index - len(_SPECIAL) for index in sentence if index > END)
        return " ".join(text.split())

    def unknown(self, sentence: str) -> set[str]:
        """The characters that the training sentences never had."""
        return self.pieces.unknown(sentence)

    def token(self, index: int) -> str:
        """One token as a label."""
        if 0 <= index <= END:
            return _SPECIAL[index]
        label = self.pieces.token(index - len(_SPECIAL))
        return label.lstrip(" ") or label
