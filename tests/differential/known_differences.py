"""The differences that are not faults. The table in docs/pytorch.md tells users of them.

Each entry names the operations, the kind of difference and, where it can, the values that cause
it. Each has a cap on how often it may apply, and a program in ``known_differences.txt`` that needs
it, so that an entry which has become too broad or obsolete fails the tests.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tests.differential.differences import Difference


@dataclass
class Step:
    """A statement as it ran: its text, and the values of its operands and results."""

    text: str
    operands: list[np.ndarray]
    results: list[np.ndarray]
    is_overwritten_view: bool = False
    """A hook is on a view that is then written to; or a backward pass computes the differing
    gradient for an overwritten tensor that is a view in either engine."""
    has_non_finite_consumer: bool = False
    """A later statement on the way to the gradient meets NaN or ∞."""

    @property
    def x(self):
        return self.operands[0]


@dataclass(frozen=True)
class KnownDifference:
    reason: str
    cap: int
    """The maximum number of programs, out of 1,000, to which it may apply."""
    operations: str
    """A pattern for a statement on which the differing tensor depends."""
    covers: Callable[[Difference], bool]
    when: Callable[[Step], bool] = lambda step: True


def find_reason(difference, steps):
    """The reason for a difference that one of ``steps`` may have caused, or None."""
    for known in (*BETWEEN_ANY, *FROM_PYTORCH) if difference.engine == "PyTorch" else BETWEEN_ANY:
        suspects = (step for step in steps if re.search(known.operations, step.text))
        if known.covers(difference) and any(map(known.when, suspects)):
            return known.reason
    return None


# What an entry covers


def any_values(difference):
    return difference.aspect == "values"


def gradients(difference):
    return any_values(difference) and difference.is_gradient


def forward_values(difference):
    return any_values(difference) and not difference.is_gradient


def their_non_finite(difference):
    return any_values(difference) and not np.isfinite(difference.theirs[difference.wrong]).any()


def both_non_finite(difference):
    return their_non_finite(difference) and not np.isfinite(difference.ours[difference.wrong]).any()


def one_non_finite(difference):
    """Wherever they differ, at least one of the two is not a finite number."""
    if not any_values(difference):
        return False
    both_finite = np.isfinite(difference.ours) & np.isfinite(difference.theirs)
    return not both_finite[difference.wrong].any()


def non_finite_gradients(difference):
    return gradients(difference) and one_non_finite(difference)


def their_nan_gradients(difference):
    return gradients(difference) and np.isnan(difference.theirs[difference.wrong]).all()


def close_gradients(difference):
    """They agree to five digits of the largest entry."""
    if not gradients(difference):
        return False
    ours, theirs = difference.ours, difference.theirs
    largest = np.max(abs(ours), where=np.isfinite(ours), initial=0)
    return (abs(ours - theirs)[difference.wrong] <= 1e-5 * largest).all()


def they_raise(pattern):
    return lambda d: d.aspect == "error" and bool(d.theirs and re.search(pattern, str(d.theirs)))


def we_raise(pattern):
    return lambda d: d.aspect == "error" and bool(d.ours and re.search(pattern, str(d.ours)))


def unused_input(difference):
    return difference.aspect == "presence" or they_raise("not have been used")(difference)


def gradients_or_unused_input(difference):
    return gradients(difference) or unused_input(difference)


def aspect(*names):
    return lambda difference: difference.aspect in names


# When it applies


def meets_non_finite(step):
    arrays = (*step.operands, *step.results)
    return "inf" in step.text or "nan" in step.text or not all(np.isfinite(x).all() for x in arrays)


def propagates_non_finite(step):
    return step.has_non_finite_consumer or meets_non_finite(step)


def has_huge_ties(step):
    """ln 2 is lost when it is added to such a maximum."""
    return (
        step.x.dtype.kind == "f"
        and has_ties(step)
        and (abs(step.x) * np.finfo(step.x.dtype).eps > 1e-4).any()
    )


def has_zero(step):
    return any((x == 0).any() for x in step.operands)


def is_certain(step):
    return np.isin(step.x, (0, 1)).any()


def has_nan(step):
    return any(np.isnan(x).any() for x in step.operands)


def has_flag(step):
    """A 0-d mask, which PyTorch reads at once."""
    return any(x.dtype == bool and x.ndim == 0 for x in step.operands)


def has_tiny(step):
    return any(((x != 0) & (abs(x) < 1e-6)).any() for x in step.operands)


def has_huge(step):
    return any((x > np.finfo(x.dtype).max / 2).any() for x in step.operands if x.dtype.kind == "f")


def has_masked(step):
    return any((x == -np.inf).any() for x in step.operands)


def has_ties(step):
    return np.unique(step.x).size < step.x.size


def has_empty_operand(step):
    return any(x.size == 0 for x in step.operands)


def has_bools(step):
    return "True" in step.text or any(x.dtype == bool for x in step.operands)


def has_three_axes(step):
    """PyTorch may copy such an input to make a matrix of it."""
    return any(x.ndim > 2 for x in step.operands)


def mixes_floats(step):
    return {"float32", "float64"} <= {x.dtype.name for x in step.operands}


def is_next_to_an_edge(step):
    """The forms ask for two or three bins, over the range of the values or from −1 to 2."""
    values = step.x.astype(float).reshape(-1, 1)
    for low, high in ((values.min(), values.max()), (-1, 2)):
        gaps = abs(values - np.linspace(low, high, 7)[2:5])
        if ((gaps > 0) & (gaps < 1e-6 * (high - low))).any():
            return True
    return False


def has_overwritten_view(step):
    return step.is_overwritten_view


def has_no_axes(step):
    return step.x.ndim == 0


def ignores_every_target(step):
    return any(x.dtype == np.int64 and (x == -100).all() for x in step.operands)


def has_equal_bounds(step):
    return "None" not in step.text and any((a == b).any() for a, b in pairwise(step.operands))


_RANDOM = r"\.(rand\w*|normal_?|uniform_|bernoulli_?|multinomial)\("
_SEVERAL_STEPS = (
    r"lerp|addc|einsum|var|std|prod\(|norm\(|normalize|cosine|xlogy|entr\(|\.elu|\.gelu|using\("
)
"""The operations that the two libraries work out by different formulas."""
_NEED_ENTRIES = r"conv|pool|_norm|attention|cross_entropy|nll|using|bincount|median|index_"

BETWEEN_ANY = [
    KnownDifference(
        "NaN or ∞ behind a causal mask", 4, "is_causal=True", one_non_finite, meets_non_finite
    ),
    KnownDifference(
        "NaN against ∞ in a fused kernel",
        6,
        r"prod\(|softmax|cross_entropy|_norm\(|attention|using",
        both_non_finite,
    ),
    KnownDifference(
        "the gradient of attention with an empty axis",
        3,
        "attention",
        non_finite_gradients,
        has_empty_operand,
    ),
]

FROM_PYTORCH = [
    # pyneuro is meant to give another result.
    KnownDifference("another stream of random numbers", 52, _RANDOM, forward_values),
    KnownDifference("another dropout mask", 6, r"dropout\(.*0\.3", any_values),
    KnownDifference(
        "every target is ignored", 6, "cross_entropy|nll", their_non_finite, ignores_every_target
    ),
    KnownDifference(
        "the derivative of entropy at 0", 12, r"entr\(|xlogy|kl_div", gradients, has_zero
    ),
    KnownDifference(
        "the derivative of binary cross-entropy at 0 or 1",
        10,
        r"binary_cross_entropy\(",
        gradients,
        is_certain,
    ),
    KnownDifference(
        "a masked row or class", 5, "softmax|cross_entropy|kl_div", their_non_finite, has_masked
    ),
    KnownDifference(
        "a saved tensor is changed through .data", 4, r"\.data", we_raise("by an inplace")
    ),
    KnownDifference("a write to an expanded tensor", 5, "", we_raise("is expanded")),
    KnownDifference("the gradient of the 0-norm", 4, r"norm\(0,", unused_input),
    KnownDifference(
        "PyTorch drops the hook of an overwritten view",
        5,
        "register_hook",
        gradients,
        has_overwritten_view,
    ),
    # Neither promises any particular result.
    KnownDifference(
        "the gradient of an overwritten view itself",
        2,
        "autograd",
        gradients_or_unused_input,
        has_overwritten_view,
    ),
    KnownDifference("ties in topk or median", 4, r"topk|median\(.+\)", any_values, has_ties),
    KnownDifference("the order of NaNs in unique", 2, "unique", any_values, has_nan),
    KnownDifference("a value next to the edge of a bin", 3, "hist", any_values, is_next_to_an_edge),
    KnownDifference("NaN against ∞ in a composite formula", 10, _SEVERAL_STEPS, both_non_finite),
    KnownDifference(
        "the gradient of a composite formula at NaN or ∞",
        11,
        _SEVERAL_STEPS,
        non_finite_gradients,
        propagates_non_finite,
    ),
    KnownDifference(
        "PyTorch's NaN gradient of an extremum or a norm",
        6,
        r"amax|amin|norm\(|beta=0",
        their_nan_gradients,
    ),
    KnownDifference(
        "PyTorch's NaN gradient in an ignored row",
        3,
        "cross_entropy",
        their_nan_gradients,
        meets_non_finite,
    ),
    KnownDifference(
        "NaN or ∞ in convolution or attention",
        6,
        "conv|attention",
        one_non_finite,
        meets_non_finite,
    ),
    KnownDifference(
        "the gradient of a piecewise function at NaN or ∞",
        5,
        r"softshrink|clamp\(|max_pool",
        gradients,
        meets_non_finite,
    ),
    KnownDifference(
        "an empty axis in a layer, a loss or indexing",
        10,
        _NEED_ENTRIES,
        lambda _: True,
        has_empty_operand,
    ),
    KnownDifference(
        "PyTorch returns an empty leaf itself",
        2,
        "",
        they_raise("a leaf Variable"),
        has_empty_operand,
    ),
    KnownDifference(
        "an empty result is refused",
        4,
        "conv_transpose|topk",
        we_raise("leaves no output|leave empty"),
    ),
    # The two save different tensors for backward.
    KnownDifference(
        "only PyTorch saves the overwritten tensor",
        4,
        "",
        they_raise("modified by an inplace operation"),
    ),
    KnownDifference(
        "attention saves more",
        7,
        "attention",
        we_raise("gradient of (scaled_dot_product_attention|matmul) needs"),
    ),
    KnownDifference(
        "a batched product saves more",
        3,
        "linear|@",
        we_raise("of (linear|matmul) needs"),
        has_three_axes,
    ),
    KnownDifference(
        "a fused kernel saves more",
        4,
        "rms_norm|cross_entropy|using",
        we_raise("gradient of (rms_norm|cross_entropy|rnn|gru|lstm) needs"),
    ),
    KnownDifference(
        "a number over a tensor saves more",
        3,
        r"^[^xt]\S* / [xt]|^True / ",
        we_raise("gradient of div needs"),
    ),
    KnownDifference(
        "a 0-d mask is saved",
        3,
        r"\[",
        we_raise("gradient of (index|index_put|masked_fill) needs"),
        has_flag,
    ),
    KnownDifference(
        "an overlapping factor is saved", 2, r"\] \*= shared", we_raise("gradient of mul needs")
    ),
    # PyTorch refuses, or is wrong.
    KnownDifference(
        "PyTorch takes a view for a leaf", 2, r"\] [+*]=", they_raise("a leaf Variable")
    ),
    KnownDifference("PyTorch's remainder overflows", 2, "%|remainder", their_non_finite, has_huge),
    KnownDifference("PyTorch's logsumexp at huge ties", 2, "logsumexp", gradients, has_huge_ties),
    KnownDifference("a write to a part of a split", 17, "", they_raise("multiple views")),
    KnownDifference(
        "PyTorch lacks the derivative of // or %",
        40,
        "//|%|floor_divide",
        they_raise("derivative for aten::"),
    ),
    KnownDifference(
        "PyTorch records a counting operation",
        22,
        "unique|bincount|histc",
        aspect("requires_grad"),
    ),
    KnownDifference(
        "PyTorch lacks the operation for bools",
        18,
        "",
        they_raise("(?i)bool|unknown ivalue"),
        has_bools,
    ),
    KnownDifference(
        "PyTorch cannot repeat a 0-d tensor along dim",
        5,
        "repeat_interleave",
        they_raise("out of range"),
        has_no_axes,
    ),
    KnownDifference(
        "PyTorch lacks an integer sum with grad",
        9,
        r"sum\(",
        they_raise("Autograd not support dtype"),
    ),
    KnownDifference(
        "PyTorch refuses some uses of index_fill",
        9,
        "index_fill",
        they_raise("in self|INDICES|to scalar"),
    ),
    KnownDifference(
        "the gradient of clamp with equal tensor bounds",
        3,
        r"clamp\(",
        gradients,
        has_equal_bounds,
    ),
    KnownDifference("PyTorch's gradient of a norm below eps", 3, "cosine", gradients, has_tiny),
    KnownDifference(
        "PyTorch lowers an exponent in float32", 3, r"\*\*|pow", close_gradients, mixes_floats
    ),
    KnownDifference("PyTorch's gelu overflows on the way", 2, "gelu", their_non_finite, has_huge),
]

# The reasons that compare.py and captured.py establish by measurement.
ROUNDING = "within the measured effect of rounding"
PYTORCH_ROUNDING = "within the measured effect of PyTorch's rounding in a normalisation"
SUBNORMAL = "a subnormal result"
FLOAT32_RANGE = "near the ends of float32's range, and the same in float64"
FLOAT64_RANGE = "near the ends of float64's range"
CAPTURE_REFUSED = "Python needs a tensor's values"

CAPS = {known.reason: known.cap for known in (*BETWEEN_ANY, *FROM_PYTORCH)} | {
    ROUNDING: 130,
    PYTORCH_ROUNDING: 4,
    SUBNORMAL: 19,
    FLOAT32_RANGE: 10,
    FLOAT64_RANGE: 3,
    CAPTURE_REFUSED: 171,
}
