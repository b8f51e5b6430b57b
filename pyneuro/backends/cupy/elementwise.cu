// Element-wise arithmetic, as in backends/python/elementwise.py. `real` is the arithmetic's type.
//
// Memory is the bottleneck, so one kernel serves all operators and chooses among them as it runs.

#include "faults.cuh"
#include "walk.cuh"

// As in backends/operators.py.
enum Unary { NEG, ABS, SIGN, NOT, EXP, EXPM1, LOG, LOG1P, SQRT, SIN, COS, ERF, FLOOR, CEIL, ROUND };
enum Binary {
    ADD, SUB, MUL, DIV, POW, FLOOR_DIVIDE, REMAINDER, MAXIMUM, MINIMUM, AND, OR, XOR,
    EQ, NE, LT, LE, GT, GE
};

template <class T> RARELY_USED T float_function(int op, T x) {
    switch (op) {
        case EXPM1: return expm1(x);
        case LOG1P: return log1p(x);
        case SIN: return sin(x);
        case COS: return cos(x);
        case ERF: return erf(x);
        case FLOOR: return floor(x);
        case CEIL: return ceil(x);
        default: return rint(x);
    }
}

template <class T> DEVICE T apply(int op, T x) {
    if (op == SIGN) return (x > 0) - (x < 0);
    if constexpr (IS_FLOAT<T>) {
        switch (op) {
            case NEG: return -x;
            case ABS: return fabs(x);
            case EXP: return exp(x);
            case LOG: return log(x);
            case SQRT: return sqrt(x);
            default: return float_function(op, x);
        }
    } else {
        if (op == NOT) return ~x;
        return op == NEG || (op == ABS && x < 0) ? subtract(T(0), x) : x;
    }
}

// Powers, and Python's // and %. In float32 each would round several times, so they use float64.
RARELY_USED double power_or_division(int op, double a, double b, Fault*) {
    if (op == POW) return pow(a, b);
    double left_over = fmod(a, b);
    bool wrong_sign = left_over != 0 && (left_over < 0) != (b < 0);
    if (op == REMAINDER)
        return wrong_sign ? left_over + b : left_over == 0 ? copysign(0.0, b) : left_over;
    if (b == 0) return a / b;
    double quotient = (a - left_over) / b - wrong_sign;  // a whole number, but for rounding
    if (quotient == 0) return copysign(0.0, a / b);
    return floor(quotient) + (quotient - floor(quotient) > 0.5);
}

RARELY_USED i64 power_or_division(int op, i64 a, i64 b, Fault* fault) {
    if (op == POW) {
        if (b < 0 && a != 1 && a != -1) return 0;
        i64 result = 1;
        for (u64 exponent = b; exponent; exponent /= 2, a = multiply(a, a))
            if (exponent % 2) result = multiply(result, a);
        return result;
    }
    if (b == 0) {
        fault->report(ZERO_DIVISOR, 0, 0);
        return 0;
    }
    if (b == -1) return op == REMAINDER ? 0 : subtract(0ll, a);  // −2⁶³ / −1 does not fit
    bool wrong_sign = a % b != 0 && (a < 0) != (b < 0);
    return op == REMAINDER ? a % b + wrong_sign * b : a / b - wrong_sign;
}

template <class T> DEVICE T apply(int op, T a, T b, Fault* fault) {
    switch (op) {
        case ADD: return add(a, b);
        case SUB: return subtract(a, b);
        case MUL: return multiply(a, b);
        case MAXIMUM: return maximum(a, b);
        case MINIMUM: return minimum(a, b);
        case EQ: return a == b;
        case NE: return a != b;
        case LT: return a < b;
        case LE: return a <= b;
        case GT: return a > b;
        case GE: return a >= b;
    }
    if constexpr (IS_FLOAT<T>) {
        if (op == DIV) return a / b;
        if (op == POW && b == 2) return a * a;
    } else {
        if (op == AND) return a & b;
        if (op == OR) return a | b;
        if (op == XOR) return a ^ b;
    }
    return power_or_division(op, wide(a), wide(b), fault);
}

DEVICE void copy(const Walk<2>& walk) {
    map<1>(walk, [](real* x) { x[1] = x[0]; });
}

DEVICE void unary(const Walk<2>& walk, i64 op) {
    map<1>(walk, [=](real* x) { x[1] = apply(op, x[0]); });
}

DEVICE void binary(const Walk<3>& walk, i64 op, Fault* fault) {
    map<2>(walk, [=](real* x) { x[2] = apply(op, x[0], x[1], fault); });
}

DEVICE void where(const Walk<4>& walk) {
    map<3>(walk, [](real* x) { x[3] = x[0] != 0 ? x[1] : x[2]; });
}

DEVICE void clamp(const Walk<4>& walk) {
    map<3>(walk, [](real* x) { x[3] = minimum(maximum(x[0], x[1]), x[2]); });
}

EXPORT(copy, THREADS)
EXPORT(unary, THREADS)
EXPORT(binary, THREADS)
EXPORT(where, THREADS)
EXPORT(clamp, THREADS)
