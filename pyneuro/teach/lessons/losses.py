# %% [markdown]
# # A loss says in one number how wrong a model is
#
# To improve a model we need a score for its mistakes: the **loss**. Lower is better.
# Two losses cover most jobs, and both come from the same idea.

# %%
import math

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import plots
from pyneuro.teach.course import show

# %% [markdown]
# ## For amounts: mean squared error
#
# Square each miss, so that too high and too low cannot cancel, and take the average.
# That is the **MSE**. Here y is the truth, and ŷ the prediction.
#
#     MSE = Σ (ŷ − y)² / N

# %%
predicted = [2.5, 0.0, 2.0, 8.0]
actual = [3.0, -0.5, 2.0, 7.0]

squares = [(guess - truth) ** 2 for guess, truth in zip(predicted, actual, strict=True)]
mse = sum(squares) / len(squares)
engine_mse = F.mse_loss(pn.tensor(predicted), pn.tensor(actual)).item()

print(f"squares {squares}; MSE by hand {mse}, by the engine {engine_mse}")
assert mse == engine_mse == 0.375

# %% [markdown]
# ## For choices: cross-entropy
#
# Take the probability p that the model gave to what really happened. The loss is
# −ln p, where ln is the natural logarithm, which undoes exp. Think of it as surprise.
# It is 0 for a model that was sure and right, and has no limit for one that was sure
# and wrong.

# %%
surprises = []
for chance in (0.9, 0.5, 0.1, 0.01, 0.0001):
    surprises.append(round(-math.log(chance), 3))
    print(f"p = {chance:<6}  −ln p = {surprises[-1]:.3f}")
assert surprises == [0.105, 0.693, 2.303, 4.605, 9.210]

label = "probability given to the right answer"
figure = plots.plot_functions(lambda p: -p.log(), 0.005, 1, xlabel=label, ylabel="loss")
show(figure, "surprise")

# %% [markdown]
# Take the scores from the softmax lesson, and say that the next word really was 好き.
# The **label** y is 1 for that word and 0 for the others, and the loss is
#
#     L = −Σ y ln p

# %%
scores = [2.0, 1.0, -1.0]  # for 好き, 嫌い and 走る
y = [1.0, 0.0, 0.0]

exps = [math.exp(score) for score in scores]
probs = [e / sum(exps) for e in exps]
by_hand = -sum(y_k * math.log(p_k) for y_k, p_k in zip(y, probs, strict=True))

print(f"loss {by_hand:.6f}")
print(f"rounding p to 0.705 first would give {-math.log(0.705):.3f}")
print(f"leaving out y would give {-sum(math.log(p_k) for p_k in probs):.3f}")
assert round(by_hand, 6) == 0.349012
assert round(-math.log(0.705), 3) == 0.350

# %% [markdown]
# Those are two common slips. Round only at the end. And keep the y: without it the
# loss does not depend on which word was right, so it could teach the model nothing.

# %% [markdown]
# ## By the engine, with a direction
#
# `F.cross_entropy` takes the scores and the number of the right choice. It does the
# softmax itself, so do not apply one first.
#
# `backward()` then finds the slope of the loss along each score. That list of slopes
# is the **gradient**. For this loss it is simply p − y.

# %%
z = pn.tensor(scores, requires_grad=True)  # ask for its slopes, in z.grad
with pn.explain() as trace:
    loss = F.cross_entropy(z, pn.tensor(0))
    loss.backward()

assert z.grad is not None
gradient = [round(slope, 4) for slope in z.grad.tolist()]
print(f"loss {loss.item():.4f}, gradient {gradient}")
print(trace.why(z.grad, 0))
assert math.isclose(loss.item(), by_hand, abs_tol=1e-5)
assert gradient == [-0.2946, 0.2595, 0.0351]
assert pn.allclose(z.grad, pn.tensor(probs) - pn.tensor(y))

# %% [markdown]
# The first slope is negative, so raising the score of 好き lowers the loss. The other
# two say to lower the wrong words' scores, and the stronger rival's most.

# %% [markdown]
# ## For yes or no: binary cross-entropy
#
# With two choices one score is enough. The chance of yes is p = σ(z), and of no 1 − p.
# The label is 1 for yes and 0 for no, so one of these two terms is always 0:
#
#     L = −y ln p − (1 − y) ln(1 − p)

