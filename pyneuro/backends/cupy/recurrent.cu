// The cells of backends/python/recurrent.py, for one unit of one row. scan.cuh has the time loop.
//
// This is compiled for each number of GATES: 1 for the plain RNN, 3 for the GRU, 4 for the LSTM.

#include "activations.cuh"
#include "scan.cuh"

constexpr bool IS_GRU = GATES == 3, IS_LSTM = GATES == 4;

struct Layer {
    i64 steps, batch, width;
    i64 kind;  // of the plain RNN's activation
    Rows<const real> weight;
    const real* bias;
    Sequence<real> gates, states;
    Sequence<real> memory;  // the LSTM's cells, or the GRU's W_hn h + b_hn
};

// Round t turns state t into state t + 1. The vector is h, and the sums are W h.
struct Forward {
    static constexpr int SOURCES = 1, SUMS = GATES;
    Layer layer;

    struct Fetched {
        real inputs[4], bias[4];
        real before;  // the LSTM's c, or the GRU's h
    };

    DEVICE i64 rounds() const { return layer.steps; }
    DEVICE real weight(i64 k, int gate, i64 unit) const {
        return layer.weight[gate * layer.width + unit][k];
    }
    DEVICE const real* vector(i64 t, i64 row) const { return layer.states[t][row]; }

    DEVICE Fetched fetch(i64 t, i64 row, i64 unit) const {
        Fetched fetched = {};
#pragma unroll
        for (int gate = 0; gate < GATES; gate++) {
            fetched.inputs[gate] = layer.gates[t][row][gate * layer.width + unit];
            if (layer.bias) fetched.bias[gate] = layer.bias[gate * layer.width + unit];
        }
        if (IS_LSTM) fetched.before = layer.memory[t][row][unit];
        if (IS_GRU) fetched.before = layer.states[t][row][unit];
        return fetched;
    }

    DEVICE void finish(i64 t, i64 row, i64 unit, const Fetched& fetched, const real* sums,
                       real* passed) const {
        real recalled[4], h;
#pragma unroll
        for (int gate = 0; gate < GATES; gate++) recalled[gate] = sums[gate] + fetched.bias[gate];
        auto z = [&](int gate) { return fetched.inputs[gate] + recalled[gate]; };
        Vector<real> gates = {layer.gates[t][row] + unit, layer.width};

        if constexpr (IS_LSTM) {
            real i = sigmoid(z(0)), f = sigmoid(z(1)), g = tanh(z(2)), o = sigmoid(z(3));
            real c = f * fetched.before + i * g;
            h = o * tanh(c);
            gates[0] = i, gates[1] = f, gates[2] = g, gates[3] = o;
            layer.memory[t + 1][row][unit] = c;
        } else if constexpr (IS_GRU) {
            real reset = sigmoid(z(0)), update = sigmoid(z(1));
            real n = tanh(fetched.inputs[2] + reset * recalled[2]);
            h = (1 - update) * n + update * fetched.before;
            gates[0] = reset, gates[1] = update, gates[2] = n;
            layer.memory[t][row][unit] = recalled[2];
        } else {
            h = layer.kind == RELU ? relu(z(0)) : tanh(z(0));
        }
        layer.states[t + 1][row][unit] = passed[0] = h;
    }
};

// The rounds go from the last step to the first, and one more finishes the first state's gradient.
// The vector is the later step's ∂L/∂(W h + b), and the sum is Wᵀ times that.
struct Backward {
    static constexpr int SOURCES = GATES, SUMS = 1;
    Layer layer;
    Sequence<const real> grad_outputs;
    Rows<real> grad_state, grad_cell;  // between rounds, what goes back without passing through W
    Sequence<real> grad_inputs, grad_hidden;

    struct Fetched {
        real grad_h, grad_output, grad_c, gates[4];
        real before, after;  // the LSTM's c and c′; the GRU's h and W_hn h + b_hn; the RNN's h′
    };

    DEVICE i64 rounds() const { return layer.steps + 1; }
    DEVICE i64 step(i64 round) const { return layer.steps - 1 - round; }
    DEVICE real weight(i64 k, int, i64 unit) const { return layer.weight[k][unit]; }
    DEVICE const real* vector(i64 round, i64 row) const {
        return round == 0 ? nullptr : grad_hidden[step(round) + 1][row];
    }

    DEVICE Fetched fetch(i64 round, i64 row, i64 unit) const {
        i64 t = step(round);
        Fetched fetched = {grad_state[row][unit]};
        if (t < 0) return fetched;
        fetched.grad_output = grad_outputs[t][row][unit];
        if constexpr (GATES == 1) {
            fetched.after = layer.states[t + 1][row][unit];
        } else {
#pragma unroll
            for (int gate = 0; gate < GATES; gate++)
                fetched.gates[gate] = layer.gates[t][row][gate * layer.width + unit];
            fetched.before = (IS_LSTM ? layer.memory : layer.states)[t][row][unit];
            fetched.after = layer.memory[IS_LSTM ? t + 1 : t][row][unit];
            if (IS_LSTM) fetched.grad_c = grad_cell[row][unit];
        }
        return fetched;
    }

    DEVICE void finish(i64 round, i64 row, i64 unit, const Fetched& fetched, const real* sums,
                       real* passed) const {
        i64 t = step(round);
        real grad_h = (fetched.grad_h + sums[0]) + fetched.grad_output, direct = 0;
        if (t < 0) {
            grad_state[row][unit] = grad_h;
            return;
        }
        if constexpr (IS_LSTM) {
            auto [i, f, g, o] = fetched.gates;
            real shown = tanh(fetched.after);
            real grad_c = fetched.grad_c + tanh_backward(shown, grad_h * o);
            passed[0] = sigmoid_backward(i, grad_c * g);
            passed[1] = sigmoid_backward(f, grad_c * fetched.before);
            passed[2] = tanh_backward(g, grad_c * i);
            passed[3] = sigmoid_backward(o, grad_h * shown);
            grad_cell[row][unit] = grad_c * f;
        } else if constexpr (IS_GRU) {
            real reset = fetched.gates[0], update = fetched.gates[1], n = fetched.gates[2];
            real grad_n = tanh_backward(n, grad_h * (1 - update));
            Vector<real> inputs = {grad_inputs[t][row] + unit, layer.width};
            inputs[0] = passed[0] = sigmoid_backward(reset, grad_n * fetched.after);
            inputs[1] = passed[1] = sigmoid_backward(update, grad_h * (fetched.before - n));
            inputs[2] = grad_n;
            passed[2] = grad_n * reset;
            direct = grad_h * update;
        } else {
            passed[0] = layer.kind == RELU ? relu_backward(fetched.after, grad_h)
                                           : tanh_backward(fetched.after, grad_h);
        }
        grad_state[row][unit] = direct;
#pragma unroll
        for (int gate = 0; gate < GATES; gate++)
            grad_hidden[t][row][gate * layer.width + unit] = passed[gate];
    }
};

DEVICE void forward_scan(const Forward& pass, const Split& split) { scan(pass, split); }
DEVICE void backward_scan(const Backward& pass, const Split& split) { scan(pass, split); }
DEVICE void forward_round(const Forward& pass, i64 round, Rows<const real> sums) {
    scan_round(pass, round, sums);
}
DEVICE void backward_round(const Backward& pass, i64 round, Rows<const real> sums) {
    scan_round(pass, round, sums);
}

EXPORT(forward_scan, SCAN_THREADS, 1)
EXPORT(backward_scan, SCAN_THREADS, 1)
EXPORT(forward_round, THREADS)
EXPORT(backward_round, THREADS)
