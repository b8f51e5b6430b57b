# %% [markdown]
# # Attention looks things up by likeness
#
# In the last lesson a decoder looked back at its source. The same trick lets every word
# of a sentence look at every other, in one step and with no recurrence. This lesson takes
# that operation apart. The next builds a whole model from it.

# %%
import math

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn, plots
from pyneuro.teach.course import show
from pyneuro.teach.solutions.attention import grade

pn.manual_seed(0)

# %% [markdown]
# ## By hand
#
# A Python dictionary finds the one key that equals your query, and returns its value.
# Attention scores every key against the query, and returns a blend of all the values.
# Each token has three vectors:
#
# - its **query** q says what it is looking for;
# - its **key** k says what it can be found by;
# - its **value** v is what it hands over when it is found.
#
# With these as the rows of three matrices, and dₖ entries in each key:
#
#     attention(Q, K, V) = softmax(Q Kᵀ / √dₖ) V
#
# Below, a key's first entry means "I am an animal" and its second "I am an action". The
# word "it" is looking for an animal.

# %%
words = ["cat", "ate", "it"]
queries = [[0.0, 2.0], [1.0, 0.0], [3.0, 0.0]]
keys = [[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]]
values = [[10.0, 0.0], [0.0, 10.0], [1.0, 1.0]]

query = queries[2]
scores = [(query[0] * key[0] + query[1] * key[1]) / math.sqrt(2) for key in keys]
exps = [math.exp(score) for score in scores]
weights = [e / sum(exps) for e in exps]
blend = [sum(weights[j] * values[j][i] for j in range(3)) for i in range(2)]

for name, numbers in [("scores", scores), ("weights", weights), ("blend", blend)]:
    print(f"{name:8}", *(f"{number:.3f}" for number in numbers))

# %% [markdown]
# ## By the engine
#
# One call does all three queries. Most of what "it" receives comes from "cat". (The rule's
# D and M are for dropout and masks, and do nothing here.)

# %%
Q, K, V = pn.tensor(queries), pn.tensor(keys), pn.tensor(values)
with pn.explain() as trace:
    output = F.scaled_dot_product_attention(Q, K, V)

print(trace.why(output, (2, 0)))
assert pn.allclose(output[2], pn.tensor(blend))

# %% [markdown]
# ## Why divide by √dₖ?
#
# The **variance** of some numbers is their mean squared distance from their mean. Suppose
# the entries of q and k are random, with mean 0 and variance 1. Then each product in q·k
# has variance 1. The variances of independent terms add up, so q·k has variance dₖ.
# Dividing by √dₖ brings that back to 1. Let us measure it.

# %%
print("  dₖ   variance of q·k   of q·k / √dₖ")
for d_k in (4, 16, 64):
    dots = (pn.randn(4000, d_k) * pn.randn(4000, d_k)).sum(dim=1)
    scaled = dots / math.sqrt(d_k)
    print(f"{d_k:4} {dots.var().item():17.1f} {scaled.var().item():14.2f}")
    assert math.isclose(dots.var().item(), d_k, rel_tol=0.15)
    assert math.isclose(scaled.var().item(), 1, rel_tol=0.15)

spreads = {"q·k": dots, "q·k / 8": scaled}
show(plots.plot_histogram(spreads, xlabel="score", title="Keys of 64 entries"), "variance")

# %% [markdown]
# Scores that lie far apart make softmax give nearly all the weight to one key, before
# anything has been learned. Softmax is flat there, so little gradient gets through to
# correct it. You will see this in the experiment.

# %% [markdown]
# ## Masks
#
# Sometimes a key must be hidden. Setting its score to −∞ gives it a weight of exactly 0,
# and the other keys share the rest. Two **masks** are in common use:
#
# - A **causal** mask hides later tokens. A model that is learning to predict the next
#   word could otherwise just read it.
# - A **padding** mask hides the filler that makes a batch's sentences equally long.

# %%
causal = pn.ones(3, 3).tril().bool()  # True where the query may look
all_scores = Q @ K.T / math.sqrt(2)
open_weights = F.softmax(all_scores, dim=-1)
causal_weights = F.softmax(all_scores.masked_fill(~causal, -math.inf), dim=-1)
assert pn.allclose(causal_weights @ V, F.scaled_dot_product_attention(Q, K, V, causal))

figure, (left, right) = plots.panels(2, size=(4, 3.8))
plots.plot_attention(open_weights, words, words, title="No mask", ax=left)
plots.plot_attention(causal_weights, words, words, allowed=causal, title="Causal", ax=right)
show(figure, "masks")

filler = pn.full((1, 2), 99.0)
padded_K, padded_V = pn.cat([K, filler]), pn.cat([V, filler])
is_word = pn.tensor([[True, True, True, False]])
unmasked = F.scaled_dot_product_attention(Q, padded_K, padded_V)
masked = F.scaled_dot_product_attention(Q, padded_K, padded_V, is_word)
print(f'With filler, "it" receives {unmasked[2, 0]:.3f}. With a mask, {masked[2, 0]:.3f}.')
assert pn.allclose(masked, output)

# %% [markdown]
# ## Several heads
#
# We chose Q, K and V ourselves. A model makes them from the tokens' vectors x, with three
# linear layers that it learns. When all three come from one sentence, it is
# **self-attention**.
#
# A word may need several things at once, such as its subject and its tense, and one blend
# would muddle them. So we cut q, k and v into equal parts, and attend with each part
# separately. These are the **heads**. One more linear layer mixes their results.

