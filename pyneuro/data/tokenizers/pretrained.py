"""The tokenizer that came with a pretrained model."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, Self

from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import tensor
from pyneuro.data.records import entry
from pyneuro.data.tokenizers.base import library_errors, name_characters, tokenizers_library
from pyneuro.data.tokenizers.descriptions import coder_from_description
from pyneuro.data.tokenizers.subwords import SubwordTokenizer

# transformers' ``clean_up_tokenization_spaces`` removes the spaces from these, in this order.
_SPACED_SUFFIXES = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


class PretrainedTokenizer(SubwordTokenizer):
    """``coder`` is a ``tokenizers.Tokenizer``, and the rest is what the model expects of it.

    A model may have more ids than there are tokens, for a round size. Those stand for no text.
    """

    def __init__(
        self,
        coder: Any,
        vocab_size: int,
        pad_token_id: int,
        padding_side: Literal["left", "right"],
        unk_token_id: int | None = None,
        clean_up_tokenization_spaces: bool = False,
    ) -> None:
        self._coder, self._vocab_size = coder, vocab_size
        self.pad_token_id = pad_token_id
        self.padding_side = padding_side
        self.unk_token_id = unk_token_id
        self.clean_up_tokenization_spaces = clean_up_tokenization_spaces
        # Marks frame a text and are no part of it. GPT-2 pads with a token that texts can hold.
        with library_errors():
            self._marks = set(coder.encode("").ids)
        if padding_side == "right":
            self._marks.add(pad_token_id)

    @property
    def vocab_size(self) -> int:
        return self._vocab_size

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        """The id of each token, with the marks that the model expects, such as T5's end."""
        if not isinstance(text, str):
            raise TypeError(f"encode: got a {type(text).__name__}; give a text, or use batch")
        if broken := super().unknown(text):
            raise ValueError(f"encode: {name_characters(broken)} is not a whole character")
        if (ids := self._try(text, add_special_tokens)) is None:
            raise ValueError(f"the model has no token for {name_characters(self.unknown(text))}")
        if max(ids, default=0) >= self.vocab_size:
            raise ValueError(
                f"encode: the tokenizer has {self._coder.id_to_token(max(ids))!r} as id "
                f"{max(ids):,}, but the model has only {self.vocab_size:,} tokens"
            )
        if self.unk_token_id in ids and (unknown := self.unknown(text)):
            warnings.warn(
                f"the model has no token for {name_characters(unknown)}, and reads "
                f"{self._coder.id_to_token(self.unk_token_id)} there",
                stacklevel=2,
            )
        return ids

    def _try(self, text: str, marked: bool = False) -> list[int] | None:
        """None if the text has a character for which there is not even an "unknown" token."""
        coder = self._coder
        with suppress(ValueError), library_errors():
            return list(coder.encode(text, add_special_tokens=marked).ids)
        return None

    def _encode_part(self, text: str) -> list[int]:
        return self.encode(text, add_special_tokens=False)

    def batch(self, texts: Sequence[str], backend: str | None = None) -> tuple[Tensor, Tensor]:
        """The ids (batch, time), padded as ``generate`` needs, and their ``attention_mask``."""
        if isinstance(texts, str) or len(texts) == 0:
            raise ValueError("batch: give a list of one or more texts")
        rows = [self.encode(text) for text in texts]
        longest = max(map(len, rows))

        def padded(row: list[int], filler: int) -> list[int]:
            padding = [filler] * (longest - len(row))
            return padding + row if self.padding_side == "left" else row + padding

        ids = [padded(row, self.pad_token_id) for row in rows]
        mask = [padded([1] * len(row), 0) for row in rows]
        return tensor(ids, backend=backend).long(), tensor(mask, backend=backend).long()

    def decode(self, ids: Iterable[int], skip_special_tokens: bool | None = None) -> str:
        """The text without its marks. True leaves out every special token, and False none."""
        kept = self._of_text(ids) if skip_special_tokens is None else self._checked(ids)
        text = self._decode_verbatim(kept, bool(skip_special_tokens))
        return _clean_up_spaces(text) if self.clean_up_tokenization_spaces else text

    def _decode_verbatim(self, ids: Iterable[int], skip_special_tokens: bool = False) -> str:
        coder, numbers = self._coder, list(ids)
        with library_errors():
            return str(coder.decode(numbers, skip_special_tokens=skip_special_tokens))

    def decode_stream(self, ids: Iterable[int]) -> Iterator[str]:
        pieces = super().decode_stream(self._of_text(ids))
        return _clean_up_stream(pieces) if self.clean_up_tokenization_spaces else pieces

    def _of_text(self, ids: Iterable[int]) -> Iterator[int]:
        for index in self._checked(ids):
            if index not in self._marks and self._coder.id_to_token(index) is not None:
                yield index

    def token(self, index: int) -> str:
        (index,) = self._checked([index])
        piece: str | None = self._coder.id_to_token(index)
        if piece is None:
            return f"⟨unused {index}⟩"
        if isinstance(self._coder.decoder, tokenizers_library().decoders.ByteLevel):
            return super().token(index) or piece
        return piece.replace("▁", " ")  # SentencePiece's space

    def unknown(self, text: str) -> set[str]:
        broken = super().unknown(text)
        tried = {character: self._try(character) for character in set(text) - broken}
        return broken | {c for c, ids in tried.items() if ids is None or self.unk_token_id in ids}

    def to_record(self) -> dict[str, Any]:
        return {
            "kind": "pretrained",
            "tokenizer": json.loads(self._coder.to_str()),
            "vocab_size": self.vocab_size,
            "pad_token_id": self.pad_token_id,
            "padding_side": self.padding_side,
            "unk_token_id": self.unk_token_id,
            "clean_up_tokenization_spaces": self.clean_up_tokenization_spaces,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """The reverse of ``to_record``."""
        return cls(
            coder_from_description(entry(record, "tokenizer", dict)),
            entry(record, "vocab_size", int),
            entry(record, "pad_token_id", int),
            "right" if record["padding_side"] == "right" else "left",
            None if record["unk_token_id"] is None else entry(record, "unk_token_id", int),
            record.get("clean_up_tokenization_spaces") is True,
        )


def _clean_up_spaces(text: str) -> str:
    for suffix in _SPACED_SUFFIXES:
        text = text.replace(suffix, suffix.strip())
    return text


def _clean_up_stream(pieces: Iterable[str]) -> Iterator[str]:
    """``_clean_up_spaces`` of a stream. Text is buffered while a match could still span its end."""
    lookbehind = max(map(len, _SPACED_SUFFIXES)) - 1
    buffer = ""
    for piece in pieces:
        buffer += piece
        if " " not in buffer[-lookbehind:]:
            yield _clean_up_spaces(buffer)
            buffer = ""
    yield _clean_up_spaces(buffer)
