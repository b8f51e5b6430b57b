# %% [markdown]
# # Backpropagation finds every slope in one pass
#
# Gradient descent needs the slope of the loss along every weight, even one that is
# buried many layers deep. This lesson opens up `backward()`, which finds them.

# %%
import math
from collections.abc import Callable

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn, plots
from pyneuro.teach.course import show
from pyneuro.teach.solutions.backprop import grade

pn.manual_seed(0)

# %% [markdown]
# ## The chain rule
#
# If z moves 3 times as fast as w, and L moves 4 times as fast as z, then L moves 12
# times as fast as w. Along a chain, slopes multiply:
#
#     ∂L/∂w = ∂L/∂z × ∂z/∂w
#
# Take z = 3w − 1 and L = z², whose slope is 2z. As the engine calculates, it records
# each operation in a **graph**. `backward()` walks that graph from the end to the
# start, multiplying as it goes.

# %%
w = pn.tensor(1.0, requires_grad=True)
tripled = 3 * w
z = tripled - 1
tripled.retain_grad()  # keep these slopes too, for the picture
z.retain_grad()
L = z**2
L.backward()

print(f"by hand 2z × 3 = {2 * z.item() * 3}, by the engine {w.grad}")
assert w.grad == 12
show(plots.plot_graph(L, {"w": w, "3w": tripled, "z": z, "L": L}), "chain")

# %% [markdown]
# ## By hand: forward
#
# This network has 2 inputs, 2 hidden neurons and 1 output, all sigmoids, and no
# biases. The hidden neurons give h, and the last one gives a. The right answer is
# y = 1, so the cross-entropy is −ln a. On the way forward we keep every value, because
# the way back will need them.

# %%
x, y = [1.0, 0.5], 1.0
W1 = [[0.4, -0.6], [0.2, 0.8]]
W2 = [1.0, -1.5]


def sigmoid(z: float) -> float:
    return 1 / (1 + math.exp(-z))


def forward(W1: list[list[float]]) -> tuple[list[float], float, float]:
    h = [sigmoid(row[0] * x[0] + row[1] * x[1]) for row in W1]
    a = sigmoid(W2[0] * h[0] + W2[1] * h[1])
    return h, a, -math.log(a)


h, a, loss = forward(W1)
print(f"hidden {h[0]:.4f} and {h[1]:.4f}, output {a:.4f}, loss {loss:.4f}")

# %% [markdown]
# ## By hand: backward
#
# A neuron's **delta**, δ, is the slope of the loss along its weighted sum z. It is that
# neuron's share of the blame. Three rules give every slope in the network:
#
#     at the output        δ = a − y
#     in a hidden layer    δ = (Wᵀ δ of the next layer) × σ′(z)
#     for a weight         ∂L/∂w = δ of its neuron × its input
#
# The first is the p − y of the lesson on losses. In the second, Wᵀ is the next layer's
# matrix with rows and columns swapped: blame flows back along the weights that carried
# the signal forward. σ′ is the sigmoid's slope, which is h (1 − h) for an output h.

# %%
delta_out = a - y
delta_hidden = [W2[j] * delta_out * h[j] * (1 - h[j]) for j in range(2)]

grad_W2 = [delta_out * h_j for h_j in h]
grad_W1 = [[delta * x_i for x_i in x] for delta in delta_hidden]

print(f"δ at the output  {delta_out:.4f}")
print("δ in the hidden ", [round(delta, 4) for delta in delta_hidden])
print("∂L/∂W2", [round(slope, 4) for slope in grad_W2])
print("∂L/∂W1", [[round(slope, 4) for slope in row] for row in grad_W1])

# %% [markdown]
# ## By the engine
#
# The engine gets the same deltas and the same slopes. Open the page to watch values
# flow forward and gradients flow back.

# %%
inputs = pn.tensor(x)
weights1 = pn.tensor(W1, requires_grad=True)
weights2 = pn.tensor([W2], requires_grad=True)

with pn.explain() as trace:
    z1 = F.linear(inputs, weights1)
    hidden = pn.sigmoid(z1)
    z2 = F.linear(hidden, weights2)
    output = pn.sigmoid(z2)
    surprise = -output.log()  # the loss
    z1.retain_grad()
    z2.retain_grad()
    surprise.backward()

checks = [(z2, [delta_out]), (z1, delta_hidden), (weights2, [grad_W2]), (weights1, grad_W1)]
for tensor, by_hand in checks:
    assert tensor.grad is not None
    assert pn.allclose(tensor.grad, pn.tensor(by_hand), atol=1e-6)

assert z1.grad is not None
print(trace.why(z1.grad, 0))
show(trace, "steps", title="Backpropagation through a 2-2-1 network")

# %% [markdown]
# ## Why not simply nudge each weight?
#
# We could find a slope by nudging one weight up and down and running the network each
# time. That is **numeric differentiation**, and it makes a good check.

# %%
nudge = 1e-5
up = forward([[W1[0][0] + nudge, W1[0][1]], W1[1]])[2]
down = forward([[W1[0][0] - nudge, W1[0][1]], W1[1]])[2]
numeric = (up - down) / (2 * nudge)
print(f"by nudging {numeric:.6f}, by backpropagation {grad_W1[0][0]:.6f}")
assert math.isclose(numeric, grad_W1[0][0], rel_tol=1e-6)

