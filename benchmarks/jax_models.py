"""The workloads in JAX, each whole step under one ``jit``, with layer_models.py's weights."""

from functools import partial

import jax
import jax.numpy as jnp
from workloads import GATES, initial_weight


class Weights:
    """Looks parameters up by name. Given no values, it makes each one as it is asked for."""

    def __init__(self, dtype, values=None):
        self.dtype, self.values = dtype, {} if values is None else values

    def __call__(self, name, *shape):
        if name not in self.values:
            self.values[name] = initial_weight(name, shape, self.dtype)
        return self.values[name]

    def linear(self, name, x, outputs):
        return x @ self(f"{name}.weight", outputs, x.shape[-1]).T + self(f"{name}.bias", outputs)

    def norm(self, name, x):
        standard = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
        return standard * self(f"{name}.weight", x.shape[-1]) + self(f"{name}.bias", x.shape[-1])

    def embed(self, name, rows, width, ids):
        return jnp.asarray(self(f"{name}.weight", rows, width))[ids]


def mlp(w, workload, x):
    for layer in range(workload.layers):
        x = jax.nn.relu(w.linear(str(2 * layer), x, workload.width))
    return w.linear(str(2 * workload.layers), x, workload.classes)


def recurrent(w, workload, ids):
    width, size = workload.width, GATES[workload.model] * workload.width
    w_ih, w_hh = (w(f"recurrent.weight_{part}_l0", size, width) for part in ("ih", "hh"))
    b_ih, b_hh = (w(f"recurrent.bias_{part}_l0", size) for part in ("ih", "hh"))

    def step(state, given):
        h, c = state
        hidden = h @ w_hh.T + b_hh
        if workload.model == "rnn":
            h = jnp.tanh(given + hidden)
        elif workload.model == "lstm":
            i, f, g, o = jnp.split(given + hidden, 4, axis=-1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
        else:
            r, z = jnp.split(jax.nn.sigmoid((given + hidden)[:, : 2 * width]), 2, axis=-1)
            h = (1 - z) * jnp.tanh(given[:, 2 * width :] + r * hidden[:, 2 * width :]) + z * h
        return (h, c), h

    inputs = w.embed("embedding", workload.classes, width, ids.T) @ w_ih.T + b_ih
    zeros = jnp.zeros((workload.batch, width), w.dtype)
    _, states = jax.lax.scan(step, (zeros, zeros), inputs)
    return w.linear("head", states, workload.classes).swapaxes(0, 1)


def causal_attention(q, k, v):
    scores = q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5
    return jax.nn.softmax(jnp.where(jnp.tri(q.shape[-2], dtype=bool), scores, -jnp.inf)) @ v


def gpt(w, workload, ids):
    width, (batch, length) = workload.width, ids.shape
    x = w.embed("embedding", workload.classes, width, ids)
    x = x + w("position_embedding.weight", length, width)
    for block in (f"blocks.{layer}" for layer in range(workload.layers)):
        packed = w.linear(f"{block}.qkv", w.norm(f"{block}.norm1", x), 3 * width)
        q, k, v = packed.reshape(batch, length, 3, workload.heads, -1).transpose(2, 0, 3, 1, 4)
        mixed = causal_attention(q, k, v).swapaxes(1, 2).reshape(x.shape)
        x = x + w.linear(f"{block}.project", mixed, width)
        hidden = w.linear(f"{block}.mlp.0", w.norm(f"{block}.norm2", x), 4 * width)
        x = x + w.linear(f"{block}.mlp.2", jax.nn.gelu(hidden, approximate=False), width)
    return w.linear("head", w.norm("norm", x), workload.classes)


def make_step(workload, *, training=True, dtype="float32"):
    forward = {"mlp": mlp, "gpt": gpt}.get(workload.model, recurrent)
    inputs, targets = map(jnp.asarray, workload.data(dtype))
    weights = Weights(dtype)
    jax.eval_shape(partial(forward, weights, workload), inputs)
    params = jax.tree.map(jnp.array, weights.values)

    def loss_of(params, x, y):
        logits = forward(Weights(dtype, params), workload, x).reshape(-1, workload.classes)
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], axis=1).mean()

    if not training:
        return partial(jax.jit(loss_of), params, inputs, targets)

    @partial(jax.jit, donate_argnums=0)
    def adam_step(state, x, y):
        params, means, squares, count = state
        loss, grads = jax.value_and_grad(loss_of)(params, x, y)
        count += 1
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, grads)
        squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, grads)
        rate, correction = 1e-3 / (1 - 0.9**count), 1 / (1 - 0.999**count)

        def moved(p, m, v):
            return p - rate * m / (jnp.sqrt(v * correction) + 1e-8)

        return (jax.tree.map(moved, params, means, squares), means, squares, count), loss

    state = (params, *(jax.tree.map(jnp.zeros_like, params) for _ in "mv"), jnp.zeros((), dtype))

    def step():
        nonlocal state
        state, loss = adam_step(state, inputs, targets)
        return loss

    return step
