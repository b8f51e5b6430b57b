"""How much memory a model needs, worked out before any of it is allocated.

A model in outline has shapes but no values. Taking a step with one shows how many bytes the real
step would hold at once, whatever the model is, and costs a few milliseconds.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from pyneuro import limits
from pyneuro.autograd import Tensor
from pyneuro.backends import find_backend
from pyneuro.models.decoding.reader import context_of
from pyneuro.models.transformer_blocks import Attention
from pyneuro.nn import Linear, Module
from pyneuro.nn.outline import in_outline
from pyneuro.nn.positions import RelativePositionBias

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_KEPT_COPIES = 8  # the weights and AdamW's two averages, a snapshot of each, and two best weights
_SAVED_COPIES = 4  # which a GPU hands to the host to write
_STEP_MARGIN = 2.0  # the first step's freed blocks lie beside the arena of the captured one
_REPORT_BYTES = 150_000_000  # matplotlib and its fonts
_REHEARSED_LAYERS = 16
_CANDIDATE_BYTES = 250  # one step of one beam, as Python objects
_SMALLER = "give a smaller --width, --layers, --context or --batch-size"


class Footprint(NamedTuple):
    """A model's parameters, its bytes, and the bytes of a step's activations and gradients."""

    parameters: float
    weights: float
    step: float

    @property
    def training(self) -> float:
        """The bytes of tensors that training holds at its peak."""
        return _KEPT_COPIES * self.weights + _STEP_MARGIN * self.step

    def shortage(self, held: int = 0) -> str | None:
        """Why there is no room to train, if ``held`` copies of the weights are in memory now."""
        copies_on_host = _SAVED_COPIES if find_backend().on_gpu else -held
        host = _REPORT_BYTES + copies_on_host * self.weights
        return limits.shortage(host=host, tensors=self.training)


def footprint[A: DataclassInstance, M: Module](
    architecture: A, build: Callable[[A], M], loss: Callable[[M], Tensor] | None = None
) -> Footprint:
    """Rehearse building a model and, with the ``loss`` of some empty batch, one step of it."""
    layers = asdict(architecture)["layers"]
    if layers > 2 * _REHEARSED_LAYERS:  # an outline of a million layers would itself be too large
        few, more = (
            footprint(replace(architecture, layers=times * _REHEARSED_LAYERS), build, loss)
            for times in (1, 2)
        )
        further = layers / _REHEARSED_LAYERS - 1
        return Footprint(*(a + (b - a) * further for a, b in zip(few, more, strict=True)))
    with in_outline() as outline:
        model = build(architecture)
        weights = outline.held
        if loss is not None:
            loss(model).backward()
        return Footprint(count_parameters(model), weights, outline.peak - weights)


def check_training[A: DataclassInstance, M: Module](
    architecture: A, build: Callable[[A], M], loss: Callable[[M], Tensor], held: int = 0
) -> None:
    """Refuse to train a model that is past a limit, or too large for this machine.

    ``held`` copies of its weights are in memory already, as a checkpoint or a pretrained model.
    """
    try:
        needs = footprint(architecture, build, loss)
    except OverflowError as error:
        raise limits.TooLargeError(f"this model cannot be trained: {error}; {_SMALLER}") from None
    _check_sizes(asdict(architecture), needs.parameters, needs.training)
    if problem := needs.shortage(held):
        job = f"training a model of {needs.parameters:,.0f} parameters"
        raise limits.TooLargeError(f"{job} {problem}; {_remedy(architecture, build, loss, needs)}")


def check_opening[A: DataclassInstance](
    architecture: A, build: Callable[[A], Module], stored: int
) -> None:
    """Refuse to build a model that is past a limit, or larger than the ``stored`` numbers of it."""
    needs = footprint(architecture, build)
    peak = needs.weights + needs.step
    _check_sizes(asdict(architecture), needs.parameters, peak)
    if needs.parameters > stored:
        raise ValueError(
            f"its settings ask for {needs.parameters:,.0f} parameters, or "
            f"{limits.in_units(needs.weights)} of memory, and its checkpoint has {stored:,}"
        )
    job = f"a model of {needs.parameters:,.0f} parameters"
    limits.require_memory(job, "use a larger machine", tensors=peak)


def _check_sizes(sizes: Mapping[str, Any], parameters: float, memory: float) -> None:
    limits.LAYERS.check(sizes["layers"], "the model", "give fewer --layers", memory)
    limits.CONTEXT.check(sizes.get("context", 0), "the model", "give a smaller --context", memory)
    limits.PARAMETERS.check(round(parameters), "the model", "give a smaller --width", memory)


def _remedy[A: DataclassInstance, M: Module](
    architecture: A, build: Callable[[A], M], loss: Callable[[M], Tensor], needs: Footprint
) -> str:
    """Name the options that decide the larger part, and a width that fits if that is one."""
    sizes = asdict(architecture)
    without_activations = needs._replace(step=needs.weights)  # the gradients remain
    if without_activations.training < needs.training / 2:
        options = "--batch-size or --context" if "context" in sizes else "--batch-size"
        return f"most of that is for one batch, so give a smaller {options}"
    if sizes.get("pretrained"):
        return "give --from a smaller model"
    width, unit = sizes["width"], sizes.get("heads") or 1
    while width := width // 2 // unit * unit:
        if not footprint(replace(architecture, width=width), build, loss).shortage():
            return f"give fewer --layers or a smaller --width, such as {width}"
    return _SMALLER


def check_decoding(model: Module, rows: int, beams: int, read: int, new: int) -> None:
    """Refuse to write ``new`` tokens after ``read``, in so many rows, if there is no room."""
    limits.NEW_TOKENS.check(new, "the request", "give fewer --tokens")
    limits.BEAMS.check(beams, "the search", "give fewer --beams")
    head = model.get_submodule("head")
    assert isinstance(head, Linear)
    numbers = _numbers_a_beam(model, head, read, new) + 4 * head.out_features
    for part in model.modules():
        if isinstance(part, RelativePositionBias):  # a number for each pair of tokens, and a copy
            numbers += (2 * part.num_heads + 4) * read**2 // beams
    candidates = min(beams, head.out_features) + 2 * new if beams > 1 else 0
    limits.require_memory(
        f"writing {new:,} tokens after {read:,}"
        + (f", with {beams:,} beams," if beams > 1 else ""),
        "give fewer --beams or --tokens, or a shorter text",
        host=rows * beams * candidates * _CANDIDATE_BYTES,
        tensors=rows * beams * numbers * head.weight.dtype.itemsize,
    )


def _numbers_a_beam(model: Module, head: Linear, read: int, new: int) -> int:
    """What one beam holds at once of its tokens."""
    parts = [part for part in model.modules() if part is not head]
    outputs = [part.out_features for part in parts if isinstance(part, Linear)]
    if attentions := [part for part in parts if isinstance(part, Attention)]:
        # An encoder-decoder reads its source once, a layer at a time. Each token's key and value
        # stay in one of a layer's three attentions, in a cache with room for as many again.
        cached = sum(2 * part.key.out_features for part in attentions)
        return read * max(outputs) + (read + 2 * new) * cached // 3
    # A GPT keeps something of every token in view, and reads them all again when its window
    # slides. The outputs of all the linear layers are a fair measure of both.
    return min(read + new, context_of(model) or read + new) * sum(outputs)


def count_parameters(model: Module) -> int:
    """How many numbers the model learns."""
    return sum(parameter.numel() for parameter in model.parameters())