# %% [markdown]
# But it takes two runs for every weight. A run costs one multiplication a weight. The
# way back costs two more, one to pass δ on and one for the weight's slope. So
# backpropagation gets all the slopes for about three runs, however many there are.

# %%
for n in (6, 1000, 1_000_000):
    print(f"{n:,} weights: {2 * n * n:,} multiplications by nudging, against {3 * n:,}")

# %% [markdown]
# ## Vanishing gradients
#
# At each layer on the way back, δ is multiplied by the sigmoid's slope, which is 0.25
# at most. After ten layers very little is left, and the first layers hardly learn.
# `pn.diagnose` measures the size, or **norm**, of each layer's gradient.

# %%
WIDTH = 24
batch, targets = pn.randn(16, WIDTH), pn.randn(16, WIDTH)
Start = Callable[[pn.Tensor], pn.Tensor]  # a way to fill a matrix with first weights


def gradient_norms(bend: type[nn.Module], start: Start, depth: int = 10) -> list[float]:
    model = nn.Sequential()
    for _ in range(depth):
        layer = nn.Linear(WIDTH, WIDTH, bias=False)
        start(layer.weight)
        model.extend([layer, bend()])
    with pn.diagnose(model) as report:
        F.mse_loss(model(batch), targets).backward()
    return list(report.gradient_norms.values())


norms = {
    "sigmoid": gradient_norms(nn.Sigmoid, nn.init.xavier_uniform_),
    "tanh": gradient_norms(nn.Tanh, nn.init.xavier_uniform_),
}
for name, sizes in norms.items():
    print(f"{name:<8} first layer {sizes[0]:.7f}, last layer {sizes[-1]:.7f}")
assert norms["sigmoid"][0] < norms["sigmoid"][-1] / 10_000
assert norms["tanh"][0] > norms["tanh"][-1] / 10
show(plots.plot_gradient_norms(norms, title="Ten layers deep"), "fading")

# %% [markdown]
# ## Where to start the weights
#
# Tanh did well because its slope reaches 1, and because its weights started at the
# right size. They must start random, or all the neurons of a layer would learn the
# same thing. They can be **uniform**, equally likely anywhere in a range, or
# **normal**, from a bell curve. The size matters more than the shape: too small and
# the signal dies away, too large and tanh is pushed onto its flat ends.
#
# **Xavier** initialisation keeps the signal's size about the same through a layer. It
# draws uniformly between plus and minus √(6 / (inputs + outputs)).

# %%
bound = math.sqrt(6 / (WIDTH + WIDTH))
largest = nn.init.xavier_uniform_(pn.empty(WIDTH, WIDTH)).abs().max().item()
print(f"The Xavier bound is {bound:.4f}, and the largest weight drawn is {largest:.4f}")
assert 0.95 * bound < largest < 1.001 * bound

starts: dict[str, Start] = {
    "uniform, ±0.05": lambda weight: nn.init.uniform_(weight, -0.05, 0.05),
    "Xavier": nn.init.xavier_uniform_,
    "normal, width 1": nn.init.normal_,
}
signals = {}
for name, start in starts.items():
    signal = batch
    for _ in range(5):
        signal = pn.tanh(F.linear(signal, start(pn.empty(WIDTH, WIDTH))))
    signals[name] = signal
    print(f"{name:<16} a typical output is ±{signal.abs().mean().item():.5f}")

faint, healthy, stuck = (signal.abs().mean() for signal in signals.values())
assert faint < 0.01 < healthy < 0.6 < stuck
show(plots.plot_histogram(signals, bins=13, title="After five tanh layers"), "starts")

# %% [markdown]
# ## Experiment
#
# `GAIN` multiplies Xavier's bound. At 5 the gradient grows on its way back, or
# **explodes**. Can you make it vanish instead?

# %%
GAIN = 5.0  # try 0.5, 1.5 or 10.0

sizes = gradient_norms(nn.Tanh, lambda weight: nn.init.xavier_uniform_(weight, GAIN), 20)
print(f"first layer {sizes[0]:.3g}, last layer {sizes[-1]:.3g}")

plain = gradient_norms(nn.Tanh, nn.init.xavier_uniform_, 20)
lines = {"Xavier": plain, f"gain {GAIN}": sizes}
show(plots.plot_gradient_norms(lines, title="20 tanh layers"), "your-gain")

# %% [markdown]
# ## Exercise
#
# Write the rule for a hidden layer of sigmoids. `h` has its outputs, and `deltas` the
# next layer's. `W[k][j]` is the weight from hidden neuron j to the next layer's neuron
# k. A neuron that feeds several others collects blame from all of them.


# %%
def my_deltas(h: list[float], W: list[list[float]], deltas: list[float]) -> list[float]:
    """For each hidden neuron j: (Σ over k of W[k][j] × deltas[k]) × σ′."""
    raise NotImplementedError


verdict = grade(my_deltas)
print(verdict)
