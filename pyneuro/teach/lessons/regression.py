# %% [markdown]
# # A model learns by walking downhill on its loss
#
# So far we chose the weights ourselves. Now the computer will find them. The models
# here have a single layer, but the largest networks are trained by the same loop.

# %%
import math

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn, plots
from pyneuro.teach.course import show
from pyneuro.teach.solutions.regression import grade
from pyneuro.utils.data import DataLoader, TensorDataset

pn.manual_seed(0)

# %% [markdown]
# ## By hand: fitting a line
#
# **Linear regression** predicts ŷ = w x + b, and its loss L is the mean squared error.
# We write ∂L/∂w for the slope of the loss when w alone is nudged. The slopes are
#
#     ∂L/∂w = 2 Σ (ŷ − y) x / N        ∂L/∂b = 2 Σ (ŷ − y) / N
#
# **Gradient descent** moves each parameter a little against its slope, again and again.
# The **learning rate** η says how far: w ← w − η ∂L/∂w.

# %%
xs = [-2.0, -1.0, 0.0, 1.0, 2.0]
ys = [-3.1, -0.8, 0.9, 3.2, 4.8]  # roughly 2x + 1

w, b = 0.0, 0.0
for step in range(40):
    misses = [w * xs[i] + b - ys[i] for i in range(5)]
    if step in (0, 1, 2, 10, 39):
        mse = sum(miss**2 for miss in misses) / 5
        print(f"step {step:2}: w = {w:.3f}, b = {b:.3f}, loss {mse:.3f}")
    w -= 0.1 * 2 * sum(misses[i] * xs[i] for i in range(5)) / 5
    b -= 0.1 * 2 * sum(misses) / 5

assert (round(w, 2), round(b, 2)) == (1.98, 1.0)
show(plots.plot_fit(xs, ys, lambda x: w * x + b, title="The line after 40 steps"), "line")

# %% [markdown]
# ## By the engine
#
# The engine finds the slopes for you, and an **optimizer** takes the step. You will
# see the four lines of this loop in every training program.

# %%
line = nn.Linear(1, 1)
line.load_state_dict({"weight": pn.zeros(1, 1), "bias": pn.zeros(1)})  # the same start
optimizer = pn.optim.SGD(line.parameters(), lr=0.1)
inputs, targets = pn.tensor(xs)[:, None], pn.tensor(ys)[:, None]  # a row an example

for _ in range(40):
    optimizer.zero_grad()  # forget the last step's slopes
    loss = F.mse_loss(line(inputs), targets)  # how wrong are we?
    loss.backward()  # find the slopes
    optimizer.step()  # go downhill

print(*(f"{name} {value.item():.3f}" for name, value in line.named_parameters()))
assert math.isclose(line.weight.item(), w, abs_tol=1e-4)

# %% [markdown]
# ## The learning rate, and false bottoms
#
# Picture the loss as a landscape. In the bowl w², small steps crawl, good ones arrive,
# and steps that are too large land higher up the far side each time.
#
# Add a sine to the bowl, and it has several dips. Descent feels only the ground under
# its feet, so it can settle in a **local minimum** that is not the lowest.


# %%
def descend(w: float, rate: float, steps: int, bumps: float = 0.0) -> list[float]:
    """The places visited on the loss w² + bumps × sin(3w)."""
    path = [w]
    for _ in range(steps):
        w -= rate * (2 * w + bumps * 3 * math.cos(3 * w))
        path.append(w)
    return path


def bumpy(w: pn.Tensor) -> pn.Tensor:
    return w**2 + 2 * (3 * w).sin()


rates = {f"η = {rate}": descend(-2, rate, 6) for rate in (0.02, 0.3, 1.03)}
starts = {f"from {start}": descend(start, 0.03, 60, bumps=2) for start in (-1.4, 2.4)}
for name, path in {**rates, **starts}.items():
    print(f"{name:<9} ends at w = {path[-1]:6.3f}")
assert abs(rates["η = 0.3"][-1]) < 0.01 < 2 < abs(rates["η = 1.03"][-1])
assert starts["from -1.4"][-1] < 0 < 1 < starts["from 2.4"][-1]

figure, (left, right) = plots.panels(2)
plots.plot_descent(lambda w: w**2, rates, title="Three rates, from −2", ax=left)
plots.plot_descent(bumpy, starts, (-3, 3), title="Two starts, two ends", ax=right)
show(figure, "descent")

# %% [markdown]
# ## Logistic regression: yes or no
#
# To predict a yes or a no, put the weighted sum through a sigmoid and use binary
# cross-entropy. Summed over the examples, its gradient has the same form as the
# line's, which is the miss times the input:
#
#     ∂L/∂w = Σ (σ(w·x + b) − y) x
#
# Our data are three clouds of points, and the first question is "is it cloud 1?"

