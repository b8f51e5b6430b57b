# Implements backends/python/recurrent.py: each cell and its backward, for the loop in scan.pyx.
#
# The idea: all of a step's gates are worked out in registers, in one pass over a tile of W h.


cdef inline vec recurrent_term(
    const Scan* s, const real* hidden, int gate, Py_ssize_t unit, Py_ssize_t j, Py_ssize_t n
) noexcept nogil:
    """One gate's part of W h + b."""
    cdef vec term = load(hidden + gate * TILE_COLUMNS + j, n - j)
    return term if s.bias == NULL else term + load(s.bias + gate * s.width + unit + j, n - j)


cdef inline vec incoming(
    const Scan* s, Py_ssize_t t, Py_ssize_t b, Py_ssize_t unit, Py_ssize_t n, vec carried
) noexcept nogil:
    """∂L/∂h_t. What is `carried` to the step before, apart from the product, takes its place."""
    cdef vec grad = load(at(s.grad, t, b, unit), n) + load(row(s.grad_state, b) + unit, n)
    store(row(s.grad_state, b) + unit, grad * carried if s.gate_count == 3 else splat(0), n)
    return grad


cdef void rnn_cell(
    const Scan* s, Py_ssize_t t, Py_ssize_t b, Py_ssize_t unit, Py_ssize_t n, const real* hidden
) noexcept nogil:
    cdef const real* inputs = at(s.gates, t, b, unit)
    cdef real* state = at(s.states, t + 1, b, unit)
    cdef Py_ssize_t j
    cdef vec z
    for j from 0 <= j < n by LANES:
        z = load(inputs + j, n - j) + recurrent_term(s, hidden, 0, unit, j, n)
        store(state + j, tanh(z) if s.kind == TANH else activation_vector(RELU, z), n - j)


cdef void rnn_cell_backward(
    const Scan* s, Py_ssize_t t, Py_ssize_t b, Py_ssize_t unit, Py_ssize_t n, const real* hidden
) noexcept nogil:
    cdef const real* state = at(s.states, t + 1, b, unit)
    cdef real* out = at(s.grad_inputs, t, b, unit)
    cdef Py_ssize_t j
    cdef vec grad
    for j from 0 <= j < n by LANES:
        grad = incoming(s, t, b, unit + j, n - j, splat(0))
        grad = activation_gradient(TANH if s.kind == TANH else RELU, load(state + j, n - j), grad)
        store(out + j, grad, n - j)


cdef void lstm_cell(
    const Scan* s, Py_ssize_t t, Py_ssize_t b, Py_ssize_t unit, Py_ssize_t n, const real* hidden
) noexcept nogil:
    cdef real* gates = at(s.gates, t, b, unit)
    cdef const real* old_cell = at(s.memory, t, b, unit)
    cdef real* new_cell = at(s.memory, t + 1, b, unit)
    cdef real* state = at(s.states, t + 1, b, unit)
    cdef Py_ssize_t j, width = s.width
    cdef vec z, cell
    cdef vec gate[4]  # input, forget, candidate, output
    cdef int g
    for j from 0 <= j < n by LANES:
        for g in range(4):
            z = load(gates + g * width + j, n - j) + recurrent_term(s, hidden, g, unit, j, n)
            gate[g] = tanh(z) if g == 2 else sigmoid(z)
        for g in range(4):
            store(gates + g * width + j, gate[g], n - j)
        cell = fma(gate[1], load(old_cell + j, n - j), gate[0] * gate[2])
        store(new_cell + j, cell, n - j)
        store(state + j, gate[3] * tanh(cell), n - j)


cdef void lstm_cell_backward(
    const Scan* s, Py_ssize_t t, Py_ssize_t b, Py_ssize_t unit, Py_ssize_t n, const real* hidden
) noexcept nogil:
    cdef const real* gates = at(s.gates, t, b, unit)
    cdef const real* old_cell = at(s.memory, t, b, unit)
    cdef const real* new_cell = at(s.memory, t + 1, b, unit)
    cdef real* carried = row(s.grad_cell, b) + unit
    cdef real* out = at(s.grad_inputs, t, b, unit)
    cdef Py_ssize_t j, m, width = s.width
    cdef vec i, f, g, o, squashed, grad_h, grad_c
    for j from 0 <= j < n by LANES:
        m = n - j
        i, f = load(gates + j, m), load(gates + width + j, m)
        g, o = load(gates + 2 * width + j, m), load(gates + 3 * width + j, m)
        squashed, grad_h = tanh(load(new_cell + j, m)), incoming(s, t, b, unit + j, m, splat(0))
        grad_c = load(carried + j, m) + activation_gradient(TANH, squashed, grad_h * o)
        store(out + j, activation_gradient(SIGMOID, i, grad_c * g), m)
        store(out + width + j, activation_gradient(SIGMOID, f, grad_c * load(old_cell + j, m)), m)
        store(out + 2 * width + j, activation_gradient(TANH, g, grad_c * i), m)
        store(out + 3 * width + j, activation_gradient(SIGMOID, o, grad_h * squashed), m)
        store(carried + j, grad_c * f, m)


