"""Decoding along a single path: choose a token, append it, and predict again."""

from collections.abc import Callable, Iterator

from pyneuro.autograd import Tensor
from pyneuro.models.decoding.reader import Reader


def single_path(
    reader: Reader, choose: Callable[[Tensor], Tensor], count: int, ends: set[int], pad: int
) -> Iterator[Tensor]:
    """Yield up to ``count`` columns of ids, (B, 1). A row that has ended gets ``pad``."""
    if count == 0:
        return
    batch = len(reader.opening)
    writing = list(range(batch))  # the rows that have not ended; only they go through the model
    logits = reader.begin()
    for length in range(1, count + 1):
        tokens = choose(logits)  # (writing, 1)
        column = tokens
        if len(writing) < batch:
            column = tokens.new_full((batch, 1), pad)
            column[writing] = tokens
        yield column

        going_on = list(range(len(writing)))
        if ends:
            going_on = _closing_gaps([token in ends for (token,) in tokens.tolist()])
        if not going_on or length == count:
            return
        if len(going_on) < len(writing):
            writing, tokens = [writing[row] for row in going_on], tokens[going_on]
        logits = reader.advance(going_on, tokens)


def _closing_gaps(has_ended: list[bool]) -> list[int]:
    """The rows that go on. The last ones fill the gaps, so that most stay where they are cached."""
    count = has_ended.count(False)
    spare = [row for row in range(count, len(has_ended)) if not has_ended[row]]
    return [spare.pop() if has_ended[row] else row for row in range(count)]
