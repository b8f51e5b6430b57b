// Optimizers and clipping, as in backends/python/optimizers.py.
//
// One launch serves many parameters. Their addresses come as arguments, and each block looks up
// which chunk of which parameter is its own.

#include "rows.cuh"

constexpr int MOST_TENSORS = 64, CHUNK = 4 * THREADS;

struct Tensor {
    i64 first_block, size;
    real *param, *grad, *mean, *square;  // SGD keeps its velocity in `mean`
};

struct Tensors {
    i64 count;
    Tensor list[MOST_TENSORS];

    // The position in the list of the tensor that this block works on.
    DEVICE int own() const {
        int low = 0, high = count;
        while (high - low > 1) {
            int middle = (low + high) / 2;
            if (list[middle].first_block <= blockIdx.x) low = middle;
            else high = middle;
        }
        return low;
    }
};

struct StepCounts {
    i64 count;
    i64* list[MOST_TENSORS];
};

// Call `action(i)` for this thread's entries of the block's chunk.
template <class Action> DEVICE void each_entry(const Tensor& tensor, Action action) {
    i64 start = (blockIdx.x - tensor.first_block) * CHUNK + threadIdx.x;
#pragma unroll
    for (int j = 0; j < CHUNK; j += THREADS)
        if (start + j < tensor.size) action(start + j);
}

DEVICE real penalized(real grad, real weight, real weight_decay) {
    return weight_decay == 0 ? grad : fma(weight_decay, weight, grad);
}

// Each step is two launches. The first has a thread for each tensor, which counts the step and
// works out the constants in float64. Most GPUs are too slow at that to repeat it in every thread.
// It needs no gradient, so a graph runs it beside the backward pass.

struct SGD {
    real lr, momentum, fresh_share, weight_decay, is_first;
};

DEVICE void start_sgd(const StepCounts& steps, const double* settings, SGD* constants) {
    if (threadIdx.x >= steps.count) return;
    i64 step = ++*steps.list[threadIdx.x];
    double lr = settings[0], momentum = settings[1], dampening = settings[2], decay = settings[3];
    constants[threadIdx.x] = {real(lr), real(momentum), real(1 - dampening), real(decay),
                              real(step == 1)};
}

DEVICE void sgd_step(const Tensors& tensors, const SGD* constants, i64 nesterov) {
    int own = tensors.own();
    Tensor tensor = tensors.list[own];
    SGD sgd = constants[own];
    each_entry(tensor, [&](i64 i) {
        real weight = tensor.param[i];
        real grad = penalized(tensor.grad[i], weight, sgd.weight_decay), direction = grad;
        if (tensor.mean && sgd.momentum != 0) {
            real velocity =
                sgd.is_first ? grad : fma(sgd.momentum, tensor.mean[i], sgd.fresh_share * grad);
            tensor.mean[i] = velocity;
            direction = nesterov ? fma(sgd.momentum, velocity, grad) : velocity;
        }
        tensor.param[i] = fma(-sgd.lr, direction, weight);
    });
}

struct Adam {
    real beta1, share1, beta2, share2;  // a share is 1 − β
    real eps, penalty, shrink;          // the weight decay is either a penalty or a shrinking
    real rate, correction;              // η / (1 − β₁ᵗ), and 1 / √(1 − β₂ᵗ)
};

DEVICE void start_adam(const StepCounts& steps, const double* settings, Adam* constants,
                       i64 decoupled) {
    if (threadIdx.x >= steps.count) return;
    double step = ++*steps.list[threadIdx.x];
    double lr = settings[0], beta1 = settings[1], beta2 = settings[2], eps = settings[3],
           decay = settings[4];
    constants[threadIdx.x] = {
        real(beta1),
        real(1 - beta1),
        real(beta2),
        real(1 - beta2),
        real(eps),
        real(decoupled ? 0 : decay),
        real(decoupled ? 1 - lr * decay : 1),
        real(lr / (1 - pow(beta1, step))),
        real(1 / sqrt(1 - pow(beta2, step))),
    };
}

DEVICE void adam_step(const Tensors& tensors, const Adam* constants) {
    int own = tensors.own();
    Tensor tensor = tensors.list[own];
    Adam adam = constants[own];
    each_entry(tensor, [&](i64 i) {
        real weight = tensor.param[i] * adam.shrink;
        real grad = penalized(tensor.grad[i], weight, adam.penalty);
        real mean = fma(adam.beta1, tensor.mean[i], adam.share1 * grad);
        real square = fma(adam.beta2, tensor.square[i], adam.share2 * grad * grad);
        real direction = mean / fma(sqrt(square), adam.correction, adam.eps);
        tensor.param[i] = fma(-adam.rate, direction, weight);
        tensor.mean[i] = mean;
        tensor.square[i] = square;
    });
}

// ‖x‖ of what the block's threads visit. Dividing by the peak keeps the squares from overflowing.
template <class T, class Visit> DEVICE double length(Visit each_value) {
    Team block = {THREADS};
    T peak = 0, squares = 0;
    each_value([&](T x) { peak = maximum(peak, fabs(x)); });
    peak = block.largest(peak);
    if (!(0 < peak && peak < infinity())) return peak;
    each_value([&](T x) { squares = fma(x / peak, x / peak, squares); });
    return double(peak) * sqrt(block.sum(squares));
}

DEVICE void chunk_lengths(const Tensors& tensors, double* lengths) {
    Tensor tensor = tensors.list[tensors.own()];
    double found =
        length<real>([&](auto use) { each_entry(tensor, [&](i64 i) { use(tensor.grad[i]); }); });
    if (threadIdx.x == 0) lengths[blockIdx.x] = found;
}

// The length of the chunks' lengths is the length of the whole.
DEVICE void clip_factor(i64 n, const double* lengths, double limit, real* norm, double* factor) {
    double total =
        length<double>([&](auto use) { Team{THREADS}.each(n, [&](i64 i) { use(lengths[i]); }); });
    if (threadIdx.x > 0) return;
    *norm = total;
    *factor = minimum(1.0, limit / (total + 1e-6));
}

DEVICE void clip(const Tensors& tensors, const double* factor) {
    double by = *factor;
    if (by == 1) return;
    Tensor tensor = tensors.list[tensors.own()];
    each_entry(tensor, [&](i64 i) { tensor.grad[i] = tensor.grad[i] * by; });
}

EXPORT(start_sgd, MOST_TENSORS)
EXPORT(sgd_step, THREADS)
EXPORT(start_adam, MOST_TENSORS)
EXPORT(adam_step, THREADS)
EXPORT(chunk_lengths, THREADS)
EXPORT(clip_factor, THREADS)
EXPORT(clip, THREADS)
