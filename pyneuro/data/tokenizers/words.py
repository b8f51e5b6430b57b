"""One token for each common word; a rare word is spelled out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from pyneuro import limits
from pyneuro.data.tokenizers.base import Tokenizer, check_tokens, sample_parts, spelling_coder

# A word or a punctuation mark carries the space before it, so joining tokens restores the text.
# A word runs up to white space or punctuation; ``\w`` would cut Hindi or Thai at each vowel sign.
_PUNCTUATION = r"!-/:-@\[-`{-~¡«»¿‐-‧、。〈-】・！（），．：；？"
_SPACE = r"\s\x1c-\x1f"  # only Python counts the last four as ``\s``, and the pattern is exported
PIECE = re.compile(rf" ?['’]?[^{_SPACE}{_PUNCTUATION}]+| ?[^{_SPACE}]|[{_SPACE}]")


class WordTokenizer(Tokenizer):
    """Numbers every character of a text, and its words that occur at least ``min_count`` times.

    The commonest words are kept, until there are ``vocab_size`` tokens.

    >>> tokenizer = WordTokenizer("a cat, a hat, a cat.")
    >>> [tokenizer.token(index) for index in tokenizer.encode("a cat a hat.")]
    ['a', ' cat', ' a', ' ', 'h', 'a', 't', '.']
    """

    def __init__(self, text: str, vocab_size: int = 10_000, min_count: int = 2) -> None:
        counts: Counter[str] = Counter()
        for part in sample_parts(text):
            counts.update(PIECE.findall(part))
        characters = sorted(set(text))
        common = (word for word, count in counts.most_common() if count >= min_count)
        words = [word for word in common if 1 < len(word) <= limits.TOKEN_LENGTH.most]
        self._number([*characters, *words[: max(0, vocab_size - len(characters))]])

    @classmethod
    def from_tokens(cls, tokens: Sequence[str]) -> Self:
        """A tokenizer with these tokens, in this order."""
        check_tokens(tokens)
        tokenizer = cls("")
        tokenizer._number(tokens)
        return tokenizer

    def _number(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self._ids = {token: index for index, token in enumerate(tokens)}

    @property
    def vocab_size(self) -> int:
        return len(self.tokens)

    def encode(self, text: str) -> list[int]:
        self._check_known(text)
        ids = []
        for piece in PIECE.findall(text):
            if piece in self._ids:
                ids.append(self._ids[piece])
            else:
                ids.extend(self._ids[character] for character in piece)
        return ids

    def decode_stream(self, ids: Iterable[int]) -> Iterator[str]:
        return (self.tokens[index] for index in self._checked(ids))

    def unknown(self, text: str) -> set[str]:
        return {character for character in set(text) if character not in self._ids}

    def to_coder(self) -> Any:
        return spelling_coder(self.tokens, PIECE.pattern)

    def to_record(self) -> dict[str, Any]:
        return {"kind": "word", "tokens": self.tokens}
