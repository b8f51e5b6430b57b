# %% [markdown]
# # A Transformer stacks attention and small networks
#
# A recurrent network must finish one word before it starts the next. A **Transformer**
# works on all the words at once, by repeating two moves. Attention carries information
# between the tokens, and then a small network works on each token alone. You will put one
# together, train it, and count the parameters of a famous one.

# %%
import math
import string

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn, plots
from pyneuro.data import END, PAD, START
from pyneuro.models import GPT, TransformerTranslator
from pyneuro.teach.course import require_compiled_backend, show

require_compiled_backend()
pn.manual_seed(0)

# %% [markdown]
# ## By hand
#
# Each move is wrapped in two steps, known as **Add & Norm**:
#
#     x ← norm(x + move(x))
#
# Adding x back is a **residual connection**: the move need only supply a correction.
# **Layer norm** then shifts and scales one token's vector to a mean of 0 and a variance
# of 1, so that the sums cannot grow from layer to layer. A tiny ε prevents division by 0.

# %%
token = [1.0, 0.0, 2.0, 3.0]
correction = [0.0, 2.0, 1.0, 3.0]

added = [a + b for a, b in zip(token, correction, strict=True)]
mean = sum(added) / 4
variance = sum((a - mean) ** 2 for a in added) / 4
normed = [(a - mean) / math.sqrt(variance + 1e-5) for a in added]
print(f"The sum {added} has mean {mean} and variance {variance}.")
print("Normed:", *(f"{a:.3f}" for a in normed))

# %% [markdown]
# ## By the engine
#
# `nn.LayerNorm` goes on to multiply each entry by a learned gain γ and add a learned bias
# β. They start at 1 and 0. The engine also subtracts the first entry before it takes the
# mean, which changes nothing except to lessen rounding.

# %%
norm = nn.LayerNorm(4)
with pn.explain() as trace:
    x = pn.tensor(token) + pn.tensor(correction)
    y = norm(x)

print(trace.why(y, 3))
assert pn.allclose(y, pn.tensor(normed), atol=1e-5)

# %% [markdown]
# ## The two kinds of block
#
# The small network is called the **feed-forward** layer. It widens each token's vector
# four times, applies ReLU, and narrows it again. An **encoder block** is self-attention
# and then feed-forward.
#
# It is a common mistake to put Add & Norm only after the feed-forward layer. It wraps
# every attention layer too. Here we borrow a ready-made block's layers, and wire them up
# ourselves.

# %%
encoder = nn.TransformerEncoderLayer(d_model=8, nhead=2, dim_feedforward=4 * 8, dropout=0)
source_vectors = pn.randn(5, 8)  # 5 tokens

x = source_vectors
x = encoder.norm1(x + encoder.self_attn(x, x, x)[0])
memory = encoder.norm2(x + encoder.linear2(F.relu(encoder.linear1(x))))

assert pn.allclose(memory, encoder(source_vectors), atol=1e-5)
print("The encoder block turns", source_vectors.shape, "into", memory.shape)

# %% [markdown]
# A **decoder block** hides the future in its self-attention, and has a third move in the
# middle. In this **cross-attention**, the queries come from the target, while the keys and
# values come from the encoder's output.

# %%
decoder = nn.TransformerDecoderLayer(d_model=8, nhead=2, dim_feedforward=4 * 8, dropout=0)
target_vectors = pn.randn(3, 8)  # 3 tokens
future = nn.Transformer.generate_square_subsequent_mask(3)  # −∞ above the diagonal

x = target_vectors
x = decoder.norm1(x + decoder.self_attn(x, x, x, attn_mask=future)[0])
x = decoder.norm2(x + decoder.multihead_attn(x, memory, memory)[0])
x = decoder.norm3(x + decoder.linear2(F.relu(decoder.linear1(x))))

assert pn.allclose(x, decoder(target_vectors, memory, tgt_mask=future), atol=1e-5)
print("The decoder block turns", target_vectors.shape, "into", x.shape)

# %% [markdown]
# A block gives back the shape that it was given, so blocks stack. Put embeddings and
# positions before them and a linear layer after, and you have the Transformer of 2017.
# With the norm after the sum, as here, it is called **post-norm**.

