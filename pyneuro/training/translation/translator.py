"""A trained encoder-decoder with its two tokenizers: sentences in, sentences out."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pyneuro import limits
from pyneuro.autograd.factories import tensor
from pyneuro.backends import Array
from pyneuro.data import SentenceTokenizer, standardize
from pyneuro.data.pairs import tidy
from pyneuro.data.records import entry
from pyneuro.data.sentences import Sentences
from pyneuro.data.tokenizers import tokenizer_from_record
from pyneuro.data.tokenizers.base import name_characters
from pyneuro.models import Seq2Seq, TransformerTranslator
from pyneuro.models.decoding import generate
from pyneuro.training.memory import check_decoding
from pyneuro.training.opening import open_run
from pyneuro.training.translation.settings import Architecture
from pyneuro.utils.data import LengthBatchSampler

BEAMS = 4
_ROWS = 256  # hypotheses decoded together
_TOKENS = 8192  # and their source tokens
_PAGE = 2048  # lines sorted by length together, before their translations are given out


@dataclass(frozen=True)
class Translator:
    """``stretch`` is how many target tokens the training pairs had for each source token."""

    model: Seq2Seq | TransformerTranslator
    source: SentenceTokenizer
    target: SentenceTokenizer
    stretch: float

    def translate(self, sentences: Sequence[str], beams: int = BEAMS) -> list[str]:
        """One translation for each sentence; an empty one stays empty. One beam is greedy."""
        return list(self.translate_stream(sentences, beams))

    def translate_stream(self, sentences: Sequence[str], beams: int = BEAMS) -> Iterator[str]:
        """As ``translate``, but yielding as it goes. Every sentence is checked first."""
        if isinstance(sentences, str):
            raise TypeError("translate: got one string; give a list of sentences")
        if beams < 1:
            raise ValueError(f"translate: got {beams} beams; give 1 or more")
        limits.BEAMS.check(beams, "the search", "give fewer --beams")
        sentences = [tidy(standardize(sentence)) for sentence in sentences]
        encoded = Sentences(map(self.source.encode, sentences))
        self._check(sentences, encoded)
        for first in range(0, len(sentences), _PAGE):
            page = range(first, min(first + _PAGE, len(sentences)))
            rows = np.array([row for row in page if sentences[row]], np.int64)
            done = dict(self._translate_rows(encoded, rows, beams))
            yield from (done.get(row, "") for row in page)

    def to_record(self) -> dict[str, Any]:
        """What a run folder needs, beyond the settings and weights, to make this again."""
        return {
            "source_tokenizer": self.source.pieces.to_record(),
            "target_tokenizer": self.target.pieces.to_record(),
            "stretch": self.stretch,
        }

    def _translate_rows(
        self, encoded: Sentences, rows: Array, beams: int
    ) -> Iterator[tuple[int, str]]:
        backend = next(self.model.parameters()).backend
        lengths = encoded.lengths[rows]
        room = max(limits.SENTENCE.most, _TOKENS // beams)
        together = max(1, _ROWS // beams)
        sampler = LengthBatchSampler(lengths, together, max_tokens=room, shuffle=False)
        for batch in sampler.epoch(0):
            source = tensor(encoded.padded(rows[batch]), backend=backend)
            most = int(2 * min(self.stretch * int(lengths[batch].max()), limits.SENTENCE.most)) + 10
            check_decoding(self.model, len(batch), beams, source.shape[1], most)
            ids = generate(self.model, source, max_new_tokens=most, num_beams=beams)
            yield from zip(rows[batch].tolist(), map(self.target.decode, ids.tolist()), strict=True)

    def _check(self, sentences: Sequence[str], encoded: Sentences) -> None:
        for row in np.flatnonzero(encoded.lengths > limits.SENTENCE.most)[:1]:
            line, remedy = f"line {row + 1:,}", "put one sentence on each line"
            limits.SENTENCE.check(encoded.lengths[row], line, remedy)
        if unknown := self.source.unknown("".join(sentences)):
            rows = [row for row, line in enumerate(sentences) if not unknown.isdisjoint(line)]
            warnings.warn(
                f"the training sentences never had {name_characters(unknown)}, so the model skips "
                f"them in {len(rows):,} of {len(sentences):,} lines, from line {rows[0] + 1:,}",
                stacklevel=4,
            )


def tokenizers_from_record(record: Mapping[str, Any]) -> list[SentenceTokenizer]:
    """The source's and the target's tokenizers, as ``Translator.to_record`` wrote them."""
    sides = record["source_tokenizer"], record["target_tokenizer"]
    return [SentenceTokenizer(tokenizer_from_record(side)) for side in sides]


def load_translator(path: str | Path) -> Translator:
    """A run folder's translator, on the current backend."""
    with open_run(path, "pairs") as stored:
        source, target = tokenizers_from_record(stored.record)
        if (stretch := entry(stored.record, "stretch", float)) <= 0:
            raise ValueError(f"stretch cannot be {stretch}")
        model = stored.model(
            entry(stored.record, "architecture", Architecture),
            lambda sizes: sizes.build(source.vocab_size, target.vocab_size),
        )
        return Translator(model, source, target, stretch)
