"""The operators that the generic kernels take as their first argument.

``ext/operators.pxd`` lists the same names in the same order.
"""

from enum import IntEnum, auto


class Unary(IntEnum):
    """Functions of one number. Those up to ``NOT`` also work on integers."""

    NEG = 0
    ABS = auto()
    SIGN = auto()  # 0 for NaN
    NOT = auto()  # bitwise, so integers only; a bool is negated by comparing it with 0
    EXP = auto()
    EXPM1 = auto()
    LOG = auto()
    LOG1P = auto()
    SQRT = auto()
    SIN = auto()
    COS = auto()
    ERF = auto()
    FLOOR = auto()
    CEIL = auto()
    ROUND = auto()  # halves go to the even neighbour


class Binary(IntEnum):
    """Functions of two numbers. Those from ``EQ`` on give a bool."""

    ADD = 0
    SUB = auto()
    MUL = auto()
    DIV = auto()  # always gives a float
    POW = auto()  # for integers, a negative exponent gives 0 unless the base is 1 or -1
    FLOOR_DIVIDE = auto()  # as Python's //; for integers, a zero divisor is a ZeroDivisionError
    REMAINDER = auto()  # as Python's %; likewise
    MAXIMUM = auto()  # NaN wins
    MINIMUM = auto()  # NaN wins
    AND = auto()  # these three are bitwise: integers and bools only
    OR = auto()
    XOR = auto()
    EQ = auto()
    NE = auto()
    LT = auto()
    LE = auto()
    GT = auto()
    GE = auto()


class Reduction(IntEnum):
    """Ways to combine many numbers into one. NaN wins in ``MAX`` and ``MIN``."""

    SUM = 0
    PROD = auto()
    MAX = auto()
    MIN = auto()


class Activation(IntEnum):
    """The activation functions that have kernels of their own."""

    RELU = 0
    SIGMOID = auto()
    TANH = auto()
    GELU = auto()
    GELU_TANH = auto()
    SILU = auto()

    @property
    def slope_uses_output(self) -> bool:
        """Whether the backward kernel takes f(z), as in σ′ = σ(1 − σ), instead of z."""
        return self <= Activation.TANH
