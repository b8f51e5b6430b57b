"""A Transformer layer by layer: where each looks, what it would guess, and what it adds.

Each layer adds to one vector x for each position, and the head reads the sum. So the head can read
x after any layer, which gives that layer's guesses. And with the last norm's divisor held fixed, a
logit is linear in x, so it splits exactly into a share for each layer.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

from pyneuro.autograd import Tensor, no_grad
from pyneuro.models import GPT, T5
from pyneuro.nn import LayerNorm, Module, RMSNorm
from pyneuro.teach.explanation import Step, Trace
from pyneuro.teach.stepper.bars import Ranking
from pyneuro.teach.stepper.labels import Tokenizer, visible
from pyneuro.teach.stepper.packing import Arrays, Json

_GUESSES = 4
_TERMS = 8


@dataclass(frozen=True)
class Row:
    """A layer. One of an encoder's has no guesses."""

    name: str
    path: str | None = None
    guesses: Ranking | None = None
    chosen: int | None = None  # its place among the guesses
    share: float | None = None


@dataclass(frozen=True)
class Overview:
    """The rows, and how the chosen token's logit came about."""

    token: str
    rows: list[Row]
    numbers: Sequence[float]  # the token's probability and logit; log Σ exp(logits); the lead
    terms: Ranking
    head: Step | None  # whose lines work the logit out; they follow only the last token
    opens: bool = False
    """Whether the page begins with it."""

    def to_json(self, steps: list[Step], arrays: Arrays) -> Json:
        attention = [(n, step) for n, step in enumerate(steps) if step.kernel == "attention"]
        rows = [
            {
                "name": row.name,
                "attention": [n for n, step in attention if step.layer.startswith(f"{row.path}.")],
                "guesses": row.guesses and row.guesses.to_json(arrays),
                "chosen": row.chosen,
                "share": None if row.share is None else arrays.add([row.share]),
            }
            for row in self.rows
        ]
        return {
            "token": self.token,
            "rows": rows,
            "numbers": arrays.add(self.numbers),
            "terms": self.terms.to_json(arrays),
            "head": next((n for n, step in enumerate(steps) if step is self.head), None),
            "opens": self.opens,
        }


class Lens:
    """Watches the vector at one ``position`` as it passes through a model's last stack."""

    def __init__(self, model: GPT | T5, position: int) -> None:
        self.model, self.position = model, position
        self.states: list[Tensor] = []  # (1, T, C): before the first block, and after each
        self.norm: Module
        if isinstance(model, GPT):
            self.stack, self.norm, self.scale = "blocks", model.final_norm, 1.0
        else:
            self.stack, self.norm, self.scale = "decoder", model.decoder_norm, model.output_scale

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Around the forward pass. It does no arithmetic, so a trace shows nothing of it."""
        blocks = list(getattr(self.model, self.stack))
        hooks = [
            layer.register_forward_pre_hook(lambda _, inputs: self.states.append(inputs[0]))
            for layer in (*blocks, self.norm)
        ]
        try:
            yield
        finally:
            for hook in hooks:
                hook.remove()

    @no_grad()
    def overview(self, trace: Trace, logits: Tensor, tokenizer: Tokenizer) -> Overview:
        """``logits`` (1, T, V) are those of the pass that was watched and traced."""
        scores = logits.detach()[0, self.position]
        chosen = int(scores.argmax().item())
        states = [state[0, self.position] for state in self.states]
        *shares, constant = self._shares(states, chosen)

        encoder = range(len(self.model.encoder) if isinstance(self.model, T5) else 0)
        rows = [Row(f"encoder {n}", f"encoder.{n}") for n in encoder]
        names = [f"{self.stack.removesuffix('s')} {n}" for n in range(len(states) - 1)]
        paths = [f"{self.stack}.{n}" for n in range(len(states) - 1)]
        for name, path, x, share in zip(
            ["embedding", *names], [None, *paths], states, shares, strict=True
        ):
            guessed = self.model.head(self.norm(x) * self.scale).softmax(-1)
            probabilities, best = guessed.topk(min(_GUESSES, len(guessed)))
            ids = best.tolist()
            labels = [visible(tokenizer.token(index)) for index in ids]
            place = ids.index(chosen) if chosen in ids else None
            rows.append(Row(name, path, Ranking("", labels, probabilities.tolist()), place, share))
        if constant:
            rows.append(Row("norm's bias", share=constant))

        why = trace.why(logits, (0, self.position, chosen))
        terms = why.terms[:_TERMS]
        ranking = Ranking(
            "z is a sum of feature × weight",
            [term.arithmetic for term in terms],
            [term.value for term in terms],
            f"the largest {len(terms)} of its {len(why.terms):,} terms",
        )
        probability, lead = scores.softmax(0)[chosen].item(), why.value - scores.mean().item()
        numbers = probability, why.value, scores.logsumexp(0).item(), lead
        head = why.step if self.position == logits.shape[1] - 1 else None
        return Overview(visible(tokenizer.token(chosen)), rows, numbers, ranking, head)

    def _shares(self, states: list[Tensor], chosen: int) -> list[float]:
        """What each layer, and then the norm's bias, adds to the logit's lead over the mean."""
        (norm,) = (part for part in self.norm.modules() if isinstance(part, LayerNorm | RMSNorm))
        weight = self.model.head.weight
        assert norm.weight is not None
        direction = (weight[chosen] - weight.mean(0)) * self.scale  # (C,)
        bias = norm.bias if isinstance(norm, LayerNorm) else None
        if isinstance(norm, LayerNorm):
            states = [x - x.mean() for x in states]
        divisor = (states[-1].square().mean() + (norm.eps or 0.0)).sqrt()
        leads = [0.0, *((x / divisor * norm.weight * direction).sum().item() for x in states)]
        constant = 0.0 if bias is None else (bias * direction).sum().item()
        return [*(after - before for before, after in pairwise(leads)), constant]
