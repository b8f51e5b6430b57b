// The activation kernels of backends/python/activations.py: one pass over memory each.

#include "activations.cuh"
#include "walk.cuh"

DEVICE void activation(const Walk<2>& walk, i64 kind) {
    map<1>(walk, [=](real* x) { x[1] = activate(kind, x[0]); });
}

DEVICE void activation_backward(const Walk<3>& walk, i64 kind) {
    map<2>(walk, [=](real* x) { x[2] = activate_backward(kind, x[0], x[1]); });
}

EXPORT(activation, THREADS)
EXPORT(activation_backward, THREADS)
