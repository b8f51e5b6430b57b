# %% [markdown]
# # Softmax turns scores into probabilities
#
# To choose among several things, a network gives each one a score, called a **logit**.
# Scores can be any size and either sign. We would rather have probabilities, which are
# never negative and add up to 1.

# %%
import math

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import plots
from pyneuro.teach.course import show

# %% [markdown]
# ## A first try
#
# Suppose that a model of Japanese must pick the next word from 好き (like),
# 嫌い (dislike) and 走る (run). The obvious plan is to divide each score by their sum.

# %%
words = ["好き", "嫌い", "走る"]
scores = [2.0, 1.0, -1.0]

shares = [score / sum(scores) for score in scores]
print(shares)
assert shares == [1, 0.5, -0.5]

# %% [markdown]
# They add up to 1, but nothing has a probability of −0.5. And had the scores added up
# to 0, we could not have divided at all.

# %% [markdown]
# ## By hand
#
# So first make every score positive. exp does that, and keeps them in order. Then
# divide by the sum. The sign Σ means "add up over all the choices".
#
#     p = exp(z) / Σ exp(z)

# %%
exps = [math.exp(score) for score in scores]
total = sum(exps)
probs = [e / total for e in exps]


def rounded(values: list[float]) -> list[float]:
    return [round(value, 3) for value in values]


print(f"exps {rounded(exps)}, sum {total:.3f}")
print("probabilities", rounded(probs))
assert rounded([*exps, total]) == [7.389, 2.718, 0.368, 10.475]
assert rounded(probs) == [0.705, 0.259, 0.035]

figure, (left, right) = plots.panels(2, size=(4.5, 2.6))
plots.plot_bars(words, scores, title="Scores", ax=left)
plots.plot_bars(words, rounded(probs), title="After softmax", ax=right)
show(figure, "softmax")

# %% [markdown]
# ## Large scores overflow
#
# exp grows so fast that a computer soon runs out of room for the answer.

# %%
try:
    math.exp(1000)
except OverflowError as error:
    print("exp(1000):", error)

# %% [markdown]
# There is a way round. Subtracting the same number from every score divides every exp
# by the same amount, and that cancels. So subtract the largest score. Then no exp can
# be more than 1.

# %%
small_exps = [math.exp(score - max(scores)) for score in scores]
small_total = sum(small_exps)
same_probs = [e / small_total for e in small_exps]

print(f"exps {rounded(small_exps)}, sum {small_total:.3f}")
print("probabilities", rounded(same_probs))
assert rounded([*small_exps, small_total]) == [1, 0.368, 0.050, 1.418]
assert rounded(same_probs) == rounded(probs)

# %% [markdown]
# ## By the engine
#
# The engine always subtracts the largest score. `dim=-1` says that the choices lie
# along the tensor's last axis.

# %%
z = pn.tensor(scores)
with pn.explain() as trace:
    p = F.softmax(z, dim=-1)

print(trace)
print("With 1000 added to each score:", F.softmax(z + 1000, dim=-1))
assert pn.allclose(p, pn.tensor(probs))
assert pn.allclose(p, F.softmax(z + 1000, dim=-1))

# %% [markdown]
# ## Ruling a choice out
#
# A score of 0 does not forbid a word, because exp(0) is 1. A score of minus infinity
# does, because exp(−∞) is 0. The other words then share the whole probability. This is
# called **masking**, and it is how a language model is kept from looking ahead.

# %%
forbidden = pn.tensor([True, False, False])
zeroed = F.softmax(z.masked_fill(forbidden, 0.0), dim=-1).tolist()
masked = F.softmax(z.masked_fill(forbidden, -math.inf), dim=-1).tolist()

print("好き scores 0: ", rounded(zeroed))
print("好き scores −∞:", rounded(masked))
assert masked[0] == 0
assert rounded(masked) == [0, 0.881, 0.119]

# %% [markdown]
# ## Temperature
#
# Divide the scores by a **temperature** before softmax. A low one widens the gaps, so
# the favourite takes nearly everything. A high one narrows them, so the choices become
# nearly equal. The order never changes.

# %%
temperatures = pn.linspace(0.1, 8, 80)
column = temperatures[:, None]  # the same numbers, one in each row
table = F.softmax(z / column, dim=-1)  # a row of probabilities for each temperature
print("at 0.1:", rounded(table[0].tolist()))
print("at 8:  ", rounded(table[-1].tolist()))
assert table[0, 0] > 0.999
assert table[-1, 0] < 0.4

lines = {word: table[:, k] for k, word in enumerate(words)}
figure = plots.plot_series(lines, temperatures, xlabel="temperature", ylabel="probability")
show(figure, "temperature")

# %% [markdown]
# ## Experiment
#
# A language model writes by drawing each word at random with these probabilities.
# Change `TEMPERATURE`. How hot must it be for 走る to come up one time in five?

# %%
TEMPERATURE = 1.0  # try 0.2, 3.0 or 100.0

pn.manual_seed(0)
chances = F.softmax(z / TEMPERATURE, dim=-1)
draws = pn.multinomial(chances, 1000, replacement=True).tolist()
print(*(words[k] for k in draws[:12]), "…")
print("Of 1000 draws:", {word: draws.count(k) for k, word in enumerate(words)})

# %% [markdown]
# ## Exercise
#
# Write softmax for a list of any length. The grader's scores include 1000 and −∞.
# Once it passes, the engine runs on your code.


# %%
def my_softmax(scores: list[float]) -> list[float]:
    """A probability for each score."""
    raise NotImplementedError


verdict = pn.check_kernel("softmax", my_softmax)
print(verdict)

if verdict:
    with pn.use_kernel("softmax", my_softmax):
        print("By your code:", F.softmax(z, dim=-1))
