"""Ways to choose one token from a row of logits. Each takes (B, V) and gives ids (B, 1)."""

from pyneuro.autograd import Tensor
from pyneuro.autograd.random import Generator, multinomial
from pyneuro.nn import functional as F

_COLDEST = 1e-20  # dividing by less could overflow float32, and the draw is certain long before


def greedy(logits: Tensor) -> Tensor:
    """The likeliest token."""
    return logits.argmax(dim=-1, keepdim=True)


def sample(
    logits: Tensor,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draw from softmax(logits / temperature), among the ``top_k`` likeliest and their nucleus."""
    if temperature < _COLDEST:
        return greedy(logits)
    vocabulary = logits.shape[-1]
    count = min(top_k or vocabulary, vocabulary)
    if count == vocabulary and top_p == 1:
        return multinomial(F.softmax(logits / temperature, dim=-1), 1, generator=generator)
    best_logits, best_ids = logits.topk(count, dim=-1)  # (B, count) each, likeliest first
    probs = F.softmax(best_logits / temperature, dim=-1)
    if top_p < 1:
        probs = nucleus(probs, top_p)
    return best_ids.gather(-1, multinomial(probs, 1, generator=generator))


def nucleus(probs: Tensor, top_p: float) -> Tensor:
    """Of probabilities in falling order, keep the fewest that reach ``top_p``; zero the rest."""
    ahead = probs.cumsum(dim=-1) - probs  # the total of the likelier tokens; 0 for the first
    return probs.masked_fill((ahead >= top_p) & (ahead > 0), 0.0)
