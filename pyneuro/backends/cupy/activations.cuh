// The activation functions and their slopes, as in backends/python/activations.py.
//
// The compiler is told to fuse no product with a sum, so these round alike in every kernel.

#include "arrays.cuh"

enum Activation { RELU, SIGMOID, TANH, GELU, GELU_TANH, SILU, NO_ACTIVATION };

constexpr real GELU_SCALE = 0.7978845608028654;  // √(2/π)
constexpr real GELU_CUBIC = 0.044715;

DEVICE real relu(real z) { return z <= 0 ? 0 : z; }
DEVICE real relu_backward(real a, real grad) { return a <= 0 ? 0 : grad; }

DEVICE real sigmoid(real z) { return 1 / (1 + exp(-z)); }
DEVICE real sigmoid_backward(real a, real grad) { return grad * (a * (1 - a)); }

DEVICE real tanh_backward(real a, real grad) { return grad * fma(-a, a, real(1)); }

DEVICE real normal_cdf(real z) { return (1 + erf(z * real(0.7071067811865476))) / 2; }

DEVICE real gelu_backward(real z, real grad) {
    real density = exp(-z * z / 2) * (GELU_SCALE / 2);
    return grad * (normal_cdf(z) + z * density);
}

// (1 + tanh u) / 2 is σ(2u), which loses no digits where it is small.
DEVICE real twice_u(real z) { return 2 * GELU_SCALE * (z + GELU_CUBIC * z * z * z); }

DEVICE real gelu_tanh_backward(real z, real grad) {
    real odds = exp(-twice_u(z)), gate = 1 / (1 + odds), shut = odds * gate;  // shut is 1 − gate
    real u_slope = GELU_SCALE * (1 + 3 * GELU_CUBIC * z * z);
    bool is_still = gate == 0 || shut == 0;  // which it is long before z² overflows
    return grad * (gate + z * (is_still ? 0 : 2 * gate * shut * u_slope));
}

DEVICE real silu_backward(real z, real grad) {
    real gate = sigmoid(z);
    return grad * (gate + z * gate * (1 - gate));
}

DEVICE real activate(int kind, real z) {
    switch (kind) {
        case RELU: return relu(z);
        case SIGMOID: return sigmoid(z);
        case TANH: return tanh(z);
        case GELU: return z * normal_cdf(z);
        case GELU_TANH: return z * sigmoid(twice_u(z));
        case SILU: return z * sigmoid(z);
        default: return z;
    }
}

DEVICE real activate_backward(int kind, real saved, real grad) {
    switch (kind) {
        case RELU: return relu_backward(saved, grad);
        case SIGMOID: return sigmoid_backward(saved, grad);
        case TANH: return tanh_backward(saved, grad);
        case GELU: return gelu_backward(saved, grad);
        case GELU_TANH: return gelu_tanh_backward(saved, grad);
        default: return silu_backward(saved, grad);
    }
}
