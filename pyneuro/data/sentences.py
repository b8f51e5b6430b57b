"""Many sentences of ids in one flat array, and batches of them."""

from collections.abc import Iterable, Sequence

import numpy as np

from pyneuro.backends import Array
from pyneuro.data.tokenizers import PAD


class Sentences:
    """Sentence i is ``ids[starts[i] : starts[i] + lengths[i]]``."""

    def __init__(self, sentences: Iterable[Sequence[int]]) -> None:
        lengths = []

        def tokens() -> Iterable[int]:
            for sentence in sentences:
                lengths.append(len(sentence))
                yield from sentence

        self.ids = np.fromiter(tokens(), np.int32)
        self.lengths = np.array(lengths, np.int64)
        self.starts = np.cumsum(self.lengths) - self.lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def padded(self, rows: Array) -> Array:
        """These sentences as a matrix, filled out on the right with ``PAD``."""
        lengths = self.lengths[rows, None]
        columns = np.arange(round_up(int(lengths.max())))
        inside = columns < lengths
        places = np.where(inside, self.starts[rows, None] + columns, 0)
        return np.where(inside, self.ids[places], PAD).astype(np.int64)


def round_up(length: int) -> int:
    """The next of 1, 2, … 16, 18, … 32, 36, … 64, 72, …: under an eighth more, in few shapes."""
    step: int = 2 ** max(0, (length - 1).bit_length() - 4)
    return -(-length // step) * step
