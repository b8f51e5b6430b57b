"""Which axes of a kernel's arguments are the same axis, written as for ``einsum``.

``"x:mk weight:nk -> out:mn"`` says that out[m, n] is made from row m of x and row n of weight.
A capital says that the axis is the same, but that each entry is made from all of it. This tells
which inputs to show beside an output, which entries to frame, and where token labels go.
"""

from typing import NamedTuple

from pyneuro.teach.explanation import Step

_SIGNATURES = {
    "linear": "x:mk weight:nk bias:n residual:mn -> out:mn activated:mn",
    "linear_backward": "grad:mn weight:nk saved:mk -> grad_x:mk; grad:mn x:mk -> grad_weight:nk; "
    "grad:mn -> grad_bias:n",
    "matmul": "a:*mk b:*kn -> out:*mn",
    "softmax": "scores:rN -> out:rn",
    "softmax_backward": "probs:rN grad:rN -> out:rn",
    "log_softmax": "scores:rN -> out:rn",
    "log_softmax_backward": "log_probs:rN grad:rN -> out:rn",
    "cross_entropy": "logits:rn targets:r -> losses:r",
    "cross_entropy_backward": "logits:rN targets:r grad:r -> out:rn",
    "layer_norm": "x:rN weight:n bias:n -> out:rn",
    "layer_norm_backward": "grad:rN x:rN weight:N -> grad_x:rn; grad:rn x:rN -> grad_weight:n; "
    "grad:rn -> grad_bias:n",
    "rms_norm": "x:rN weight:n -> out:rn",
    "rms_norm_backward": "grad:rN x:rN weight:N -> grad_x:rn; grad:rn x:rN -> grad_weight:n",
    "embedding": "ids:n table:vc -> out:nc",
    "embedding_backward": "ids:n grad:nc -> out:vc",
    "reduce": "x:onc -> out:oc",
    "arg_reduce": "x:onc -> out:oc",
    "cumsum": "x:rN -> out:rn",
    "top_k": "x:rn -> out:rk",
    "attention": "q:bhtd k:bhsd v:bhse -> out:bhte",
    "attention_backward": "grad:bhte q:bhTD k:bhsd -> grad_q:bhtd; grad:bhte k:bhSD q:bhtd -> "
    "grad_k:bhsd; grad:bhte v:bhSE -> grad_v:bhse",
    "rnn_scan": "inputs:tbg -> states:+bh",
    "lstm_scan": "gates:tbg -> gates:tbg states:+bh cells:+bh",
    "gru_scan": "gates:tbg -> gates:tbg states:+bh recalled:tbh",
    "rnn_scan_backward": "grad:tbh -> grad_inputs:tbg",
    "lstm_scan_backward": "grad:tbh gates:tbg -> grad_inputs:tbg",
    "gru_scan_backward": "grad:tbh gates:tbg -> grad_inputs:tbg grad_hidden:tbg",
}
_ELEMENTWISE = {
    *("copy", "unary", "binary", "where", "clamp"),
    *("activation", "activation_backward", "dropout"),
}

HISTORY = "+"
"""Time t, with one more entry in front for the state before the first step."""

_LEADING = "".join(chr(ord("α") + n) for n in range(12))  # letters for the axes that * stands for


class Signature(NamedTuple):
    """The letters of one output's axes, and those of the inputs that it is made from."""

    output: str
    inputs: dict[str, str]


def signature(step: Step, output: str) -> Signature | None:
    """How an output's axes follow from the inputs', or None if they do not."""
    rank = step.outputs[output].array.ndim
    if step.kernel in _ELEMENTWISE:
        inputs = {name: _letters("*", value.array.ndim) for name, value in step.inputs.items()}
        return Signature(_letters("*", rank), inputs)
    for clause in filter(None, _SIGNATURES.get(step.kernel, "").split(";")):
        reads, writes = (dict(w.split(":") for w in side.split()) for side in clause.split("->"))
        if output in writes:
            inputs = {
                name: _letters(letters, step.inputs[name].array.ndim)
                for name, letters in reads.items()
                if name in step.inputs
            }
            return Signature(_letters(writes[output], rank), inputs)
    return None


def _letters(pattern: str, rank: int) -> str:
    """Spell out a leading ``*``. Its letters line up from the right, as broadcasting does."""
    if not pattern.startswith("*"):
        return pattern
    return _LEADING[len(_LEADING) - (rank - len(pattern) + 1) :] + pattern[1:]
