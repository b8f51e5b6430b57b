"""What to say about a kind of failure, when nothing more exact is known."""

from pyneuro.teach.exercises.attempts import Attempt
from pyneuro.teach.exercises.values import Fault, is_list

_PLAIN_LISTS = (
    "The arguments are plain Python lists, not arrays, so arithmetic goes entry by entry, as in "
    "[2 * x for x in values]. To use NumPy, convert them first with np.array(values)."
)

# By the exception's type, and some words of its message. The first that fits is used.
_FOR_ERRORS: dict[tuple[type[Exception], str], str] = {
    (TypeError, "for ^:"): (
        "In Python a power is written with two stars, as in x**2. For e to the x, use exp(x)."
    ),
    (TypeError, "object is not callable"): (
        "Round brackets call a function. To multiply, write the star, as in z * (1 + a), and for "
        "an entry of a list use square ones, as in x[i]. If you did mean a function, such as sum "
        "or max, check that no variable of yours has its name."
    ),
    (TypeError, "list indices must be"): (
        "An index must be one whole number. `for value in x` gives the entries themselves, and "
        "`for i in range(len(x))` their positions. A matrix takes m[i][j], not m[i, j]."
    ),
    (TypeError, "'list' object cannot be interpreted"): (
        "range takes a count, so write range(len(x)) for the positions of a list x."
    ),
    (TypeError, "list"): _PLAIN_LISTS,
    (AttributeError, "list"): _PLAIN_LISTS,
    (ValueError, "zip()"): (
        "Two lists that go through zip differ in length. Are rows and columns mixed up?"
    ),
    (ValueError, "expected a"): (  # from math.log and math.sqrt
        "log needs a number above 0, and sqrt one that is not negative."
    ),
    (IndexError, ""): (
        "An index went past the end of a list. Check that each loop runs over the right length: "
        "len(m) counts the rows of a matrix m, and len(m[0]) its columns."
    ),
    (ZeroDivisionError, ""): (
        "Something was divided by 0. Work this input through by hand to see what."
    ),
    (OverflowError, ""): "A number grew too large to store. exp does so above about 709.",
    (UnboundLocalError, ""): (
        "A variable is used before it has a value. Give it one first, such as `total = 0.0` "
        "before the loop."
    ),
    (NameError, ""): (
        "A name is unknown here. Check its spelling, and that you have defined or imported it: "
        "exp, log and sqrt need `from math import exp, log, sqrt`."
    ),
    (RecursionError, ""): (
        "The function keeps calling itself. Does it have the name of one that it uses?"
    ),
}


def general_advice(failure: Attempt) -> str | None:
    """The advice for a failure's exception or, if it raised none, for its kind of answer."""
    for (kind, words), advice in _FOR_ERRORS.items():
        if isinstance(failure.error, kind) and words in str(failure.error):
            return advice
    if failure.fault == Fault.NONE:
        return "End it with `return` and the result. Printing a result does not return it."
    if failure.fault == Fault.CHANGED_INPUT:
        return (
            "Build a new list for the result. `b = a` makes no copy: write `b = list(a)`, or for "
            "a matrix `b = [list(row) for row in a]`."
        )
    if failure.fault == Fault.NAN:
        return "NaN, 'not a number', comes from 0/0, ∞ − ∞, 0 · ∞, or log or sqrt of a negative."
    expected, actual = failure.expected, failure.actual
    if failure.answered and isinstance(expected, tuple):
        has_all = is_list(actual) and len(actual) == len(expected)
        return None if has_all else f"Return all {len(expected)} results, with commas between them."
    return None
