"""The kernel contract: the closed set of functions that every backend provides.

A kernel reads arrays, writes into arrays that its caller supplies, and knows nothing of graphs.
It keeps no state and returns nothing, so a list of kernel calls can be run again on the same
buffers. Unless a kernel says otherwise:

- Arguments are positional, and the caller has checked shapes and dtypes.
- Float arrays in one call share a dtype, float32 or float64. Ids are int64.
- Any axis may have size 0, and any stride. "Dense rows" means that the last axis of every array
  has stride 1 (or size 1); "contiguous" means C order throughout.
- Entries are aligned to their own size, though not to a vector. (`from_numpy` copies others.)
- An output overlaps no input, and has no stride-0 axis.
- What changes from one training step to the next (a rate, a random key) arrives in an array.
"""

from collections.abc import Sequence
from functools import cache
from inspect import signature
from typing import Annotated, Any, Protocol, TypeAliasType, get_args, get_origin

import numpy as np

from pyneuro.backends.operators import Activation, Binary, Reduction, Unary

type Array = np.ndarray[Any, np.dtype[Any]]
"""NumPy's array, or on a GPU CuPy's, whose views work alike."""
type Out = Annotated[Array, "written"]
type InOut = Annotated[Array, "read", "written"]
type Operand = Array | float | int

MAX_DIMS = 12
"""The most axes that an array may have."""


