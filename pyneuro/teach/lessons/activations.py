# %% [markdown]
# # Without a bend, many layers are no better than one
#
# A neuron ends with an activation, which bends its weighted sum. This lesson shows
# the four usual bends, why a network needs one, and how far bends can take it.

# %%
import math

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import plots
from pyneuro.teach.course import show

# %% [markdown]
# ## By hand
#
# The **sigmoid**, written σ, squeezes any number into the range from 0 to 1. It is a
# switch that turns on gradually. In its formula, exp(z) is e = 2.718… to the power z.
#
#     σ(z) = 1 / (1 + exp(−z))


# %%
def sigmoid(z: float) -> float:
    return 1 / (1 + math.exp(-z))


points = [-4.0, -2.0, 0.0, 2.0, 4.0]
by_hand = [round(sigmoid(point), 3) for point in points]
print(by_hand)
assert by_hand == [0.018, 0.119, 0.5, 0.881, 0.982]

# %% [markdown]
# ## By the engine
#
# Given a tensor, an activation treats each number separately.

# %%
z = pn.tensor(points)
with pn.explain() as trace:
    a = pn.sigmoid(z)

print(a)
print(trace.why(a, 3))
assert pn.allclose(a, pn.tensor(by_hand), atol=0.001)

# %% [markdown]
# ## Four bends and their slopes
#
# - **Sigmoid** runs from 0 to 1, which suits a probability.
# - **Tanh** has the same shape, but runs from −1 to 1.
# - **ReLU** is max(0, z). It costs almost nothing to compute.
# - **GELU** is ReLU with its corner rounded. Most language models use it or a relative.
#
# The **slope** is how much the output moves when z is nudged, divided by the nudge.
# A network learns by such nudges, so a neuron on a flat stretch hardly learns at all.

# %%
bends = {"sigmoid": pn.sigmoid, "tanh": pn.tanh, "ReLU": F.relu, "GELU": F.gelu}
places = pn.tensor([-4.0, -1.0, 0.0, 1.0, 4.0], dtype=pn.float64)
nudge = 1e-6

print("slope at", *(f"{place:6g}" for place in places.tolist()))
figure, axes = plots.panels(2, 2, size=(4.2, 3.0))
slopes = {}
for (name, bend), ax in zip(bends.items(), axes, strict=True):
    slopes[name] = ((bend(places + nudge) - bend(places)) / nudge).tolist()
    print(f"{name:>8}", *(f"{slope:6.3f}" for slope in slopes[name]))
    plots.plot_functions(bend, slopes=True, xlabel="z", title=name, ax=ax)
show(figure, "four-bends")
assert round(slopes["sigmoid"][2], 3) == 0.25

# %% [markdown]
# The sigmoid is never steeper than 0.25, and far from 0 both it and tanh are flat.
# ReLU and GELU keep a slope of about 1 however large z grows. (At ReLU's corner a
# nudge to the right finds 1, and a nudge to the left would find 0.)

# %% [markdown]
# ## Why bend at all?
#
# Put two neurons side by side, and write each one's weights as a row. That table is
# a **matrix**, and `matrix @ x` takes the dot product of each row with x.
#
# Here are two such layers with no activation. The first doubles the second number,
# and the next swaps the two.

# %%
stretch = pn.tensor([[1.0, 0.0], [0.0, 2.0]])
swap = pn.tensor([[0.0, 1.0], [1.0, 0.0]])
x = pn.tensor([3.0, 1.0])

halfway = stretch @ x
result = swap @ halfway
print("in two steps:", x.tolist(), "→", halfway.tolist(), "→", result.tolist())

both = swap @ stretch  # the product of the matrices: the one on the right acts first
print("in one step: ", x.tolist(), "→", (both @ x).tolist(), "by", both.tolist())
assert halfway.tolist() == [3, 2]
assert result.tolist() == (both @ x).tolist() == [2, 3]

# %% [markdown]
# One matrix does the work of both, and the same goes for a hundred. A weighted sum
# of weighted sums is only another weighted sum.
#
# A ReLU between the layers ends that. Any one matrix gives opposite answers for x and
# −x, but this pair no longer does:

# %%
for start in (x, -x):
    print(start.tolist(), "→", (swap @ F.relu(stretch @ start)).tolist())
assert (swap @ F.relu(stretch @ -x)).tolist() != (-result).tolist()

# %% [markdown]
# ## Enough bends can make any curve
#
# The neuron ReLU(x − c) is flat until x reaches c, and then it climbs. So adding it to
# a line, with some weight, puts a corner at c and changes the slope by that weight.
# With a neuron for each corner, we can join the dots along any curve.


# %%
def curve(x: pn.Tensor) -> pn.Tensor:
    return (2 * x).sin() + x / 2


def join_the_dots(x: pn.Tensor, neurons: int) -> pn.Tensor:
    corners = pn.linspace(-3, 3, neurons + 1)
    heights = curve(corners)
    y, slope_so_far = heights[0], pn.tensor(0.0)
    for i in range(neurons):
        slope = (heights[i + 1] - heights[i]) / (corners[i + 1] - corners[i])
        y = y + (slope - slope_so_far) * F.relu(x - corners[i])
        slope_so_far = slope
    return y


def worst_error(neurons: int) -> float:
    x = pn.linspace(-3, 3, 301)
    return float((join_the_dots(x, neurons) - curve(x)).abs().max())


for neurons in (4, 16, 64):
    print(f"{neurons:2} neurons are never off by more than {worst_error(neurons):.3f}")
assert worst_error(64) < 0.01

# %% [markdown]
# This is **universal approximation**: over a bounded range, one wide enough layer can
# come as close as you like to any continuous function. It says that good weights
# exist. Finding them from examples is the subject of later lessons.

# %% [markdown]
# ## Experiment
#
# Change `NEURONS`, and count the corners in the picture. Once the fit is close, what
# does doubling the neurons do to the error?

# %%
NEURONS = 6  # try 2, 12 or 24

curves = {"the curve": curve, f"{NEURONS} ReLUs": lambda x: join_the_dots(x, NEURONS)}
title = f"The worst error is {worst_error(NEURONS):.3f}"
print(title)
show(plots.plot_functions(curves, -3, 3, title=title), "joining-the-dots")

# %% [markdown]
# ## Exercise
#
# Write GELU. It multiplies z by a gate that opens smoothly from 0 to 1:
#
#     GELU(z) = z × (1 + erf(z / √2)) / 2
#
# erf is an S-shaped function from statistics, and Python has it as `math.erf`.


# %%
def my_gelu(z: float) -> float:
    """z times its gate."""
    raise NotImplementedError


verdict = pn.check_kernel("gelu", my_gelu)
print(verdict)
