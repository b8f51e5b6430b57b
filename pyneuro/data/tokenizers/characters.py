"""The simplest tokenizer: one token for each character."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pyneuro.backends import Array
from pyneuro.data.tokenizers.base import Tokenizer, spelling_coder

PATTERN = "."


class CharTokenizer(Tokenizer):
    """Numbers the distinct characters of a text, in the order of their code points.

    >>> tokenizer = CharTokenizer("hello")
    >>> tokenizer.characters, tokenizer.encode("hole")
    ('ehlo', [1, 3, 2, 0])
    """

    unit = "character"

    def __init__(self, text: str) -> None:
        self.characters = "".join(sorted(set(text)))
        self._ids = {ord(character): index for index, character in enumerate(self.characters)}

    @property
    def vocab_size(self) -> int:
        return len(self.characters)

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._encode_part(text).tolist()
        return ids

    def _encode_part(self, text: str) -> Array:
        self._check_known(text)
        # Each character becomes the one whose code point is its id, and UTF-32 is an array of
        # code points.
        code_points = text.translate(self._ids).encode("utf-32-le", "surrogatepass")
        return np.frombuffer(code_points, "<i4")

    def decode_stream(self, ids: Iterable[int]) -> Iterator[str]:
        return (self.characters[index] for index in self._checked(ids))

    def unknown(self, text: str) -> set[str]:
        return {character for character in set(text) if ord(character) not in self._ids}

    def to_coder(self) -> Any:
        return spelling_coder(self.characters, PATTERN)

    def to_record(self) -> dict[str, Any]:
        return {"kind": "char", "characters": self.characters}
