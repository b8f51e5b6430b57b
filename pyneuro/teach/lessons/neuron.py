# %% [markdown]
# # A neuron weighs its inputs and adds them up
#
# A neural network can be enormous, but it repeats one small calculation. In this
# lesson you do that calculation by hand, watch the engine do it, and see what it
# measures.

# %%
import math

import pyneuro as pn
from pyneuro import plots
from pyneuro.teach.course import show
from pyneuro.teach.solutions.neuron import grade

# %% [markdown]
# ## By hand
#
# A neuron receives some numbers, its **inputs** x. It has a **weight** w for each
# one, which says how much that input counts, for or against. It multiplies each
# input by its weight, adds the products, and adds one more number, its **bias** b:
#
#     z = w₁x₁ + w₂x₂ + w₃x₃ + b
#
# Last comes an **activation**, a fixed function that turns z into the output. The
# simplest is ReLU: a positive z passes through, and a negative z becomes 0.

# %%
x = [1.0, 0.0, 2.0]
w = [0.5, -1.0, 0.25]
b = -0.5

z = w[0] * x[0] + w[1] * x[1] + w[2] * x[2] + b
output = max(0.0, z)

print(f"z = {z}, and the output is {output}")
assert z == output == 0.5  # an assert stops the program if its claim is false

# %% [markdown]
# The inputs come from outside. The weights and the bias belong to the neuron, and
# are called its **parameters**. To train a network is to choose its parameters.

# %% [markdown]
# ## By the engine
#
# pyneuro keeps numbers in **tensors**, which are lists that can do arithmetic.
# Multiplying two lists pair by pair and adding up is called the **dot product**.
# It is written w·x in mathematics and `w @ x` in Python.
#
# Inside `pn.explain()`, the engine writes down its working.

# %%
inputs, weights = pn.tensor(x), pn.tensor(w)

with pn.explain() as trace:
    weighted_sum = weights @ inputs
    total = weighted_sum + b
    activation = pn.relu(total)

print(trace)
assert activation.item() == output  # item() takes the number out of a tensor

# %% [markdown]
# You can ask a trace about any number in it. Which inputs made the weighted sum?

# %%
print(trace.why(weighted_sum))

# %% [markdown]
# ## The dot product measures likeness
#
# Draw a list of two numbers as an arrow. The dot product of two arrows is
#
#     w·x = (length of w) × (length of x) × cos(the angle between them)
#
# So it is large when they point the same way, 0 at a right angle, and negative when
# they point apart. The weights are a pattern, and the neuron reports how much the
# input looks like that pattern.

# %%
pattern = pn.tensor([2.0, 1.0])
arrows = {
    "alike": pn.tensor([1.0, 2.0]),
    "unrelated": pn.tensor([-1.0, 2.0]),
    "opposite": pn.tensor([-2.0, -1.0]),
}
scores, drawing = {}, {"w": pattern}
for name, arrow in arrows.items():
    scores[name] = (pattern @ arrow).item()
    drawing[f"{name}: {scores[name]:g}"] = arrow

print(scores)
assert scores == {"alike": 4, "unrelated": 0, "opposite": -5}
show(plots.plot_vectors(drawing, title="Each arrow's dot product with w"), "likeness")

# %% [markdown]
# ## Experiment
#
# Turn an input of length 1 all the way round. The neuron **fires**, or gives more than
# 0, while the input is near enough to the pattern, and the bias decides what is near
# enough. Change `BIAS`. How low can it go before the neuron never fires?

# %%
BIAS = -1.0  # try 0.0, -2.0 or 3.0

degrees = pn.linspace(-180, 180, 361)
length = math.sqrt(2**2 + 1**2)  # of the pattern
sums = length * pn.cos(degrees * math.pi / 180) + BIAS
print(f"It fires in {(sums > 0).float().mean().item():.0%} of the directions.")

curves = {"z = w·x + b": sums, "output = ReLU(z)": pn.relu(sums)}
label = "degrees between x and w"
show(plots.plot_series(curves, degrees, title=f"Bias {BIAS}", xlabel=label), "bias")

# %% [markdown]
# ## Exercise
#
# Write a ReLU neuron for any number of inputs, with plain Python and a loop. Put your
# code in place of the `raise` line. The grader then tries it on several inputs, and
# shows the smallest one on which it goes wrong.


# %%
def my_neuron(x: list[float], w: list[float], b: float) -> float:
    """ReLU(w·x + b)."""
    raise NotImplementedError


verdict = grade(my_neuron)
print(verdict)