# %%
centres = pn.tensor([[1.5, 1.8], [-2.0, 0.0], [1.5, -1.8]])
clouds = pn.arange(180) % 3
points = centres[clouds] + pn.randn(180, 2)
answers = (clouds == 1).float()

weights = pn.tensor([0.5, -0.5], requires_grad=True)
z = points @ weights + 0.1
F.binary_cross_entropy_with_logits(z, answers, reduction="sum").backward()
formula = ((pn.sigmoid(z) - answers)[:, None] * points).sum(dim=0)

assert weights.grad is not None
print("by the formula:", [round(slope, 2) for slope in formula.tolist()])
print("by backward(): ", [round(slope, 2) for slope in weights.grad.tolist()])
assert pn.allclose(formula, weights.grad, rtol=1e-4)

logistic = pn.models.LogisticRegression(2)
logistic.fit(points, answers)  # a ready-made walk to the bottom

# %% [markdown]
# ## Softmax regression, in minibatches
#
# To ask "which cloud?", give each one a score and use cross-entropy. Two more habits
# complete the training loop.
#
# - Each step looks at a few examples drawn at random, a **minibatch**. Its gradient
#   is rough, but cheap. One pass through all the examples is an **epoch**.
# - Some examples are held back for **validation**. The model never learns from them,
#   so they show how it will do on new data.

# %%
train = TensorDataset(points[:120], clouds[:120])
held_points, held_clouds = points[120:], clouds[120:]

model = nn.Linear(2, 3)
optimizer = pn.optim.SGD(model.parameters(), lr=0.1)
losses: list[float] = []
validations = []
for _epoch in range(8):
    for batch, labels in DataLoader(train, batch_size=12, shuffle=True):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(batch), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    held_loss = F.cross_entropy(model(held_points), held_clouds).item()
    validations.append((len(losses), held_loss))

accuracy = (model(held_points).argmax(dim=1) == held_clouds).float().mean().item()
print(f"8 epochs of 10 steps: {accuracy:.0%} of the held-out points are right")
assert accuracy > 0.8

show(plots.plot_losses(losses, validations, {"guessing": math.log(3)}), "training")
figure, (left, right) = plots.panels(2)
plots.plot_boundary(logistic, points, answers, ["no", "yes"], title="Cloud 1?", ax=left)
plots.plot_boundary(model, points, clouds, [0, 1, 2], title="Which cloud?", ax=right)
show(figure, "boundaries")

# %% [markdown]
# One layer can draw only straight borders. Curved ones take a hidden layer.

# %% [markdown]
# ## Forecasting, against a naive rival
#
# An **autoregressive** model is a linear regression of a series on its own last few
# values. We make up 12 years of monthly sales, and hold back the last 3. (Holding
# back months at random would let the model learn from the future.)
#
# An error means little until you compare it with a **baseline** that needs no model.
# Here are two: "the same as last month" and "the same as a year ago".

# %%
months = pn.arange(144).float()
sales = 50 + months / 5 + 10 * (months * 2 * math.pi / 12).sin() + pn.randn(144)

forecaster = pn.models.Autoregressive(lags=12)
forecaster.fit(sales[:108])
windows, truth = forecaster.examples(sales[96:])  # each month, from the 12 before it

forecasts = {
    "last month": windows[:, 0],
    "a year ago": windows[:, 11],
    "the model": forecaster(windows),
}
errors = {name: F.mse_loss(guess, truth).item() for name, guess in forecasts.items()}
for name, error in errors.items():
    print(f"{name:<10}  MSE {error:5.2f}")
assert errors["the model"] < min(errors["last month"], errors["a year ago"]) / 2

future = forecaster.forecast(sales, 12)
show(plots.plot_forecast(sales, 108, forecasts["the model"], future, "sales"), "forecast")

# %% [markdown]
# ## Experiment
#
# Back to the bumpy landscape. Raise `RATE` until the path jumps out of the false bottom.
# Does it then settle in the true one, at about −0.47? What you find is the reason that
# training often starts with a high rate and lowers it.

# %%
RATE = 0.03  # try 0.005, 0.12 or 0.25

path = descend(2.4, RATE, 30, bumps=2)
print("The last three places:", [round(place, 2) for place in path[-3:]])
show(plots.plot_descent(bumpy, path, (-3, 3), title=f"η = {RATE}"), "your-descent")

# %% [markdown]
# ## Exercise
#
# Write the gradient of logistic regression in plain Python. `xs` has a list of inputs
# for each example, and `ys` a 0 or a 1. Return a list with a slope for each weight.

# %%
Matrix = list[list[float]]


def my_gradient(xs: Matrix, ys: list[int], w: list[float], b: float) -> list[float]:
    """Σ (σ(w·x + b) − y) x, over the examples."""
    raise NotImplementedError


verdict = grade(my_gradient)
print(verdict)