# %% [markdown]
# ## The loss, with padding
#
# Our model will put a word's letters in alphabetical order. Words differ in length, so a
# batch is filled out with **padding**, shown here as dots.

# %%
TOKENS = [".", "<", ">", *string.ascii_lowercase]  # padding, start and end come first


def encode(words: list[str], length: int) -> pn.Tensor:
    return pn.tensor([[TOKENS.index(c) for c in word.ljust(length, ".")] for word in words])


def spell(ids: pn.Tensor) -> str:
    return "".join(TOKENS[token] for token in ids.tolist())


def pairs(words: list[str]) -> tuple[pn.Tensor, pn.Tensor]:
    return encode(words, 8), encode([f"<{''.join(sorted(word))}>" for word in words], 10)


source, target = pairs(["cat", "python"])
for source_row, target_row in zip(source, target, strict=True):
    print(spell(source_row), "→", spell(target_row))
assert target[0, [0, 4, 5]].tolist() == [START, END, PAD]

# %% [markdown]
# At each place, the loss is −log of the probability given to the right next token, and to
# that token alone. We average it over the real tokens only. Predicting padding is easy and
# useless, so it must not count. `ignore_index` leaves it out.

# %%
size = len(TOKENS)
model = TransformerTranslator(size, size, layers=1, heads=2, width=48, dropout=0)


def sequence_loss(source: pn.Tensor, target: pn.Tensor) -> pn.Tensor:
    logits = model(source, target[:, :-1]).flatten(0, 1)
    return F.cross_entropy(logits, target[:, 1:].flatten(), ignore_index=PAD)


probs = F.softmax(model(source, target[:, :-1]), dim=-1).flatten(0, 1).tolist()
labels = target[:, 1:].flatten().tolist()
terms = [-math.log(p[label]) for p, label in zip(probs, labels, strict=True) if label != PAD]
by_hand, by_engine = sum(terms) / len(terms), sequence_loss(source, target).item()

print(f"{len(terms)} of the {len(labels)} places count.")
print(f"The loss is {by_hand:.4f} by hand, and {by_engine:.4f} by the engine.")
assert math.isclose(by_hand, by_engine, rel_tol=1e-4)

# %% [markdown]
# ## Training
#
# The model trains on random strings of letters, and then sorts some real words. The
# picture shows its cross-attention, which finds each letter as it is needed. The saved
# page follows one word through every layer.


# %%
def random_words(count: int) -> list[str]:
    letters, lengths = pn.randint(3, len(TOKENS), (count, 8)), pn.randint(3, 9, (count,))
    return [spell(row)[:n] for row, n in zip(letters, lengths.tolist(), strict=True)]


optimizer = pn.optim.Adam(model.parameters(), lr=0.005)
schedule = pn.optim.lr_scheduler.CosineAnnealingLR(optimizer, 1500)


@pn.capture
def train_step(source: pn.Tensor, target: pn.Tensor) -> None:
    optimizer.zero_grad()
    sequence_loss(source, target).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()


sources, targets = pairs(random_words(20_000))
for _ in range(1500):
    batch = pn.randint(0, 20_000, (64,))
    train_step(sources[batch], targets[batch])
    schedule.step()

source, target = pairs(["python", "neuron", "gradient", *random_words(497)])
written = pn.generate(model, source, max_new_tokens=9)
for row in range(3):
    print(spell(source[row]), "→", spell(written[row]))
right = (written == target).all(dim=1).float().mean().item()
print(f"It sorts {right:.0%} of 500 test words without a mistake.")
assert right > 0.9

word, so_far = encode(["python"], 6), encode(["<hnopty"], 7)
looks = model.alignments(word, so_far)[0]
figure = plots.plot_attention(
    looks, [*"hnopty>"], [*"python"], xlabel="looking at", ylabel="writing"
)
show(figure, "cross-attention")

with pn.explain() as trace:
    model(word, so_far)
tokens = {word: [*"python"], so_far: [*"<hnopty"]}
show(trace, "sorting", tokens=tokens, title="A Transformer sorts a word")

