"""What every tokenizer offers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np

from pyneuro import limits
from pyneuro.backends import Array
from pyneuro.data.records import cause_of

_MOST_NAMED = 10  # unknown characters listed in a message
_INSTALL_HINT = 'run: python -m pip install "tokenizers>=0.23,<0.24"'
_PART = 1_000_000  # characters encoded at a time


class Tokenizer(ABC):
    """Cuts a text into tokens and numbers them. Decoding gives the very same text back."""

    unit = "token"

    @property
    @abstractmethod
    def vocab_size(self) -> int:
        """How many tokens there are."""

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """The id of each token."""

    @abstractmethod
    def decode_stream(self, ids: Iterable[int]) -> Iterator[str]:
        """The text as the ids arrive, in whole characters."""

    @abstractmethod
    def unknown(self, text: str) -> set[str]:
        """The characters of ``text`` that no token spells."""

    @abstractmethod
    def to_record(self) -> dict[str, Any]:
        """Plain values from which ``tokenizer_from_record`` makes this tokenizer again."""

    def to_coder(self) -> Any:
        """A ``tokenizers.Tokenizer`` that gives the same ids, for other programs."""
        raise ValueError(f"a {type(self).__name__} cannot be exported; give it a to_coder method")

    def decode(self, ids: Iterable[int]) -> str:
        """The text that the ids stand for."""
        return "".join(self.decode_stream(ids))

    def token(self, index: int) -> str:
        """One token as a label."""
        return self.decode([index])

    def encode_array(self, text: str) -> Array:
        """The ids in an array of the narrowest integers that hold them, which suits a long text."""
        dtype = np.min_scalar_type(self.vocab_size)
        return np.concatenate([np.asarray(self._encode_part(part), dtype) for part in parts(text)])

    def _encode_part(self, text: str) -> list[int] | Array:
        return self.encode(text)

    def _check_known(self, text: str) -> None:
        if unknown := self.unknown(text):
            raise ValueError(
                f"the training text never had {name_characters(unknown)}; "
                "use only characters that it had"
            )

    def _checked(self, ids: Iterable[int]) -> Iterator[int]:
        if getattr(ids, "ndim", 1) > 1:
            raise TypeError("decode: got several rows of ids; give one, such as ids[0]")
        for index in map(int, ids):
            if not 0 <= index < self.vocab_size:
                raise IndexError(f"decode: id {index} is not in [0, {self.vocab_size})")
            yield index


def tokenizers_library() -> Any:
    """The optional ``tokenizers`` package, in a version that can train."""
    try:
        import tokenizers
    except ImportError:
        raise ModuleNotFoundError(
            f"subwords, pretrained models and exports need tokenizers; {_INSTALL_HINT}"
        ) from None
    if not tokenizers.__version__.startswith("0."):
        raise ModuleNotFoundError(
            f"tokenizers {tokenizers.__version__} is installed, but from 1.0 on it cannot train, "
            f"and writes a format that transformers cannot read; {_INSTALL_HINT}"
        )
    return tokenizers


@contextmanager
def library_errors() -> Iterator[None]:
    """Report what goes wrong with a tokenizer's description as a ``ValueError``.

    The library raises a bare ``Exception`` or, when its Rust code panics, not even that.
    """
    try:
        yield
    except KeyboardInterrupt, SystemExit, MemoryError:
        raise
    except BaseException as error:
        raise ValueError(f"the tokenizer cannot be used: {cause_of(error)}") from error


def check_tokens(tokens: Collection[str]) -> None:
    """Refuse a stored vocabulary that is past the limits."""
    limits.VOCABULARY.check(len(tokens), "the tokenizer", "use another model")
    limits.TOKEN_LENGTH.check(max(map(len, tokens), default=0), "a token", "use another model")


def spelling_coder(tokens: Iterable[str], pattern: str) -> Any:
    """Cuts a text by a regular expression, and spells out each piece that is not a token."""
    library = tokenizers_library()
    numbers = {token: index for index, token in enumerate(tokens)}
    # With an "unknown" token that is no token, an unseen character is an error and not dropped.
    model = library.models.BPE(numbers, [], unk_token="<a new character>", ignore_merges=True)
    coder = library.Tokenizer(model)
    coder.pre_tokenizer = library.pre_tokenizers.Split(library.Regex(pattern), "isolated")
    coder.decoder = library.decoders.Fuse()
    return coder


def parts(text: str) -> Iterator[str]:
    """A long text in parts that end with a line, or else before a space, so that no word is cut."""
    start = 0
    while len(text) - start > _PART:
        last = start + _PART
        end = text.rfind("\n", start, last) + 1 or text.rfind(" ", start + 1, last)
        end = end if end > start else last
        yield text[start:end]
        start = end
    yield text[start:]


def sample_parts(text: str) -> list[str]:
    """The parts to learn a vocabulary from: all, or of a very long text, some from all along it."""
    stride = max(1, math.ceil(len(text) / limits.VOCABULARY_SOURCE.most))
    return list(islice(parts(text), 0, None, stride))


def name_characters(characters: set[str]) -> str:
    """A few of the characters, for a message."""
    named = ", ".join(map(repr, sorted(characters)[:_MOST_NAMED]))
    more = len(characters) - _MOST_NAMED
    return f"{named} and {more} more" if more > 0 else named
