# %% [markdown]
# # A recurrent network remembers what it has read
#
# So far every input has had a fixed size. A sentence can be any length, and the order
# of its words matters. A **recurrent neural network**, or RNN, reads one word at a time
# and keeps notes as it goes. You will train one, find out why it forgets, and meet two
# designs that forget less.

# %%
import math
from collections.abc import Callable

import numpy as np

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn, plots
from pyneuro.models import RecurrentLM
from pyneuro.teach.course import require_compiled_backend, show

require_compiled_backend()
pn.manual_seed(0)

# %% [markdown]
# ## Words become numbers
#
# First cut the text into pieces, called **tokens**, and give each kind a number, its
# **id**. Our tokens are the words of a language that has only 16 sentences.
#
# An id is just a label: word 6 is not twice word 3. So the network looks each id up in
# a table of vectors, the **embedding**. The table starts random, and is trained like any
# other weights.

# %%
verbs = {"cat": "sleeps", "cats": "sleep", "dog": "sleeps", "dogs": "sleep"}
sentences = [f"<start> the {a} near the {b} {verbs[a]}".split() for a in verbs for b in verbs]
vocabulary = sorted({word for words in sentences for word in words})
ids = pn.tensor([[vocabulary.index(word) for word in words] for words in sentences])

sentence, sentence_ids = sentences[3], ids[3]
embedding = nn.Embedding(len(vocabulary), 4)
vectors = embedding(sentence_ids)
for word, number, vector in zip(sentence, sentence_ids.tolist(), vectors, strict=True):
    print(f"{word:8} id {number} ", *(f"{entry:6.2f}" for entry in vector.tolist()))
    assert vector.equal(embedding.weight[number])

# %% [markdown]
# ## By hand
#
# The network's notes are a vector h, its **state**. At each step t, one layer mixes the
# old state with the new input, and the same weights serve every step:
#
#     hₜ = tanh(W_ih xₜ + W_hh hₜ₋₁ + b)
#
# Here is an RNN of one neuron, without a bias. It hears a 1, and then silence.

# %%
w_ih, w_hh = 1.0, 0.5
heard = [1.0, 0.0, 0.0]

h, states = 0.0, []
for x in heard:
    h = math.tanh(w_ih * x + w_hh * h)
    states.append(h)
    print(f"x = {x:g}   h = {h:.3f}")

# %% [markdown]
# The last state still holds an echo of the first input. To learn, we need to know how
# much it depends on that input. The chain rule gives one factor for each step back:
# the slope of tanh, which is 1 − h², times the weight on the way in. This is ordinary
# backpropagation, but here it is called **backpropagation through time**.

# %%
slope = 1.0  # of the last state, with respect to itself
slope *= (1 - states[2] ** 2) * w_hh  # back to the second state
slope *= (1 - states[1] ** 2) * w_hh  # back to the first state
slope *= (1 - states[0] ** 2) * w_ih  # back to the first input
print(f"∂h₃/∂x₁ = {slope:.4f}")

# %% [markdown]
# ## By the engine
#
# `nn.RNN` runs that loop, with one row of input for each step. Open the page that this
# saves to watch the gradient walk back through time.

# %%
rnn = nn.RNN(input_size=1, hidden_size=1, bias=False)
nn.init.constant_(rnn.weight_ih_l0, w_ih)
nn.init.constant_(rnn.weight_hh_l0, w_hh)
inputs = pn.tensor([[x] for x in heard], requires_grad=True)

with pn.explain() as trace:
    outputs, _ = rnn(inputs)
    outputs[2, 0].backward()

print(trace.why(outputs, (2, 0)))  # u is the input's share, W_ih x
assert pn.allclose(outputs.flatten(), pn.tensor(states))
assert inputs.grad is not None
print(f"The engine's ∂h₃/∂x₁ = {inputs.grad[0, 0].item():.4f}")
assert math.isclose(inputs.grad[0, 0].item(), slope, abs_tol=1e-5)
show(trace, "through-time", title="Backpropagation through time")

# %% [markdown]
# ## A language model
#
# How likely is a sentence? Take it a word at a time:
#
#     P(w₁ w₂ w₃ …) = P(w₁) × P(w₂ after w₁) × P(w₃ after w₁ w₂) × …
#
# This is the **autoregressive factorisation**. Each factor is a choice among the words
# of the vocabulary, which is a job for softmax and cross-entropy. Any text supplies its
# own labels: at each place, the right answer is the next word.
#
# `RecurrentLM` is an embedding, an RNN, and a linear layer that scores the next word.
# `@pn.capture` only makes the step faster: it records the work once and then replays it.

# %%
model = RecurrentLM(len(vocabulary), kind="rnn", width=16)
optimizer = pn.optim.Adam(model.parameters(), lr=0.01)


@pn.capture
def train_step() -> None:
    optimizer.zero_grad()
    logits = model(ids[:, :-1])  # (sentences, places, vocabulary)
    F.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten()).backward()
    optimizer.step()


