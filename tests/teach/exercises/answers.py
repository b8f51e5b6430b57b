"""Correct answers in styles other than the definitions' own: mostly NumPy, from the textbook."""

import math

import numpy as np
from numpy import array


def softmax(scores):
    peak = max(scores)
    exps = [math.exp(score - peak) for score in scores]
    total = sum(exps)
    return [e / total for e in exps]


def log_softmax(scores):
    return scores - np.logaddexp.reduce(scores)


def sigmoid(z):
    return 1 / (1 + np.exp(-array(z)))


def layer_norm_backward(x, weight, eps, grad):
    spread = np.sqrt(np.var(x) + eps)
    unit, g = (x - np.mean(x)) / spread, array(grad) * weight
    return (g - g.mean() - unit * (g * unit).mean()) / spread, grad * unit, grad


def attention_weights(q, k, mask, diagonal, scale):
    scores = scale * array(q) @ array(k).T + mask
    if diagonal is not None:
        scores = np.where(np.tri(*scores.shape, diagonal), scores, -1e9)
    return array([softmax(row) for row in scores])


def attention(q, k, v, mask, factors, diagonal, scale):
    return attention_weights(q, k, mask, diagonal, scale) * factors @ v


def lstm_cell(inputs, h, c, weight, bias):
    i, f, g, o = np.split(array(weight) @ h + inputs + bias, 4)
    i, f, g, o = sigmoid(i), sigmoid(f), np.tanh(g), sigmoid(o)
    return o * np.tanh(f * c + i * g), f * c + i * g, np.concatenate([i, f, g, o])


def lstm_cell_backward(gates, c, c_next, weight, grad_h, grad_c):
    i, f, g, o = np.split(array(gates), 4)
    shown = np.tanh(f * c + i * g)  # worked out again, so the inputs have to be consistent
    grad_c = grad_c + grad_h * o * (1 - shown**2)
    slopes = [g * i * (1 - i), c * f * (1 - f), i * (1 - g**2)]
    grad_z = np.concatenate([*(grad_c * slope for slope in slopes), grad_h * shown * o * (1 - o)])
    return grad_z, grad_z @ weight, grad_c * f


def embedding_backward(ids, grad, tokens, width):
    table = np.zeros((tokens, width))
    np.add.at(table, ids, grad)
    return table


def adam(w, g, m, v, t, s):
    w, g = (w - s.lr * s.weight_decay * w, g) if s.decoupled else (w, g + s.weight_decay * w)
    m, v = m + (1 - s.beta1) * (g - m), v + (1 - s.beta2) * (g**2 - v)
    size = s.lr / (1 - s.beta1**t)
    return [w - size * m / (math.sqrt(v) / math.sqrt(1 - s.beta2**t) + s.eps), m, v]


RIGHT = [
    ("dot", lambda a, b: math.fsum(x * y for x, y in zip(a[::-1], b[::-1], strict=True))),
    ("dot", np.dot),
    ("transpose", lambda a: zip(*a, strict=True)),
    ("matmul", lambda a, b: np.float32(a) @ np.float32(b)),
    ("linear", lambda x, w, b: array(x) @ array(w).T + b),
    ("linear_backward_weight", lambda x, grad: array(grad).T @ x),
    ("linear_backward_bias", lambda grad: tuple(map(sum, zip(*grad, strict=True)))),
    ("relu", lambda z: max(0, z)),
    ("relu_backward", lambda a, grad: (a > 0) * grad),
    ("sigmoid", lambda z: 1 / (1 + math.exp(-z))),
    ("tanh", math.tanh),
    ("tanh", lambda z: (math.exp(2 * z) - 1) / (math.exp(2 * z) + 1)),
    ("gelu", lambda z: z * math.erfc(-z / 2**0.5) / 2),
    ("softmax", softmax),
    ("softmax", lambda scores: np.exp(log_softmax(scores))),
    ("softmax", lambda scores, temperature=1: (p for p in softmax(scores))),
    ("softmax_backward", lambda p, grad: (np.diag(p) - np.outer(p, p)) @ grad),
    ("log_softmax", log_softmax),
    ("cross_entropy", lambda logits, label: -(log_softmax(logits) @ label)),
    ("rms_norm", lambda x, w, eps: array(x) * w / np.sqrt(np.mean(np.square(x)) + eps)),
    ("layer_norm", lambda x, w, b, eps: (x - np.mean(x)) / np.sqrt(np.var(x) + eps) * w + b),
    ("layer_norm_backward", layer_norm_backward),
    ("embedding_backward", embedding_backward),
    ("attention", attention),
    ("rnn_cell", lambda f, u, h, w, b: [f(z) for z in array(w) @ h + u + b]),
    ("lstm_cell", lstm_cell),
    ("lstm_cell_backward", lstm_cell_backward),
    ("adam", adam),
    ("length", lambda x: math.sqrt(sum(x_i**2 for x_i in x))),
    ("clip", lambda grad, norm, limit: [g * limit / norm for g in grad] if norm > limit else grad),
]
