# %% [markdown]
# # Small weights keep a model from learning the noise
#
# A model with enough parameters can fit its examples perfectly and still be useless on
# new ones. **Regularization** holds it back, by making large weights cost something.

# %%
import math

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import plots
from pyneuro.teach.course import show
from pyneuro.teach.solutions.regularization import grade

pn.manual_seed(0)

# %% [markdown]
# ## Overfitting
#
# We take 12 noisy points from a smooth wave, and fit a weighted sum of x, x², … x¹¹.
# With the bias that makes 12 parameters, enough to hit every point. The model then
# learns the noise as well as the wave, which is called **overfitting**. Only held-out
# points reveal it.


# %%
def noisy_wave(count: int) -> tuple[pn.Tensor, pn.Tensor]:
    x = pn.linspace(-1, 1, count, dtype=pn.float64)
    return x, (3 * x).sin() + 0.2 * pn.randn(count, dtype=pn.float64)


def powers(x: pn.Tensor) -> pn.Tensor:
    return pn.stack([x.double() ** n for n in range(1, 12)], dim=1)


x, y = noisy_wave(12)
held_x, held_y = noisy_wave(50)


def judge(model: pn.models.Ridge) -> tuple[float, float]:
    """Fit the model, and give its errors on the training and the held-out points."""
    model.fit(powers(x), y)
    seen = F.mse_loss(model(powers(x)), y).item()
    unseen = F.mse_loss(model(powers(held_x)), held_y).item()
    print(f"MSE on the training points {seen:.3f}, on the held-out points {unseen:.3f}")
    print(f"The largest weight is {model.weight.abs().max().item():.1f}")
    return seen, unseen


free = pn.models.LinearRegression(11)
free_seen, free_unseen = judge(free)
assert free_seen < 0.001 < 0.1 < free_unseen

# %% [markdown]
# ## By hand: the size of a list of weights
#
# To swerve through every point, that model needed huge weights. We can charge for them
# once we have a measure of their size. Such a measure is a **norm**:
#
#     ‖w‖ₚ = (Σ |w|ᵖ)^(1/p)
#
# With p = 1 it adds up the sizes, and is called **L1**. With p = 2 it is the length of
# the arrow, **L2**. As p grows it approaches the largest size. Do not leave out the bars,
# which drop the sign: without them, the weights 3 and −4 would have an L1 "size" of −1.

# %%
w = [3.0, -4.0]
norms = []
for p in (1, 2, 50):
    norms.append(sum(abs(w_i) ** p for w_i in w) ** (1 / p))
    engine = pn.linalg.vector_norm(pn.tensor(w), p).item()
    print(f"p = {p:2}: by hand {norms[-1]:.3f}, by the engine {engine:.3f}")
    assert math.isclose(norms[-1], engine, rel_tol=1e-5)
assert [round(norm, 3) for norm in norms] == [7, 5, 4]

show(plots.plot_norms(title="The weights whose norm is 1"), "norms")

# %% [markdown]
# The picture has p = 0.5 too. Below 1 the formula is not a true norm: by that measure,
# a straight line is no longer the shortest way between two points.

# %% [markdown]
# ## Ridge: charge for the squares
#
# **Ridge regression** adds the squared L2 norm to the loss, at a price α:
#
#     L = Σ (ŷ − y)² + α Σ w²
#
# It fits the training points less well, and the held-out points much better.

# %%
ridge = pn.models.Ridge(11, alpha=0.01)
ridge_seen, ridge_unseen = judge(ridge)
assert ridge_seen > free_seen
assert ridge_unseen < free_unseen / 2

figure, (left, right) = plots.panels(2)
plots.plot_fit(x, y, lambda x: free(powers(x)), title="No penalty", ax=left)
plots.plot_fit(x, y, lambda x: ridge(powers(x)), title="Ridge", ax=right)
show(figure, "overfitting")

# %% [markdown]
# ## Lasso: charge for the sizes
#
# The **lasso** uses the L1 norm instead:
#
#     L = Σ (ŷ − y)² / (2N) + α Σ |w|
#
# Squaring makes a small weight almost free, so ridge keeps them all. The lasso charges
# the same for the last little bit as for the first, so a weight that does not earn its
# keep ends at exactly 0. In these data only three of the eight inputs matter.

# %%
true_weights = pn.tensor([3.0, 0.0, 0.0, -2.0, 0.0, 0.0, 1.0, 0.0])
table = pn.randn(60, 8)
target = table @ true_weights + 0.5 * pn.randn(60)

by_ridge, by_lasso = pn.models.Ridge(8, alpha=5.0), pn.models.Lasso(8, alpha=0.2)
by_ridge.fit(table, target)
by_lasso.fit(table, target)

