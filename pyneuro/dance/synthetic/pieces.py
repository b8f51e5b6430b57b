"""What a synthetic tune and its dance have in common: the styles, and when the beats fall."""

from dataclasses import dataclass

import numpy as np

from pyneuro.backends import Array

STYLES = ("disco", "march", "sway")
TEMPOS = (80, 130)  # the slowest and the fastest, in beats a minute
PHRASE = 8  # beats


@dataclass(frozen=True)
class Piece:
    """Each phrase has the next of ``styles``, round and round.

    ``seed`` decides the rest: the key, the tune, the first beat's time and the moves.
    """

    styles: tuple[str, ...]
    tempo: float
    seconds: float
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.styles or not set(self.styles) <= set(STYLES):
            raise ValueError(f"the styles are {self.styles!r}; give a tuple of some of {STYLES}")

    def style(self, beat: int) -> str:
        """The style in which a beat is played and danced."""
        return self.styles[beat // PHRASE % len(self.styles)]

    def beats(self) -> Array:
        """The beats' times in seconds, from one before the start to one after the end."""
        period = 60 / self.tempo
        first = -period * np.random.default_rng(self.seed).uniform(0.1, 0.9)
        return np.arange(first, self.seconds + period, period)


def make_pieces(count: int, seconds: float, seed: int) -> list[Piece]:
    """Pieces that change style now and then, each at a tempo of its own."""
    random = np.random.default_rng(seed)
    return [
        Piece(
            styles=tuple(random.choice(STYLES, 4).tolist()),
            tempo=random.uniform(*TEMPOS),
            seconds=seconds,
            seed=int(random.integers(2**32)),
        )
        for _ in range(count)
    ]
