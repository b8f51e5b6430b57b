# %% [markdown]
# # Momentum and Adam take better steps downhill
#
# The gradient says which way is down. An **optimizer** decides what step to take. Here
# are the three that you will meet most, racing down the same valley.

# %%
import math
from typing import Any

import pyneuro as pn
from pyneuro import plots
from pyneuro.teach.course import show
from pyneuro.teach.solutions.optimizers import grade

# %% [markdown]
# ## Plain descent in a narrow valley
#
# **SGD**, or stochastic gradient descent, is the rule that you know: w ← w − η g, where
# g is the gradient. ("Stochastic" means that g usually comes from a random minibatch.)
#
# This loss curves 25 times as sharply across the valley as along it. A rate that is
# safe across the valley makes slow progress along it.


# %%
def valley(w: pn.Tensor) -> pn.Tensor:
    return (w[0] ** 2 + 25 * w[1] ** 2) / 2


def walk(kind: type[pn.optim.Optimizer], steps: int = 30, **settings: Any) -> pn.Tensor:
    """The places that an optimizer visits, one in each row."""
    w = pn.tensor([-8.0, 1.0], requires_grad=True)
    optimizer = kind([w], **settings)
    path = [w.tolist()]
    for _ in range(steps):
        optimizer.zero_grad()
        valley(w).backward()
        optimizer.step()
        path.append(w.tolist())
    return pn.tensor(path)


for rate in (0.02, 0.07, 0.09):
    end = walk(pn.optim.SGD, lr=rate)[-1]
    print(f"η = {rate}: after 30 steps the loss is {valley(end).item():,.3f}")

# %% [markdown]
# ## Momentum
#
# Let the weights roll like a ball. The **velocity** v keeps a share μ of itself at each
# step, and gains the new gradient. Pushes that keep their direction build up, and
# pushes that alternate cancel.
#
#     v ← μ v + g        w ← w − η v
#
# By hand, for the first weight, whose gradient is just w:

# %%
w, v = -8.0, 0.0
for step in (1, 2, 3):
    v = 0.7 * v + w
    w = w - 0.03 * v
    print(f"step {step}: v = {v:7.3f}, w = {w:.3f}")

engine = walk(pn.optim.SGD, steps=3, lr=0.03, momentum=0.7)[-1, 0].item()
print(f"by the engine:       w = {engine:.3f}")
assert math.isclose(w, engine, abs_tol=1e-4)

# %% [markdown]
# Some books put the rate inside the velocity: v ← μ v + η g, and w ← w − v. That is
# the same only while η stays fixed. Drop η to 0 for a third step, with g always 1.
# Our form, which the PyTorch library uses too, stops at once. The other coasts on.


# %%
def distances(rates: list[float]) -> tuple[float, float]:
    ours = theirs = v_ours = v_theirs = 0.0
    for rate in rates:
        v_ours, v_theirs = 0.9 * v_ours + 1, 0.9 * v_theirs + rate
        ours, theirs = ours + rate * v_ours, theirs + v_theirs
    print(f"rates {rates}: ours moves {ours:.3f}, the other {theirs:.3f}")
    return ours, theirs


steady, dropped = distances([0.1, 0.1, 0.1]), distances([0.1, 0.1, 0.0])
assert math.isclose(*steady)
assert dropped[1] > 1.5 * dropped[0]

# %% [markdown]
# ## Adam
#
# **Adam** gives each weight a step size of its own. It keeps a running average m of
# the gradient, and another, v, of its square. Dividing by √v cancels the gradient's
# scale, so steep and gentle directions move at the same pace.
#
#     m ← 0.9 m + 0.1 g            m̂ = m / (1 − 0.9ᵗ)
#     v ← 0.999 v + 0.001 g²       v̂ = v / (1 − 0.999ᵗ)
#     w ← w − η m̂ / (√v̂ + ε)
#
# The averages start at 0, so at first they are too small. √v falls further short than m,
# which would make the step too large. The divisions on the right repair that, with t for
# the number of the step. They are the **bias correction**. The tiny ε = 10⁻⁸ only
# prevents a division by 0. Here is the first step, with η = 0.1:

# %%
print(" gradient   by hand   by the engine   without the correction")
for g in (0.001, 1.0, 1000.0):
    m, v = 0.1 * g, 0.001 * g**2
    m_hat, v_hat = m / (1 - 0.9), v / (1 - 0.999)
    by_hand = 0.1 * m_hat / (math.sqrt(v_hat) + 1e-8)
    uncorrected = 0.1 * m / (math.sqrt(v) + 1e-8)

    weight = pn.tensor([0.0], requires_grad=True)
    (g * weight).sum().backward()  # a loss whose slope is g
    pn.optim.Adam([weight], lr=0.1).step()

    print(f"{g:9g} {by_hand:9.4f} {-weight.item():15.4f} {uncorrected:24.4f}")
    assert round(by_hand, 4) == round(-weight.item(), 4) == 0.1

# %% [markdown]
# The first step has size η, whatever the size of the gradient. That is why one rate,
# such as 0.001, works with Adam for so many different models. The engine can show its
# working for a step, too:

# %%
weight = pn.tensor([1.0], requires_grad=True)
adam = pn.optim.Adam([weight], lr=0.1)
(4 * weight).sum().backward()
with pn.explain() as trace:
    adam.step()
print(trace)

# %% [markdown]
# ## The race
#
# The picture is a map of the valley, whose lines join places of equal loss. SGD zigzags
# and then crawls. Momentum gathers speed along the floor. Adam sets off diagonally,
# since it moves both weights equally at first.

# %%
paths = {
    "SGD": walk(pn.optim.SGD, lr=0.07),
    "momentum": walk(pn.optim.SGD, lr=0.03, momentum=0.7),
    "Adam": walk(pn.optim.Adam, lr=0.35),
}
final = {name: valley(path[-1]).item() for name, path in paths.items()}
for name, loss in final.items():
    print(f"{name:<9} loss after 30 steps {loss:.4f}")
assert final["momentum"] < final["SGD"] / 10

figure, (ax,) = plots.panels(1, size=(10, 3.8))  # wide, to keep the valley's true shape
show(plots.plot_contours(valley, paths, (-9, 2), (-1.6, 1.6), ax=ax), "race")

# %% [markdown]
# One valley does not settle which is best. Adam earns its place in real networks, where
# millions of weights have gradients of very different sizes and nobody can tune a rate
# for each.

# %% [markdown]
# ## Experiment
#
# Change `MOMENTUM`. At 0 this is plain SGD. What happens when the ball has almost no
# friction?

# %%
MOMENTUM = 0.9  # try 0.0, 0.6 or 0.99

path = walk(pn.optim.SGD, steps=60, lr=0.03, momentum=MOMENTUM)
print(f"The loss after 60 steps is {valley(path[-1]).item():.2g}")

figure, (ax,) = plots.panels(1, size=(10, 3.2), title=f"Momentum {MOMENTUM}")
show(plots.plot_contours(valley, path, (-9, 9), (-1.6, 1.6), ax=ax), "your-path")

# %% [markdown]
# ## Exercise
#
# Write one step of Adam for one weight, with the constants above. `t` is 1 on the first
# step. Return the new w, m and v. The m and v to return are the uncorrected ones.


# %%
def my_adam(w: float, g: float, m: float, v: float, t: int, rate: float) -> tuple[float, ...]:
    """The new (w, m, v)."""
    raise NotImplementedError


verdict = grade(my_adam)
print(verdict)