found = {"truth": true_weights, "ridge": by_ridge.weight[0], "lasso": by_lasso.weight[0]}
for name, weights in found.items():
    print(name, *(f"{value:7.3f}" if value else "      0" for value in weights.tolist()))
assert (found["ridge"] != 0).all()
assert pn.equal(found["lasso"] == 0, true_weights == 0)

# %% [markdown]
# The picture shows why, for two weights. Give the weights a budget, which is a circle
# for L2 and a diamond for L1. The best weights within it are where the loss's rings
# first touch it. A diamond is often touched at a corner, where one weight is 0.


# %%
def bowl(w: pn.Tensor) -> pn.Tensor:
    return (w[0] - 1.8) ** 2 + 1.5 * (w[1] - 0.45) ** 2


angles = pn.linspace(0, 2 * math.pi, 721)
circle = pn.stack([angles.cos(), angles.sin()])
figure, axes = plots.panels(2, size=(5.2, 3.9))
for p, ax in zip((2, 1), axes, strict=True):
    edge = circle / pn.linalg.vector_norm(circle, p, dim=0)
    w1, w2 = edge[:, bowl(edge).argmin()].tolist()
    plots.plot_contours(bowl, None, (-1.3, 2.7), (-1.4, 1.6), ax=ax)
    plots.plot_norms([p], title=f"Best: ({w1:.2f}, {w2:.2f})", ax=ax)
    ax.plot(w1, w2, "o", color="black", markersize=9)
show(figure, "budgets")

# %% [markdown]
# ## How to reach exactly zero
#
# The slope of |w| is +1 or −1, so it is tempting to step by that. But a step of fixed
# size jumps over 0, and then back again, for ever. The lasso uses a **soft threshold**
# instead: move towards 0 by the same amount, but stop on reaching it.

# %%
by_slope, by_threshold = [0.25], [0.25]
for _ in range(7):
    by_slope.append(by_slope[-1] - math.copysign(0.1, by_slope[-1]))
    by_threshold.append(F.softshrink(pn.tensor(by_threshold[-1]), 0.1).item())

print("by the slope:    ", *(f"{value:5.2f}" for value in by_slope))
print("by the threshold:", *(f"{value:5.2f}" for value in by_threshold))
assert by_slope[-1] * by_slope[-2] < 0
assert by_threshold[-1] == 0

# %% [markdown]
# ## Weight decay
#
# Networks usually get their penalty from the optimizer. Adding λ w² / 2 to the loss
# adds λ w to the gradient. With plain SGD, that is the same as shrinking each weight
# by the share η λ at every step, which is called **weight decay**.
#
# With Adam the two are not the same, because Adam rescales the gradient, penalty and
# all. **AdamW** shrinks the weights directly. Here is one step with η = 0.1 and
# λ = 0.5, on a flat loss, so every weight should lose 5%.

# %%
after = {}
for kind in (pn.optim.SGD, pn.optim.Adam, pn.optim.AdamW):
    weights = pn.tensor([10.0, 1.0, 0.1], requires_grad=True)
    weights.grad = pn.zeros(3)
    kind([weights], lr=0.1, weight_decay=0.5).step()
    after[kind.__name__] = [round(value, 3) for value in weights.tolist()]
    print(f"{kind.__name__:<5} takes [10, 1, 0.1] to {after[kind.__name__]}")

assert after["SGD"] == after["AdamW"] == [9.5, 0.95, 0.095]
assert after["Adam"] == [9.9, 0.9, 0.0]

# %% [markdown]
# Adam took the same 0.1 from each, which barely touched the large weight and wiped out
# the small one. So when you want weight decay with Adam, use AdamW.

# %% [markdown]
# ## Experiment
#
# Change `ALPHA`. Too little lets the model overfit, and too much flattens it, which is
# **underfitting**. Which value does best on the held-out points?

# %%
ALPHA = 1.0  # try 1e-7, 0.001 or 100.0

yours = pn.models.Ridge(11, alpha=ALPHA)
judge(yours)
figure = plots.plot_fit(x, y, lambda x: yours(powers(x)), held_out=(held_x, held_y))
figure.suptitle(f"α = {ALPHA:g}")
show(figure, "your-fit")

# %% [markdown]
# ## Exercise
#
# Write the soft threshold for one weight, which may have either sign.


# %%
def my_soft_threshold(w: float, amount: float) -> float:
    """Move w towards 0 by `amount`, and stop at 0."""
    raise NotImplementedError


verdict = grade(my_soft_threshold)
print(verdict)