# %%
sentence = ["the", "dog", "bit", "a", "man"]
embedding = nn.Embedding(len(sentence), 8)
layer = nn.MultiheadAttention(embed_dim=8, num_heads=2, bias=False)
ids = pn.arange(5)

with pn.explain() as trace:
    x = embedding(ids)  # (5 tokens, 8)
    mixed, _ = layer(x, x, x, need_weights=False)
show(trace, "heads", tokens=sentence, title="Self-attention with two heads")

stacked = layer.state_dict()["in_proj_weight"]  # the three layers' weights, in one matrix
q, k, v = (x @ W.T for W in stacked.chunk(3))  # (5, 8) each
heads = [
    F.scaled_dot_product_attention(q[:, part], k[:, part], v[:, part])  # (5, 4)
    for part in (slice(0, 4), slice(4, 8))
]
assert pn.allclose(layer.out_proj(pn.cat(heads, dim=1)), mixed, atol=1e-5)

_, by_head = layer(x, x, x, average_attn_weights=False)
title = "Untrained heads, each with its own pattern"
show(plots.plot_attention(by_head, sentence, sentence, title=title), "heads")

# %% [markdown]
# ## Attention cannot see order
#
# A weighted sum is the same in any order. So the word "bit" receives the same vector from
# "the dog bit a man" as from "the man bit a dog".


# %%
def change_at_bit(a: pn.Tensor, b: pn.Tensor, bias: pn.Tensor | None = None) -> float:
    """How differently the third word comes out of two sentences."""
    from_a, _ = layer(a, a, a, attn_mask=bias)
    from_b, _ = layer(b, b, b, attn_mask=bias)
    return float((from_a[2] - from_b[2]).norm().item())


swapped = x[[0, 4, 2, 3, 1]]
print(f"Swapping dog and man changes it by {change_at_bit(x, swapped):.3f}")
assert change_at_bit(x, swapped) < 1e-5

# %% [markdown]
# One cure is to add to each token a vector that says where it stands. The **sinusoidal**
# one is a row of clocks, each slower than the last. For the token at position t, clock i
# fills two entries:
#
#     entry 2i = sin(t / 10000^(2i/d))      entry 2i + 1 = cos(t / 10000^(2i/d))
#
# Keep the letters apart: t counts tokens, and i counts clocks. There are d/2 clocks, but
# the vector has d entries, like the token's own vector to which it is added.

# %%
t, d = 3, 8
position = []
for i in range(d // 2):
    angle = t / 10000 ** (2 * i / d)
    position += [math.sin(angle), math.cos(angle)]
print(f"Position {t} has {len(position)} entries:", *(f"{p:.3f}" for p in position))

sinusoidal = nn.SinusoidalPositions(d)
assert pn.allclose(sinusoidal(pn.zeros(5, d))[t], pn.tensor(position), atol=1e-6)

table = nn.SinusoidalPositions(32)(pn.zeros(60, 32))
figure, (left, right) = plots.panels(2, size=(5.5, 4))
plots.plot_positions(table, title="A column for each position", ax=left)
plots.plot_positions(table, entries=[4, 8, 12], title="Three of its rows", ax=right)
show(figure, "positions")

# %% [markdown]
# There are two other cures. **Learned** positions are an embedding with a row for each
# place, so they stop at a fixed length. **Relative** positions leave the tokens alone.
# They add a learned number to each score, which depends on how far the key is from the
# query. With any of the three, it matters who bit whom.

# %%
learned = nn.LearnedPositions(max_length=5, width=8)
relative = nn.RelativePositionBias(num_heads=2)(queries=5, keys=5)

changes = {
    "sinusoidal": change_at_bit(sinusoidal(x), sinusoidal(swapped)),
    "learned": change_at_bit(learned(x), learned(swapped)),
    "relative": change_at_bit(x, swapped, relative),
}
for name, change in changes.items():
    print(f"With {name} positions, the swap changes it by {change:.3f}")
    assert change > 0.001

title = "One number for each distance"
figure = plots.plot_matrix(relative[0], xlabel="key", ylabel="query", title=title)
show(figure, "relative")

# %% [markdown]
# ## Experiment
#
# These are the weights of 8 random queries on 8 random keys, with and without the
# division. Change `D_K`. Which picture keeps its character?

# %%
D_K = 64  # try 1, 8 or 1024

products = pn.randn(8, D_K) @ pn.randn(8, D_K).T
divisors = {"Not divided": 1, f"Divided by √{D_K}": math.sqrt(D_K)}
figure, axes = plots.panels(2)
for ax, (name, divisor) in zip(axes, divisors.items(), strict=True):
    shares = F.softmax(products / divisor, dim=-1)
    print(f"{name}: a query's favourite key gets {shares.amax(dim=1).mean():.0%} on average")
    plots.plot_attention(shares, title=name, ax=ax)
show(figure, "scale")

# %% [markdown]
# ## Exercise
#
# Work out the weights of causal self-attention. Row i belongs to query i. It has a weight
# for every key, but those after key i are 0. Remember to divide by √dₖ.


# %%
def my_causal_weights(Q: list[list[float]], K: list[list[float]]) -> list[list[float]]:
    """softmax(Q Kᵀ / √dₖ), with the future hidden."""
    raise NotImplementedError


verdict = grade(my_causal_weights)
print(verdict)
