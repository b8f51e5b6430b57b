"""Byte-pair encoding, by the ``tokenizers`` library.

It starts with the 256 bytes as tokens, and again and again joins the two tokens that most often
stand side by side. So it needs no spaces, and there is no text that it cannot encode.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from pyneuro import limits
from pyneuro.data.tokenizers.base import Tokenizer, check_tokens, sample_parts, tokenizers_library

BYTES = 256

_MEMORY_A_BYTE = 120  # of the distinct words, while their pairs are counted


class SubwordTokenizer(Tokenizer):
    """Learns up to ``vocab_size`` tokens from a text."""

    def __init__(self, text: str, vocab_size: int = 4000) -> None:
        if vocab_size < BYTES:
            raise ValueError(
                f"a subword vocabulary starts with the {BYTES} bytes; "
                f"give a size of at least that, not {vocab_size}"
            )
        library, sample = tokenizers_library(), sample_parts(text)
        words = {word for part in sample for word in part.split()}
        memory = _MEMORY_A_BYTE * sum(len(word.encode(errors="replace")) for word in words)
        limits.require_memory("learning subwords", "use a shorter text", host=memory)
        self._coder = _byte_coder({}, [])
        trainer = library.trainers.BpeTrainer(
            vocab_size=vocab_size,
            min_frequency=2,
            max_token_length=limits.TOKEN_LENGTH.most,
            initial_alphabet=library.pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        lines = (line for part in sample for line in part.splitlines(keepends=True))
        # The trainer's time is quadratic in a word's length, so it gets long words in chunks.
        split_words, steps = self._coder.pre_tokenizer, library.pre_tokenizers
        split_chunks = steps.FixedLength(limits.TOKEN_LENGTH.most)
        self._coder.pre_tokenizer = steps.Sequence([split_words, split_chunks])
        self._coder.train_from_iterator(lines, trainer)
        self._coder.pre_tokenizer = split_words

    @classmethod
    def from_merges(cls, tokens: Sequence[str], merges: Sequence[Sequence[str]]) -> Self:
        """A tokenizer with these tokens, which joins these pairs of them, the earliest first."""
        check_tokens(tokens)
        numbers = {token: index for index, token in enumerate(tokens)}
        letters = set(tokenizers_library().pre_tokenizers.ByteLevel.alphabet())
        if not (set("".join(tokens)) == letters <= numbers.keys() and len(numbers) == len(tokens)):
            raise ValueError("the subwords are not the 256 bytes and distinct runs of them")
        for pair in merges:
            if len(pair) != 2 or not {*pair, "".join(pair)} <= numbers.keys():
                raise ValueError(f"{pair} are not two subwords that join into a third")
        tokenizer = cls.__new__(cls)
        tokenizer._coder = _byte_coder(numbers, list(map(tuple, merges)))
        return tokenizer

    @property
    def vocab_size(self) -> int:
        return int(self._coder.get_vocab_size())

    def encode(self, text: str) -> list[int]:
        self._check_known(text)
        return list(self._coder.encode(text).ids)

    def decode(self, ids: Iterable[int]) -> str:
        return self._decode_verbatim(ids)

    def _decode_verbatim(self, ids: Iterable[int]) -> str:
        return str(self._coder.decode(list(self._checked(ids))))

    def decode_stream(self, ids: Iterable[int]) -> Iterator[str]:
        """A token may end inside a character, such as the three bytes of 猫; that part waits."""
        before: list[int] = []  # decoded again, since a text's first token may lose its space
        waiting: list[int] = []
        shown = 0  # characters of these tokens
        for index in ids:
            waiting.append(index)
            text = self._decode_verbatim(before + waiting)
            whole = text.removesuffix("\ufffd")
            yield whole[shown:]
            shown = len(whole)
            if whole == text:
                before, waiting, shown = waiting, [], len(self._decode_verbatim(waiting))
        yield self._decode_verbatim(before + waiting)[shown:]

    def token(self, index: int) -> str:
        """One token as a label. A part of a character is shown as bytes, such as ⟨e7⟩⟨8c⟩."""
        label = self.decode([index])
        if "\ufffd" not in label:
            return label
        spelled = bytes(map(_byte_of, self._coder.id_to_token(index)))
        return "".join(
            f"⟨{ord(c) - 0xDC00:02x}⟩" if "\udc80" <= c <= "\udcff" else c
            for c in spelled.decode(errors="surrogateescape")
        )

    def unknown(self, text: str) -> set[str]:
        """Only halves of surrogate pairs, which have no UTF-8 bytes."""
        return {character for character in set(text) if "\ud800" <= character <= "\udfff"}

    def to_coder(self) -> Any:
        return self._coder

    def to_record(self) -> dict[str, Any]:
        learned = json.loads(self._coder.to_str())["model"]
        tokens = sorted(learned["vocab"], key=learned["vocab"].get)
        return {"kind": "subword", "tokens": tokens, "merges": learned["merges"]}


def _byte_coder(numbers: dict[str, int], merges: list[tuple[str, ...]]) -> Any:
    library = tokenizers_library()
    coder = library.Tokenizer(library.models.BPE(numbers, merges))
    coder.pre_tokenizer = library.pre_tokenizers.ByteLevel(add_prefix_space=False)
    coder.decoder = library.decoders.ByteLevel()
    return coder


def _byte_of(letter: str) -> int:
    """Tokens are spelled with a letter for each byte; invisible bytes take those from 256 on."""
    invisible = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    if ord(letter) >= BYTES + len(invisible):
        return ord("?")  # a pretrained tokenizer's added token may hold any character
    return ord(letter) if ord(letter) < BYTES else invisible[ord(letter) - BYTES]
