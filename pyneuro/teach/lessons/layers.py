# %% [markdown]
# # A layer is a matrix, and a network is a chain of them
#
# One neuron looks for one pattern. A **layer** is a row of neurons that read the same
# input, and a **network** hands the output of each layer to the next.

# %%
import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn, plots
from pyneuro.teach.course import show

pn.manual_seed(2)  # the same random numbers every time

# %% [markdown]
# ## By hand
#
# Give each neuron a row of the matrix W and an entry of the list b. With f for the
# activation, the whole layer is
#
#     h = f(W x + b)
#
# This layer has three inputs and two neurons, so W has two rows of three.

# %%
W = [[1.0, 0.0, 2.0], [-1.0, 1.0, 0.0]]
b = [1.0, -3.0]
x = [1.0, 2.0, 0.0]

z = []
for row, bias in zip(W, b, strict=True):  # one neuron at a time
    z.append(row[0] * x[0] + row[1] * x[1] + row[2] * x[2] + bias)
h = [max(0.0, z_i) for z_i in z]

print(f"W x + b = {z}, and after ReLU {h}")
assert z == [2, -2]
assert h == [2, 0]

# %% [markdown]
# ## By the engine
#
# `nn.Linear(3, 2)` holds a W and a b for three inputs and two neurons. They start out
# random, so we load ours. Why did the second neuron stay silent?

# %%
layer = nn.Linear(3, 2)
layer.load_state_dict({"weight": pn.tensor(W), "bias": pn.tensor(b)})
inputs = pn.tensor(x)

with pn.explain() as trace:
    sums = layer(inputs)
    outputs = F.relu(sums)

print(trace.why(sums, 1))
assert sums.tolist() == z
assert outputs.tolist() == h

# %% [markdown]
# ## A chain of layers
#
# `nn.Sequential` feeds each part's output into the next part:
#
#     y = W₂ ReLU(W₁ x + b₁) + b₂
#
# This network has 3 inputs, 4 neurons in the middle and 3 outputs. The middle layer is
# called **hidden**, because nobody outside sees its numbers.

# %%
network = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 3))

with pn.explain() as chain:
    y = network(inputs)

hidden = F.relu(network[0](inputs))  # the same again, one layer at a time
assert pn.allclose(network[2](hidden), y)
print("hidden:", [round(value, 2) for value in hidden.tolist()])
print("output:", [round(value, 2) for value in y.tolist()])

show(plots.plot_network(network, [inputs, hidden, y], title="A 3-4-3 network"), "network")
show(chain, "steps", title="A 3-4-3 network")

# %% [markdown]
# In the picture each line is one weight. The page lets you step through the same
# calculation with the arrow keys.

# %% [markdown]
# ## Counting parameters
#
# A layer has a weight for each pair of an input and a neuron, and a bias for each
# neuron. `pn.summary` does the counting.

# %%
count = (3 * 4 + 4) + (4 * 3 + 3)
print(f"By hand: {count} parameters")
print(pn.summary(network))
assert pn.summary(network).total == count == 31

# %% [markdown]
# ## Why matrices are fast
#
# A layer usually takes many examples at once, one in each row of a matrix. That is a
# **batch**. Each output is then one example's dot product with one neuron's weights,
# and none of them has to wait for another. A processor can work on dozens of such
# sums at a time, and a graphics card (a GPU) on many thousands.
#
# pyneuro has up to three **backends**, which do the same arithmetic: `python` in plain
# loops, `cython` in compiled code, and `cupy` on a GPU. Here are the ones you have.

# %%
wide = nn.Linear(96, 96)
batch = pn.randn(64, 96)  # 64 examples of random numbers
print(f"{64 * 96:,} dot products, {64 * 96 * 96:,} multiplications")

with pn.no_grad():  # we only want the outputs, and will not train
    race = pn.compare(wide, batch)
print(race)
assert race.agree

# %% [markdown]
# A job this small is over before a GPU has got going. It pulls ahead when the layers
# are thousands of neurons wide.

# %% [markdown]
# ## Experiment
#
# `SIZES` has the number of inputs, and then of neurons in each layer. Before each run,
# work out the count yourself. Which costs more: twice as wide, or twice as deep?

# %%
SIZES = [3, 8, 8, 2]  # try [3, 16, 16, 2], [3, 8, 8, 8, 8, 2] or [784, 128, 10]

yours = pn.models.MLP(SIZES[0], SIZES[1:-1], SIZES[-1])  # such a chain, ready made
title = f"{pn.summary(yours).total:,} parameters"
print(title)
show(plots.plot_network(SIZES, title=title), "your-network")

# %% [markdown]
# ## Exercise
#
# Write a linear layer for a batch, without the activation. `x` has a row for each
# example, and `weight` a row for each neuron. Return a list with a row for each
# example, which holds one number for each neuron.
#
# Once it passes, the network above runs on your code.

# %%
Matrix = list[list[float]]


def my_linear(x: Matrix, weight: Matrix, bias: list[float]) -> Matrix:
    """Entry [i][j] is example i's dot product with neuron j's weights, plus bias j."""
    raise NotImplementedError


verdict = pn.check_kernel("linear", my_linear)
print(verdict)

if verdict:
    with pn.use_kernel("linear", my_linear):
        print("By your code:", [round(value, 2) for value in network(inputs).tolist()])