class Kernels(Protocol):
    """What a backend's ``kernels`` provides. ``backends/python/`` defines each one."""

    # elementwise: operands have any of the four dtypes and broadcast to the shape of ``out``,
    # which may be the very same view as an operand. The arithmetic is in int64 (wrapping on
    # overflow) when neither an operand nor ``out`` is a float.

    def copy(self, x: Operand, out: Out, /) -> None:
        """out = x. A float becomes an integer by truncation, and a bool by x ≠ 0."""

    def unary(self, op: Unary, x: Array, out: Out, /) -> None:
        """out = op(x)."""

    def binary(self, op: Binary, a: Operand, b: Operand, out: Out, /) -> None:
        """out = op(a, b)."""

    def where(self, condition: Array, a: Operand, b: Operand, out: Out, /) -> None:
        """out = a where the bool ``condition`` holds, and b elsewhere."""

    def clamp(self, x: Array, low: Operand, high: Operand, out: Out, /) -> None:
        """out = minimum(maximum(x, low), high)."""

    # activations: arrays of one shape; ``out`` may be the very same view as an input.

    def activation(self, kind: Activation, z: Array, out: Out, /) -> None:
        """out = f(z)."""

    def activation_backward(self, kind: Activation, saved: Array, grad: Array, out: Out, /) -> None:
        """out = grad · f′(z). ``saved`` is f(z) if ``kind.slope_uses_output``, or else z."""

    # reductions: x is (outer, n, inner) and out is (outer, inner).

    def reduce(self, op: Reduction, x: Array, out: Out, /) -> None:
        """Combine along the middle axis; ``MAX`` and ``MIN`` need n > 0.

        ``out`` has x's dtype, except that the sum or product of bools is int64.
        """

    def arg_reduce(self, op: Reduction, x: Array, out: Out, /) -> None:
        """The position of the first ``MAX`` or ``MIN`` (or first NaN) along the middle axis."""

    # indexing: any dtype. The arrays have equal rank and, off ``axis``, equal sizes. An index
    # outside [0, n), or outside [-n, n) with ``wrap``, is an IndexError with the value and n.

    def gather(self, x: Array, axis: int, index: Array, wrap: bool, out: Out, /) -> None:
        """out[…, j, …] = x[…, index[…, j, …], …]; ``index`` has the shape of ``out``."""

    def scatter(
        self, values: Array, axis: int, index: Array, wrap: bool, add: bool, out: InOut, /
    ) -> None:
        """out[…, index[…, j, …], …] = values[…, j, …], or += with ``add``, for j = 0, 1, …"""

    def nonzero(self, mask: Array, out: Out, /) -> None:
        """The positions of a bool vector's true entries; the caller has counted them."""

    def arange(self, start: float, step: float, out: Out, /) -> None:
        """out[i] = start + i · step, worked out in float64, or in int64 if both are ints."""

    # ordering: along the last axis of (rows, n) arrays of any dtype. NaN is the largest value.

    def top_k(self, x: Array, largest: bool, out: Out, /) -> None:
        """The positions (rows, k) of each row's k best values, best first, ties by position."""

    def cumsum(self, x: Array, out: Out, /) -> None:
        """Running totals, kept in float64 for floats and in int64 otherwise."""

    def search_sorted(self, edges: Array, values: Array, out: Out, /) -> None:
        """out[r, j] = how many of the ascending edges[r] are ≤ values[r, j]."""

    # matmul

    def matmul(self, a: Array, b: Array, out: Out, /) -> None:
        """(…, m, k) @ (…, k, n) → (…, m, n) in floats; the leading axes broadcast to out's.

        ``out`` has dense rows.
        """

    # linear: x is (m, k) and weight is (n, k), with any strides; the rest have dense rows.

    def linear(
        self,
        x: Array,
        weight: Array,
        bias: Array | None,
        out: Out,
        residual: Array | None,
        kind: Activation | None,
        activated: Out | None,
        /,
    ) -> None:
        """out = (x Wᵀ + bias) + residual, and then activated = f(out).

        ``activated`` may be ``out`` itself.
        """

    def linear_backward(
        self,
        x: Array,
        weight: Array,
        grad: Array,
        grad_x: Out | None,
        grad_weight: Out | None,
        grad_bias: Out | None,
        kind: Activation | None,
        saved: Array | None,
        /,
    ) -> None:
        """grad_x = grad W, grad_weight = gradᵀ x, and grad_bias = the sum of grad's rows.

        If x came from an activation, ``kind`` and ``saved`` carry grad_x on through it, as
        ``activation_backward`` would.
        """

    # softmax: (rows, n) with dense rows. A row that is all −∞ has probability 0 everywhere
    # (log-probability −∞), and gradient 0.

    def softmax(self, scores: Array, out: Out, /) -> None:
        """p_k = exp(z_k) / Σ_j exp(z_j)."""

    def softmax_backward(self, probs: Array, grad: Array, out: Out, /) -> None:
        """The gradient of the scores."""

    def log_softmax(self, scores: Array, out: Out, /) -> None:
        """ln p_k = z_k − ln Σ_j exp(z_j)."""

    def log_softmax_backward(self, log_probs: Array, grad: Array, out: Out, /) -> None:
        """The gradient of the scores."""

    # losses: logits are (rows, classes) with dense rows; targets, losses and grad are (rows,)
    # with any stride. A target outside [0, classes) that is not ``ignore`` is an IndexError.

    def cross_entropy(
        self,
        logits: Array,
        targets: Array,
        ignore: int,
        smoothing: float,
        losses: Out,
        count: Out,
        /,
    ) -> None:
        """Each row's loss, 0 if ignored. The 0-d float ``count`` is max(1, rows not ignored)."""

    def cross_entropy_backward(
        self, logits: Array, targets: Array, ignore: int, smoothing: float, grad: Array, out: Out, /
    ) -> None:
        """The gradient of the logits, given that of each row's loss."""

    # normalization: x is (rows, n), weight and bias are (n,), all with dense rows.

    def layer_norm(
        self, x: Array, weight: Array | None, bias: Array | None, eps: float, out: Out, /
    ) -> None:
        """out = (x − mean) / √(variance + eps) · weight + bias."""

    def layer_norm_backward(
        self,
        x: Array,
        weight: Array | None,
        eps: float,
        grad: Array,
        grad_x: Out,
        grad_weight: Out | None,
        grad_bias: Out | None,
        /,
    ) -> None:
        """The gradients of x, weight and bias."""

    def rms_norm(self, x: Array, weight: Array | None, eps: float, out: Out, /) -> None:
        """out = x / √(mean(x²) + eps) · weight."""

    def rms_norm_backward(
        self,
        x: Array,
        weight: Array | None,
        eps: float,
        grad: Array,
        grad_x: Out,
        grad_weight: Out | None,
        /,
    ) -> None:
        """The gradients of x and weight."""

    # embedding: the table is (tokens, width) and out is (n, width), with dense rows; ids are
    # (n,) with any stride. An id outside [0, tokens) is an IndexError.

    def embedding(self, table: Array, ids: Array, out: Out, /) -> None:
        """out[i] = table[ids[i]]."""

    def embedding_backward(self, ids: Array, padding: int, grad: Array, out: Out, /) -> None:
        """The whole table's gradient. Row ``padding`` (−1 for none) gets zeros."""

    # attention: q is (B, H, T, D), k is (B, H, S, D), v is (B, H, S, E) and out is (B, H, T, E),
    # with dense rows. ``mask`` is (B, H, T, S), with dense rows too, and is added to the scores.
    # With ``diagonal``, query i sees only the keys j ≤ i + diagonal, so 0 is the causal mask.
    # Weight (b, h, i, j) is dropped as ``dropout`` drops that entry of a contiguous array;
    # ``key`` is None when p is 0. ``memo`` is (B, H, T, 2): room in which a backend may leave
    # notes for its own backward kernel. A query that sees no key gives zeros.

    def attention(
        self,
        q: Array,
        k: Array,
        v: Array,
        mask: Array | None,
        diagonal: int | None,
        scale: float,
        p: float,
        key: Array | None,
        out: Out,
        memo: Out,
        /,
    ) -> None:
        """out = dropout(softmax(scale · q kᵀ + mask)) v."""

    def attention_backward(
        self,
        q: Array,
        k: Array,
        v: Array,
        mask: Array | None,
        diagonal: int | None,
        scale: float,
        p: float,
        key: Array | None,
        out: Array,
        memo: Array,
        grad: Array,
        grad_q: Out,
        grad_k: Out,
        grad_v: Out,
        /,
    ) -> None:
        """The gradients of q, k and v."""

    # recurrent: T steps of B rows of width H, all with dense rows; views reversed in time run a
    # layer backwards. ``weight`` and ``bias`` are PyTorch's weight_hh and bias_hh, in its gate
    # order. ``states`` and ``cells`` are (T + 1, B, H): the caller fills [0], the scan the rest.
    # ``grad`` is (T, B, H), the gradient of states[1:]. ``grad_state`` and ``grad_cell`` are
    # (B, H): they come in as the last step's extra gradient and leave as that of step [0].
    # The weights' gradients are one ``linear_backward`` over all the steps, left to the caller.

    def rnn_scan(
        self, kind: Activation, inputs: Array, weight: Array, bias: Array | None, states: InOut, /
    ) -> None:
        """h_t = f(inputs_t + W h_{t−1} + b), where inputs is W_ih x + b_ih and f tanh or ReLU."""

    def rnn_scan_backward(
        self,
        kind: Activation,
        weight: Array,
        states: Array,
        grad: Array,
        grad_state: InOut,
        grad_inputs: Out,
        /,
    ) -> None:
        """Backpropagation through time. ``grad_inputs`` is also the gradient of W h + b."""

    def lstm_scan(
        self, gates: InOut, weight: Array, bias: Array | None, states: InOut, cells: InOut, /
    ) -> None:
        """``gates`` (T, B, 4H) comes in as W_ih x + b_ih and leaves as the values i, f, g, o."""

    def lstm_scan_backward(
        self,
        gates: Array,
        weight: Array,
        cells: Array,
        grad: Array,
        grad_state: InOut,
        grad_cell: InOut,
        grad_inputs: Out,
        /,
    ) -> None:
        """Backpropagation through time. ``grad_inputs`` is also the gradient of W h + b."""

    def gru_scan(
        self, gates: InOut, weight: Array, bias: Array | None, states: InOut, recalled: Out, /
    ) -> None:
        """``gates`` (T, B, 3H) comes in as W_ih x + b_ih and leaves as the values r, z, n.

        ``recalled`` (T, B, H) gets W_hn h + b_hn, the term that the reset gate multiplies.
        """

    def gru_scan_backward(
        self,
        gates: Array,
        weight: Array,
        states: Array,
        recalled: Array,
        grad: Array,
        grad_state: InOut,
        grad_inputs: Out,
        grad_hidden: Out,
        /,
    ) -> None:
        """Backpropagation through time. ``grad_hidden`` (T, B, 3H) is the gradient of W h + b."""

    # random: contiguous arrays of any shape. ``key`` is one int64. Entry i depends on nothing but
    # the 64 bits ``splitmix.random_bits(key, i)``.

    def uniform(self, key: Array, out: Out, /) -> None:
        """The top 24 bits (53 for float64) as a fraction in [0, 1)."""

    def normal(self, key: Array, out: Out, /) -> None:
        """Box–Muller, √(−2 ln(1 − u)) cos(2π v): u is the top 24 bits and v the next 24."""

    def integers(self, key: Array, low: int, high: int, out: Out, /) -> None:
        """low + bits mod (high − low), in int64."""

    def dropout(self, x: Array, p: float, key: Array, out: Out, /) -> None:
        """x · 0 where the top 24 bits are below p · 2²⁴, and x / (1 − p) elsewhere.

        Run on the gradient with the same key, it is its own backward kernel.
        """

    # optimizers: lists of contiguous arrays, one entry a parameter. ``steps`` are 0-d int64
    # counts of the steps taken, which the kernel raises by one. ``settings`` is float64.

    def sgd_step(
        self,
        params: Sequence[InOut],
        grads: Sequence[Array],
        velocities: Sequence[InOut] | None,
        steps: Sequence[InOut],
        settings: Array,
        nesterov: bool,
        /,
    ) -> None:
        """PyTorch's SGD. ``settings`` is (lr, momentum, dampening, weight decay)."""

    def adam_step(
        self,
        params: Sequence[InOut],
        grads: Sequence[Array],
        means: Sequence[InOut],
        squares: Sequence[InOut],
        steps: Sequence[InOut],
        settings: Array,
        decoupled: bool,
        /,
    ) -> None:
        """Adam, or AdamW if ``decoupled``. ``settings`` is (lr, β₁, β₂, ε, weight decay)."""

    def clip_norm(self, grads: Sequence[InOut], limit: float, norm: Out, /) -> None:
        """Multiply by min(1, limit / (‖g‖ + 1e-6)). The 0-d ``norm`` gets ‖g‖ before clipping.

        The squares never overflow, and a NaN norm spreads to every gradient.
        """


KERNEL_NAMES = tuple(name for name in vars(Kernels) if not name.startswith("_"))


@cache
def get_access_modes(name: str) -> dict[str, tuple[str, ...]]:
    """Map each parameter of the kernel ``name`` to its access modes: "read", "written" or both."""
    _, *parameters = signature(getattr(Kernels, name)).parameters.values()
    modes = {p.name: _find_annotated_modes(p.annotation) or ("read",) for p in parameters}
    if not any("written" in mode for mode in modes.values()):
        # Capture would treat every call of this kernel as having no effect.
        raise TypeError(f"kernel {name} declares no parameter as Out or InOut")
    return modes


def _find_annotated_modes(annotation: Any) -> tuple[str, ...]:
    """The metadata of the first ``Annotated`` in ``annotation``, as in ``Sequence[Out] | None``."""
    if isinstance(annotation, TypeAliasType):
        return _find_annotated_modes(annotation.__value__)
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[1:]
    return next(filter(None, map(_find_annotated_modes, get_args(annotation))), ())