# %% [markdown]
# ## Decoder only
#
# To continue a text, there is no source to encode. Drop the encoder and the
# cross-attention, and what remains is a **GPT**. It also swaps ReLU for GELU, learns its
# positions, and takes the norm before each move, x ← x + move(norm(x)), which is
# **pre-norm**.
#
# The causal mask is what lets it train on every position at once. Change the fourth token,
# and the three predictions before it do not move.

# %%
gpt = GPT(vocab_size=len(TOKENS), context=8, layers=2, heads=2, width=16)
logits = gpt(encode(["stare", "stake"], 5))
changes = (logits[0] - logits[1]).abs().amax(dim=-1)
print("Change at each position:", *(f"{change:.3f}" for change in changes.tolist()))
assert changes[:3].max() < 1e-6 < changes[3:].min()

# %% [markdown]
# GPT-3 has this shape, with 96 blocks of width 12,288. Each feed-forward layer has two
# matrices of 12,288 × 49,152. The whole model would fill 700 GB, but `pn.summary` can count
# its parameters without making them.

# %%
feed_forward = 12288 * 49152 * 2 * 96

gpt3 = pn.summary(GPT, 50257, context=2048, layers=96, heads=96, width=12288, bias=True)
parts = {
    "feed-forward weights": gpt3.count("blocks.*.expand.weight", "blocks.*.project.weight"),
    "attention": gpt3.count("blocks.*.attention"),
    "embeddings": gpt3.count("token_embedding", "position_embedding"),
}
parts["the rest"] = gpt3.total - sum(parts.values())

print(f"12288 × 49152 × 2 × 96 = {feed_forward:,}")
for name, count in parts.items():
    print(f"{name:22} {count:15,} {count / gpt3.total:6.1%}")
print(f"{'in all':22} {gpt3.total:15,}, or {gpt3.total / 1e9:.0f} billion")
assert parts["feed-forward weights"] == feed_forward == 115_964_116_992
assert round(100 * feed_forward / gpt3.total) == 66
assert round(gpt3.total / 1e9) == 175

billions = [count / 1e9 for count in parts.values()]
figure = plots.plot_bars([*parts], billions, xlabel="billions", title="GPT-3's parameters")
show(figure, "gpt3")

# %% [markdown]
# Attention gets the fame, but two thirds of the parameters are in the plain layers between.

# %% [markdown]
# ## Experiment
#
# How can a gradient survive 96 blocks? The slope of x + move(x) is 1 + the slope of the
# move, and that 1 is a path straight back to the first layer. Here is a stack of
# feed-forward layers, with and without residual connections. Change `DEPTH`.

# %%
DEPTH = 24  # try 3 or 48

stack = [nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 16)) for _ in range(DEPTH)]
norms = {}
for wiring in ("x + move(x)", "move(x)"):
    inputs = [pn.randn(16, requires_grad=True)]
    for move in stack:
        x = inputs[-1]
        inputs.append(x + move(x) if wiring == "x + move(x)" else move(x))
    gradients = pn.autograd.grad(inputs[-1][0], inputs[:-1])
    norms[wiring] = [math.hypot(*g.tolist()) for g in gradients if g is not None]
    print(f"{wiring:11}: the gradient reaches layer 1 with length {norms[wiring][0]:.2g}")

show(plots.plot_gradient_norms(norms, title="A residual keeps the gradient"), "residuals")

# %% [markdown]
# ## Exercise
#
# Write layer norm for one token, with its gains (`weight`) and biases. When it passes,
# the trained Transformer uses it in all five of its norms.


# %%
def my_layer_norm(
    x: list[float], weight: list[float], bias: list[float], eps: float
) -> list[float]:
    """Entry i is weight[i] × (x[i] − mean) / √(variance + eps) + bias[i]."""
    raise NotImplementedError


verdict = pn.check_kernel("layer_norm", my_layer_norm)
print(verdict)
if verdict:
    with pn.use_kernel("layer_norm", my_layer_norm):
        print("With your norm, python →", spell(pn.generate(model, word)[0]))
