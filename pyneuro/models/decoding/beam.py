"""Beam search: follow the few likeliest texts at once, in case the best does not start best.

A text's score is the sum of its tokens' log-probabilities. Every step does three things:

1. Extend each beam by each token, and rank these candidates by score.
2. Set aside as answers those among the best ``width`` that end here.
3. Keep the best ``width`` of those that do not end, as the next beams.

Each token lowers the score, so answers are compared by score / length ^ ``length_penalty``.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pyneuro.autograd.factories import tensor
from pyneuro.models.decoding.reader import Reader
from pyneuro.nn import functional as F

type Extensions = list[tuple[int, float]]
"""The likeliest next tokens of one beam, each with its log-probability."""


class Candidate(NamedTuple):
    """A node of the search tree. One that is neither kept nor finished was pruned."""

    parent: int | None  # its place in the step before; None if it follows the prompt
    token: int
    score: float  # of the whole path, without the length penalty
    kept: bool
    finished: bool


type Tree = list[list[Candidate]]
"""Each step's candidates, best first."""


class Beam(NamedTuple):
    """A text in progress."""

    place: int | None  # in the tree's last step
    score: float


class Answer(NamedTuple):
    """A finished text: the candidate ``tree[length - 1][place]``."""

    score: float  # with the length penalty
    length: int
    place: int


@dataclass(frozen=True)
class Rules:
    """How wide a search is, and when it stops."""

    width: int
    max_length: int
    ends: set[int]
    length_penalty: float
    early_stopping: bool | Literal["never"]

    def penalized(self, score: float, length: int) -> float:
        return score / math.pow(length, self.length_penalty)


class Search:
    """The search that follows one prompt. It is over when no beams are left."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.beams = [Beam(None, 0.0)]
        self.answers: list[Answer] = []  # best first
        self.tree: Tree = []

    def step(self, extensions: list[Extensions]) -> list[tuple[int, int]]:
        """Take one step. For each new beam: which old one it extends, and by which token."""
        rules, length = self.rules, len(self.tree) + 1
        ranked = [
            (beam.score + log_prob, number, token)
            for number, beam in enumerate(self.beams)
            for token, log_prob in extensions[number]
            if log_prob != -math.inf
        ]
        ranked.sort(key=lambda candidate: -candidate[0])
        del ranked[rules.width * max(2, 1 + len(rules.ends)) :]  # enough, even if many of them end

        candidates: list[Candidate] = []
        beams: list[Beam] = []
        moves: list[tuple[int, int]] = []
        for place, (score, number, token) in enumerate(ranked):
            ends_here = token in rules.ends or length == rules.max_length
            finished = ends_here and place < rules.width
            kept = not ends_here and len(beams) < rules.width
            candidates.append(Candidate(self.beams[number].place, token, score, kept, finished))
            if finished:
                self.answers.append(Answer(rules.penalized(score, length), length, place))
            if kept:
                beams.append(Beam(place, score))
                moves.append((number, token))

        self.tree.append(candidates)
        self.answers.sort(key=lambda answer: -answer.score)
        del self.answers[rules.width :]
        self.beams = beams
        if not self._may_improve():
            self.beams, moves = [], []
        return moves

    def _may_improve(self) -> bool:
        """Whether the best beam could still displace the worst answer."""
        rules = self.rules
        if not self.beams or len(self.answers) < rules.width:
            return bool(self.beams)
        if rules.early_stopping and rules.early_stopping != "never":
            return False
        # The beam's score can only fall, but a greater length can make up for that. The usual
        # guess takes its present length; "never" takes the most favourable one.
        hopes_to_grow = rules.early_stopping == "never" and rules.length_penalty > 0
        length = rules.max_length if hopes_to_grow else len(self.tree)
        return rules.penalized(self.beams[0].score, length) > self.answers[-1].score

    def tokens(self, answer: Answer) -> list[int]:
        """An answer's tokens, found by walking back up the tree."""
        tokens, place = [], answer.place
        for step in reversed(self.tree[: answer.length]):
            tokens.append(step[place].token)
            place = step[place].parent or 0
        return tokens[::-1]


def beam_search(reader: Reader, rules: Rules) -> list[Search]:
    """Run a search for each prompt. The beams of them all are the rows of one batch."""
    searches = [Search(rules) for _ in range(len(reader.opening))]
    running = searches
    logits = reader.begin()
    while True:
        # A beam can give no more than ``width`` beams, so its other tokens need no look.
        count = min(rules.width + len(rules.ends), logits.shape[-1])
        log_probs, tokens = F.log_softmax(logits, dim=-1).topk(count)  # (rows, count) each
        if log_probs.isnan().any():
            raise ValueError("generate: the model's logits hold NaN; check its weights")
        pairs = zip(tokens.tolist(), log_probs.tolist(), strict=True)
        extensions = [list(zip(*pair, strict=True)) for pair in pairs]

        rows, chosen, first = [], [], 0
        for search in running:
            stop = first + len(search.beams)
            for number, token in search.step(extensions[first:stop]):
                rows.append(first + number)
                chosen.append([token])
            first = stop
        running = [search for search in running if search.beams]
        if not running:
            return searches
        logits = reader.advance(rows, tensor(chosen, backend=logits.backend))