cdef void gru_cell(
    const Scan* s, Py_ssize_t t, Py_ssize_t b, Py_ssize_t unit, Py_ssize_t n, const real* hidden
) noexcept nogil:
    cdef real* gates = at(s.gates, t, b, unit)
    cdef real* memory = at(s.memory, t, b, unit)
    cdef const real* old_state = at(s.states, t, b, unit)
    cdef real* state = at(s.states, t + 1, b, unit)
    cdef Py_ssize_t j, m, width = s.width
    cdef vec reset, update, recalled, candidate
    for j from 0 <= j < n by LANES:
        m = n - j
        reset = sigmoid(load(gates + j, m) + recurrent_term(s, hidden, 0, unit, j, n))
        update = sigmoid(load(gates + width + j, m) + recurrent_term(s, hidden, 1, unit, j, n))
        recalled = recurrent_term(s, hidden, 2, unit, j, n)
        candidate = tanh(fma(reset, recalled, load(gates + 2 * width + j, m)))
        store(gates + j, reset, m)
        store(gates + width + j, update, m)
        store(gates + 2 * width + j, candidate, m)
        store(memory + j, recalled, m)
        store(state + j, fma(update, load(old_state + j, m), (1 - update) * candidate), m)


cdef void gru_cell_backward(
    const Scan* s, Py_ssize_t t, Py_ssize_t b, Py_ssize_t unit, Py_ssize_t n, const real* hidden
) noexcept nogil:
    cdef const real* gates = at(s.gates, t, b, unit)
    cdef const real* recalled = at(s.memory, t, b, unit)
    cdef const real* old_state = at(s.states, t, b, unit)
    cdef real* to_inputs = at(s.grad_inputs, t, b, unit)
    cdef real* to_hidden = at(s.grad_hidden, t, b, unit)
    cdef Py_ssize_t j, m, width = s.width
    cdef vec reset, update, candidate, grad_h, grad_r, grad_z, grad_n
    for j from 0 <= j < n by LANES:
        m = n - j
        reset, update = load(gates + j, m), load(gates + width + j, m)
        candidate, grad_h = load(gates + 2 * width + j, m), incoming(s, t, b, unit + j, m, update)
        grad_n = activation_gradient(TANH, candidate, grad_h * (1 - update))
        grad_z = activation_gradient(SIGMOID, update, grad_h * (load(old_state + j, m) - candidate))
        grad_r = activation_gradient(SIGMOID, reset, grad_n * load(recalled + j, m))
        store(to_inputs + j, grad_r, m)
        store(to_inputs + width + j, grad_z, m)
        store(to_inputs + 2 * width + j, grad_n, m)
        store(to_hidden + j, grad_r, m)
        store(to_hidden + width + j, grad_z, m)
        store(to_hidden + 2 * width + j, grad_n * reset, m)


cdef inline Scan forward_scan(const Arg* args) noexcept nogil:
    """From the arguments (gates, weight, bias, states, memory)."""
    cdef Scan s
    s.backward, s.gates, s.bias = False, &args[0], reals(&args[2])
    s.states, s.memory = &args[3], &args[4]
    return s


cdef inline Scan backward_scan(const Arg* grad, const Arg* grad_inputs) noexcept nogil:
    cdef Scan s
    s.backward, s.grad, s.grad_state = True, grad, matrix(grad + 1)
    s.gates = s.grad_inputs = s.grad_hidden = grad_inputs
    return s


cdef int rnn_scan(const Arg* args, Team* team) except -1 nogil:
    cdef Scan s = forward_scan(args + 1)
    s.kind = args[0].integer
    return scan(team, &s, rnn_cell, 1, &args[2])


cdef int rnn_scan_backward(const Arg* args, Team* team) except -1 nogil:
    cdef Scan s = backward_scan(&args[3], &args[5])
    s.kind, s.states = args[0].integer, &args[2]
    return scan(team, &s, rnn_cell_backward, 1, &args[1])


cdef int lstm_scan(const Arg* args, Team* team) except -1 nogil:
    cdef Scan s = forward_scan(args)
    return scan(team, &s, lstm_cell, 4, &args[1])


cdef int lstm_scan_backward(const Arg* args, Team* team) except -1 nogil:
    cdef Scan s = backward_scan(&args[3], &args[6])
    s.gates, s.memory, s.grad_cell = &args[0], &args[2], matrix(&args[5])
    return scan(team, &s, lstm_cell_backward, 4, &args[1])


cdef int gru_scan(const Arg* args, Team* team) except -1 nogil:
    cdef Scan s = forward_scan(args)
    return scan(team, &s, gru_cell, 3, &args[1])


cdef int gru_scan_backward(const Arg* args, Team* team) except -1 nogil:
    cdef Scan s = backward_scan(&args[4], &args[6])
    s.gates, s.states, s.memory, s.grad_hidden = &args[0], &args[2], &args[3], &args[7]
    return scan(team, &s, gru_cell_backward, 3, &args[1])