# %%
yes = 1 / (1 + math.exp(-2.0))
for truth in (1.0, 0.0):
    binary = -truth * math.log(yes) - (1 - truth) * math.log(1 - yes)
    engine = F.binary_cross_entropy_with_logits(pn.tensor(2.0), pn.tensor(truth)).item()
    print(f"p = {yes:.3f}, y = {truth:g}: by hand {binary:.3f}, by the engine {engine:.3f}")
    assert math.isclose(binary, engine, abs_tol=1e-5)

# %% [markdown]
# ## Both come from likelihood
#
# The **likelihood** is the probability that a model gives to all the data: the product
# of its probabilities for the examples. The best model makes that as large as it can.
# ln turns a product into a sum, so this is the same as making Σ −ln p small, which is
# cross-entropy.
#
# For amounts, suppose that the truth scatters round the prediction in a bell curve (a
# Gaussian) of width 1. Then −ln p is half the squared miss, plus a constant:
#
#     p = exp(−(y − ŷ)² / 2) / √(2π)        −ln p = (y − ŷ)² / 2 + ln √(2π)
#
# So the likeliest prediction is the one with the least MSE. Let us try every guess at
# a length that was measured four times.

# %%
measured = pn.tensor([4.0, 5.5, 4.5, 6.0])
guesses = pn.linspace(3, 7, 81)
misses = guesses[:, None] - measured  # a row for each guess, a column for each measurement

bells = (-(misses**2) / 2).exp() / math.sqrt(2 * math.pi)
likelihoods = bells[:, 0] * bells[:, 1] * bells[:, 2] * bells[:, 3]
errors = (misses**2).mean(dim=1)

print(f"the likeliest guess is {guesses[likelihoods.argmax()].item():.2f}")
print(f"the least MSE is at    {guesses[errors.argmin()].item():.2f}")
assert likelihoods.argmax() == errors.argmin()
assert pn.allclose(-likelihoods.log() / 4, errors / 2 + math.log(2 * math.pi) / 2)

figure, (left, right) = plots.panels(2, size=(4.5, 3.4))
plots.plot_series(likelihoods, guesses, xlabel="guess", title="Likelihood", ax=left)
plots.plot_series(errors, guesses, xlabel="guess", title="Mean squared error", ax=right)
show(figure, "likelihood")

# %% [markdown]
# ## How low can a loss go?
#
# Often the truth is itself uncertain: the same words can go on in several ways. Call
# the true probabilities p, and now the model's q. The average surprise has two parts:
#
#     H(p, q)    =  H(p)       +  KL(p ‖ q)
#     −Σ p ln q  =  −Σ p ln p  +  Σ p ln(p / q)
#
# The **entropy** H(p) is the surprise that even a perfect model feels. The **KL
# divergence** is the extra that comes of being wrong. Training can remove only that.

# %%
p = pn.tensor([0.5, 0.3, 0.2])


def split_the_loss(q: pn.Tensor) -> tuple[float, float, float]:
    cross = -(p * q.log()).sum().item()
    entropy = F.entropy(p).item()
    divergence = F.kl_div(q.log(), p, reduction="sum").item()
    print(f"H(p, q) = {cross:.3f}, H(p) = {entropy:.3f}, KL = {divergence:.3f}")
    return cross, entropy, divergence


cross, entropy, divergence = split_the_loss(pn.tensor(probs))
assert math.isclose(cross, entropy + divergence, abs_tol=1e-5)

# %% [markdown]
# ## Experiment
#
# Change the model's `SCORES` to bring the loss down. How near to H(p) can you get?
# Does it help to be very sure of the likeliest word?

# %%
SCORES = [0.0, 0.0, 0.0]  # try [9.0, 0.0, 0.0] or [0.9, 0.4, 0.0]

q = F.softmax(pn.tensor(SCORES).float(), dim=-1)
split_the_loss(q)
show(plots.plot_bars(["好き", "嫌い", "走る"], {"truth p": p, "model q": q}), "your-model")

# %% [markdown]
# ## Exercise
#
# Write cross-entropy from the scores (the logits) and a label such as [1, 0, 0]. The
# grader tries scores of ±1000, where a probability rounds to 0 and has no logarithm.
# This form is safe, with m for the largest score:
#
#     ln p = (z − m) − ln Σ exp(z − m)


# %%
def my_cross_entropy(logits: list[float], label: list[float]) -> float:
    """−Σ y ln p."""
    raise NotImplementedError


verdict = pn.check_kernel("cross_entropy", my_cross_entropy)
print(verdict)