for _ in range(500):
    train_step()

logits = model(ids[3:4, :-1])[0]
probs = F.softmax(logits, dim=-1)
factors = [probs[t, word].item() for t, word in enumerate(sentence_ids[1:].tolist())]
print(*sentence[1:])
print(" × ".join(f"{p:.2f}" for p in factors), f"= {math.prod(factors):.3f}, or about 1/16")

total_loss = F.cross_entropy(logits, sentence_ids[1:], reduction="sum").item()
assert math.isclose(math.prod(factors), math.exp(-total_loss), rel_tol=1e-4)
assert abs(math.prod(factors) - 1 / 16) < 0.015

figure = plots.plot_attention(
    probs, sentence[:-1], vocabulary, xlabel="next word", ylabel="word just read"
)
show(figure, "next-word")

# %% [markdown]
# Look at the picture's last row. The model has just read "dogs", and yet it expects
# "sleeps". Its state has carried the singular "cat" across three words.

# %% [markdown]
# ## Gradients vanish or explode
#
# With many neurons, one step back in time multiplies the gradient by a matrix:
#
#     ∂hₜ/∂hₜ₋₁ = diag(1 − hₜ²) W_hh
#
# The first factor is a **diagonal matrix**, which scales each row of W_hh by its own
# neuron's slope. It is a common mistake to treat it as one number, or as a plain vector.

# %%
W = pn.tensor([[0.5, -1.0], [0.8, 0.3]])
old = pn.tensor([1.0, -0.5])
slopes = 1 - pn.tanh(W @ old) ** 2
right = (pn.eye(2) * slopes) @ W
wrong = slopes * W  # a plain vector scales the columns

for row in range(2):
    before = old.clone().requires_grad_()
    pn.tanh(W @ before)[row].backward()
    assert before.grad is not None
    for name, matrix_row in [("autograd", before.grad), ("right", right[row])]:
        print(name, *(f"{entry:6.3f}" for entry in matrix_row.tolist()), end="    ")
    print("wrong", *(f"{entry:6.3f}" for entry in wrong[row].tolist()))
    assert pn.allclose(right[row], before.grad, atol=1e-5)
    assert not pn.allclose(wrong[row], before.grad, atol=0.01)

# %% [markdown]
# Multiply by a number 29 times, and it matters a great deal whether that number is 0.8
# or 1.3. A matrix has several such numbers, its **eigenvalues**: the factors by which it
# stretches its own special directions. The size of the largest is its **spectral
# radius**. We give W_hh a chosen radius, put a loss on the last of 30 states, and let
# `pn.diagnose` measure the gradient that reaches each one.


# %%
def with_radius(radius: float) -> nn.RNN:
    layer = nn.RNN(input_size=16, hidden_size=16)
    nn.init.zeros_(layer.bias_ih_l0)
    nn.init.zeros_(layer.bias_hh_l0)
    nn.init.orthogonal_(layer.weight_hh_l0, gain=radius)  # turn, then stretch by radius
    eigenvalues = np.linalg.eigvals(layer.weight_hh_l0.tolist())
    assert math.isclose(max(abs(eigenvalues)), radius, rel_tol=1e-4)
    return layer


def gradient_norms(layer: nn.Module, inputs: pn.Tensor) -> list[float]:
    with pn.diagnose(layer) as report:
        outputs, _ = layer(inputs)
        outputs[-1, 0].backward()
    return report.time_norms["l0"]


silence, noise = pn.zeros(30, 16), 4 * pn.randn(30, 16)
explosive = with_radius(1.3)
norms = {
    "radius 1.3": gradient_norms(explosive, silence),
    "radius 0.8": gradient_norms(with_radius(0.8), silence),
    "radius 1.3, loud inputs": gradient_norms(with_radius(1.3), noise),
}
print("The gradient's norm at step", *(f"{t:>9}" for t in (30, 20, 10, 1)))
for name, by_step in norms.items():
    print(f"{name:27}", *(f"{by_step[t - 1]:9.3g}" for t in (30, 20, 10, 1)))

assert math.isclose(norms["radius 1.3"][0], 1.3**29, rel_tol=0.01)
assert math.isclose(norms["radius 0.8"][0], 0.8**29, rel_tol=0.01)
assert norms["radius 1.3, loud inputs"][0] < 0.01
title = "The gradient travels right to left"
show(plots.plot_gradient_norms(norms, by="time step", title=title), "radius")

# %% [markdown]
# Below 1 the gradient **vanishes** in the end, and the early words teach the network nothing.
# Above 1 it can **explode**, but it need not. In silence every slope of tanh is 1. Loud
# inputs push tanh to its flat ends, and then the same radius lets the gradient vanish.
#
# An explosion has an easy cure, called **clipping**. If the gradient is longer than some
# limit, keep its direction and shorten it to that limit.

