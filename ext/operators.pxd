# The numbers of the operators in pyneuro/backends/operators.py.

cdef enum Unary:
    NEG, ABS, SIGN, NOT, EXP, EXPM1, LOG, LOG1P, SQRT, SIN, COS, ERF, FLOOR, CEIL, ROUND

cdef enum Binary:
    ADD, SUB, MUL, DIV, POW, FLOOR_DIVIDE, REMAINDER, MAXIMUM, MINIMUM, AND, OR, XOR
    EQ, NE, LT, LE, GT, GE

cdef enum Reduction:
    SUM, PROD, MAX, MIN

cdef enum Activation:
    RELU, SIGMOID, TANH, GELU, GELU_TANH, SILU
