// What backends/python/linear.py does after the product, which cuBLAS has worked out.
//
// The bias, the residual and the activation share one pass over memory, and round just as
// separate kernels would.

#include "activations.cuh"
#include "walk.cuh"

enum { PRODUCT, BIAS, RESIDUAL, OUT, ACTIVATED };

// A missing bias or residual comes as −0, the one number that leaves every sum's bits alone.
DEVICE void finish_linear(const Walk<5>& walk, i64 kind) {
    map<3>(walk, [=](real* x) {
        x[OUT] = (x[PRODUCT] + x[BIAS]) + x[RESIDUAL];
        x[ACTIVATED] = activate(kind, x[OUT]);
    });
}

EXPORT(finish_linear, THREADS)