# %%
gradient, limit = [30.0, -40.0], 5.0
length = math.hypot(*gradient)
print(gradient, "is clipped to", [g * min(1, limit / length) for g in gradient])

found = nn.utils.clip_grad_norm_(explosive.parameters(), limit).item()
left = nn.utils.clip_grad_norm_(explosive.parameters(), limit).item()
print(f"The exploding RNN's gradient had length {found:.0f}, and now has length {left:.0f}.")
assert found > 1000
assert math.isclose(left, limit, rel_tol=1e-3)

# %% [markdown]
# ## Gates
#
# Clipping cannot bring back a gradient that has vanished. For that, the state needs a
# way from one step to the next that avoids W_hh and tanh. A **gate** is a layer with a
# sigmoid, so its outputs lie between 0 (shut) and 1 (open). Below, each of f, i, g, o,
# z, n and r comes from a layer of its own, which reads the input and the old h.
#
# The **LSTM** (long short-term memory) has a second state, the cell c:
#
#     c ← f × c + i × g      f: how much to keep, i: how much to write, g: what to write
#     h ← o × tanh(c)        o: how much to show
#
# The **GRU** (gated recurrent unit) does without a cell:
#
#     h ← z × h + (1 − z) × n      z: how much to keep, n: what to write
#                                  r: how much of the old h goes into n
#
# Take one step of each by hand, with one neuron whose weights are all 1.


# %%
def sigmoid(z: float) -> float:
    return 1 / (1 + math.exp(-z))


x, h, c = 1.0, 0.5, 2.0
i = f = o = z = r = sigmoid(x + h)  # equal only because their weights are
g = math.tanh(x + h)
lstm_h = o * math.tanh(f * c + i * g)
n = math.tanh(x + r * h)
gru_h = z * h + (1 - z) * n
print(f"The new h is {lstm_h:.4f} in the LSTM, and {gru_h:.4f} in the GRU.")

lstm, gru = nn.LSTMCell(1, 1, bias=False), nn.GRUCell(1, 1, bias=False)
for weight in [*lstm.parameters(), *gru.parameters()]:
    nn.init.ones_(weight)
x_in, h_in, c_in = pn.tensor([[x], [h], [c]])
assert math.isclose(lstm(x_in, (h_in, c_in))[0].item(), lstm_h, abs_tol=1e-5)
assert math.isclose(gru(x_in, h_in).item(), gru_h, abs_tol=1e-5)

# %% [markdown]
# While the keeping gate, f or z, is near 1, the memory passes on almost unchanged. So
# does the gradient, on its way back.

# %% [markdown]
# ## Experiment
#
# Here is a test of memory: read random tokens of 8 kinds, and then name the first one.
# Guessing gives a loss of ln 8 = 2.08. `GAP` is how many tokens come in between. How long
# a gap can each network learn to cross?

# %%
GAP = 30  # try 5 or 60


def learn_to_remember(kind: str) -> list[float]:
    model = RecurrentLM(8, kind, width=32)
    if kind != "rnn":  # entries 32 to 63 of the bias belong to the keeping gate: open it
        nn.init.constant_(model.recurrent.bias_hh_l0[32:64], 3.0)
    optimizer = pn.optim.Adam(model.parameters(), lr=0.005)

    @pn.capture
    def step(tokens: pn.Tensor) -> pn.Tensor:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(tokens)[:, -1], tokens[:, 0])
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return loss

    losses = pn.stack([step(pn.randint(0, 8, (32, 1 + GAP))) for _ in range(1500)])
    means: list[float] = losses.view(-1, 50).mean(dim=1).tolist()  # of 50 steps each
    return means


curves = {kind.upper(): learn_to_remember(kind) for kind in ("rnn", "lstm", "gru")}
for name, curve in curves.items():
    print(f"{name:4} ends with a loss of {curve[-1]:.2f}")

title = f"Remembering across {GAP} tokens"
show(plots.plot_series(curves, range(50, 1501, 50), ylabel="loss", title=title), "memory")

# %% [markdown]
# ## Exercise
#
# Write one step of an RNN with any number of neurons. The input's share, W_ih x, has been
# worked out for you: it is `inputs`. `weight` is W_hh, with a row for each neuron, and `f`
# is the activation, which takes one number. When it passes, the language model runs on it.


# %%
def my_rnn_cell(
    f: Callable[[float], float],
    inputs: list[float],
    h: list[float],
    weight: list[list[float]],
    bias: list[float],
) -> list[float]:
    """The new state: entry j is f(inputs[j] + weight[j]·h + bias[j])."""
    raise NotImplementedError


verdict = pn.check_kernel("rnn_cell", my_rnn_cell)
print(verdict)
if verdict:
    with pn.use_kernel("rnn_cell", my_rnn_cell):
        written = pn.generate(model, ids[:1, :1], max_new_tokens=6, do_sample=True)
    print("Your cell wrote:", *(vocabulary[word] for word in written[0, 1:].tolist()))
