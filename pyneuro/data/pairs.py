"""Sentence pairs: matching the lines of two files, and holding some out."""

import hashlib
from typing import NamedTuple

from pyneuro import limits

type Pair = tuple[str, str]

FEWEST_SOURCES = 10
MOST_HELD_OUT = 500

_BYTES_A_LINE, _BYTES_A_CHARACTER = 300, 6  # as strings and as ids, with their batches


class Corpus(NamedTuple):
    """Sentences with their translations, and what the user should know about the reading."""

    pairs: list[Pair]
    notes: list[str]


def split_lines(text: str) -> list[str]:
    """The lines as an editor numbers them. (``str.splitlines`` would also cut at U+2028.)"""
    return text.removesuffix("\n").split("\n")


def tidy(sentence: str) -> str:
    """A sentence with each run of white space as one space, and none at its ends."""
    return " ".join(sentence.split())


def pair_up(
    source: str, target: str, source_name: str = "the source", target_name: str = "the target"
) -> Corpus:
    """Match line n of one text with line n of the other."""
    lines, characters = source.count("\n") + target.count("\n"), len(source) + len(target)
    memory = _BYTES_A_LINE * lines + _BYTES_A_CHARACTER * characters
    limits.require_memory(f"learning from {lines // 2:,} pairs", "use fewer of them", host=memory)
    sources, targets = ([tidy(line) for line in split_lines(text)] for text in (source, target))
    rows = list(zip(sources, targets, strict=False))
    if any(sources[len(rows) :] + targets[len(rows) :]):  # blank lines at the end do no harm
        raise ValueError(
            f"{source_name} has {len(sources):,} lines but {target_name} has {len(targets):,}; "
            "each line of one must be the translation of the same line of the other"
        )
    lonely = [number for number, (left, right) in enumerate(rows, 1) if bool(left) != bool(right)]
    notes = []
    if lonely:
        notes.append(
            f"{len(lonely):,} of the lines are empty on one side only, and were left out. "
            f"Check that the sentences still match after line {lonely[0]:,}."
        )
    return Corpus([row for row in rows if all(row)], notes)


def hold_out(pairs: list[Pair], seed: int) -> tuple[list[Pair], list[Pair]]:
    """The pairs to train on and those to score on: a tenth of the sources, at most 500.

    All the translations of one sentence go the same way, or the score would reward memory.
    """
    sources = dict.fromkeys(source for source, _ in pairs)
    if len(sources) < FEWEST_SOURCES:
        raise ValueError(
            f"there are {len(sources)} different sentences with a translation; "
            f"training needs at least {FEWEST_SOURCES}, and translating well needs thousands"
        )

    def lot(source: str) -> bytes:
        return hashlib.sha256(f"{seed} {source}".encode(errors="surrogatepass")).digest()

    chosen = set(sorted(sources, key=lot)[: min(len(sources) // 10, MOST_HELD_OUT)])
    training = [pair for pair in pairs if pair[0] not in chosen]
    # One translation of each is enough, and a much-repeated line should not swamp the score.
    held_out = {source: target for source, target in reversed(pairs) if source in chosen}
    return training, list(reversed(held_out.items()))
