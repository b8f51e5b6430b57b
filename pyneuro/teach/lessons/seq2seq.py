# %% [markdown]
# # One vector cannot hold a long sentence
#
# A translator must read one sequence and write another, of a different length and in a
# different order. This is called **sequence to sequence**. You will build the obvious
# design, watch it fail on long inputs, and repair it with the idea that led to the
# Transformer.

# %%
import math

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import plots
from pyneuro.data import END, START
from pyneuro.models import Autoencoder, Seq2Seq
from pyneuro.teach.course import require_compiled_backend, show
from pyneuro.teach.solutions.seq2seq import grade

require_compiled_backend()
pn.manual_seed(0)

# %% [markdown]
# ## Squeezing into a code
#
# Join two networks at a narrow waist. The **encoder** squeezes its input into a few
# numbers, the **code**, and the **decoder** works from the code alone. If the decoder's
# job is to rebuild the input, the pair is an **autoencoder**.
#
# We try a code of 2 numbers on two kinds of row, each with 16 numbers. A wave is fixed
# by its height and its shift, so 2 numbers should do. Noise has no such short description.

# %%
height, shift = 0.5 + pn.rand(512, 1), 2 * math.pi * pn.rand(512, 1)
waves = height * pn.sin(pn.linspace(0, 2 * math.pi, 16) + shift)
noise = pn.randn(512, 16)


def rebuild(rows: pn.Tensor) -> pn.Tensor:
    """Train on the first 448 rows, and rebuild the other 64."""
    model = Autoencoder(features=16, hidden=[32], code=2)
    optimizer = pn.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(300):
        optimizer.zero_grad()
        F.mse_loss(model(rows[:448]), rows[:448]).backward()
        optimizer.step()
    rebuilt: pn.Tensor = model(rows[448:]).detach()
    return rebuilt


figure, axes = plots.panels(2, title="16 numbers, squeezed through 2")
lost = {}
for ax, (name, rows) in zip(axes, [("waves", waves), ("noise", noise)], strict=True):
    rebuilt = rebuild(rows)
    lost[name] = (F.mse_loss(rebuilt, rows[448:]) / rows[448:].var()).item()
    print(f"{name}: {lost[name]:.1%} of the variance is lost")
    lines = {"input": rows[448], "rebuilt": rebuilt[0]}
    plots.plot_series(lines, xlabel="entry", title=name.capitalize(), ax=ax)

assert lost["waves"] < 0.05 < 0.5 < lost["noise"]
show(figure, "autoencoder")

# %% [markdown]
# ## An encoder and a decoder for sequences
#
# Now make both halves recurrent. The encoder reads the **source**, once in each
# direction. Its final states add up to the code, here called the **context vector**. The
# decoder is a language model that is also given the context. It begins with a start token,
# and writes the **target** until it chooses an end token.
#
# Our "translation" is to write some digits backwards. It is easy to mark, and like the
# noise above, random digits leave no way to be brief.

# %%
TOKENS = ["pad", "start", "end", *"0123456789"]
LENGTHS = range(2, 21, 2)


def examples(count: int, length: int) -> tuple[pn.Tensor, pn.Tensor]:
    source = pn.randint(3, len(TOKENS), (count, length))
    start, end = pn.full((count, 1), START), pn.full((count, 1), END)
    return source, pn.cat([start, source.flip(1), end], dim=1)


def spell(ids: pn.Tensor) -> list[str]:
    return [TOKENS[token] for token in ids.tolist()]


source, target = examples(1, 4)
print("The encoder reads:     ", *spell(source[0]))
print("The decoder reads:     ", *spell(target[0, :-1]))
print("The decoder must write:", *spell(target[0, 1:]))

# %% [markdown]
# In training, the decoder reads the right answer so far, whatever it would have written
# itself. That is **teacher forcing**. In the exam it gets no such help: `pn.generate` feeds
# it its own choices, and an answer counts only if every digit is right.


# %%
def train(width: int, attention: bool) -> Seq2Seq:
    model = Seq2Seq(len(TOKENS), len(TOKENS), width=width, attention=attention, dropout=0)
    optimizer = pn.optim.Adam(model.parameters(), lr=0.01)
    schedule = pn.optim.lr_scheduler.CosineAnnealingLR(optimizer, 2000)  # lr falls to 0

    @pn.capture
    def step(source: pn.Tensor, target: pn.Tensor) -> None:
        optimizer.zero_grad()
        logits = model(source, target[:, :-1])
        F.cross_entropy(logits.flatten(0, 1), target[:, 1:].flatten()).backward()
        pn.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    for length in [*LENGTHS] * 200:
        step(*examples(32, length))
        schedule.step()
    return model


def exam(model: Seq2Seq) -> list[float]:
    """For each length, the percentage of 200 new examples that are wholly right."""
    marks = []
    for length in LENGTHS:
        source, target = examples(200, length)
        written = pn.generate(model, source, max_new_tokens=length + 1)
        pairs = zip(written.tolist(), target.tolist(), strict=True)
        marks.append(100 * sum(answer == truth for answer, truth in pairs) / 200)
    print("digits ", *(f"{length:4}" for length in LENGTHS))
    print("% right", *(f"{mark:4.0f}" for mark in marks))
    return marks


one_vector = train(width=32, attention=False)
one_vector_marks = exam(one_vector)

# %% [markdown]
# It trained on every one of these lengths, but only the short ones work. The context is
# 32 numbers whether the source has 2 digits or 20, and the network finds no way to pack
# the long ones into it.

# %% [markdown]
# ## By hand
#
# A person would look back at the page. The encoder had a state at every source token, so
# let us keep them all, and make a fresh context for each token that the decoder writes:
#
# 1. **Score** each encoder state by its dot product with the decoder's state.
# 2. Turn the scores into **weights** with softmax.
# 3. **Blend** the encoder's states with those weights.
#
# This is **attention**. Every step has a slope, so the network can learn where to look.

# %%
encoder_states = [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0]]
decoder_state = [0.0, 2.0]

scores = [decoder_state[0] * s[0] + decoder_state[1] * s[1] for s in encoder_states]
exps = [math.exp(score) for score in scores]
weights = [e / sum(exps) for e in exps]
context = [sum(weights[t] * encoder_states[t][i] for t in range(3)) for i in range(2)]

for name, numbers in [("scores", scores), ("weights", weights), ("context", context)]:
    print(f"{name:8}", *(f"{number:.3f}" for number in numbers))

# %% [markdown]
# ## By the engine
#
# With tensors, it is two products and a softmax. The trace shows which of the three
# states the context came from.

# %%
memory, state = pn.tensor(encoder_states), pn.tensor(decoder_state)
with pn.explain() as trace:
    shares = F.softmax(memory @ state, dim=0)
    blend = shares @ memory

print(trace.why(blend, 1))
assert pn.allclose(blend, pn.tensor(context), atol=1e-5)

# %% [markdown]
# ## The same model, with attention
#
# We keep the width, the task and the amount of training. The model gains just one matrix,
# which it applies to the encoder's states before it scores them.

# %%
attentive = train(width=32, attention=True)
attentive_marks = exam(attentive)

print(f"At 20 digits, one vector gets {one_vector_marks[-1]:.0f}% right,", end=" ")
print(f"and attention gets {attentive_marks[-1]:.0f}%.")
assert min(one_vector_marks[0], attentive_marks[0]) > 90  # both manage short inputs
assert one_vector_marks[-1] < 10
assert attentive_marks[-1] > 50

marks = {"one context vector": one_vector_marks, "attention": attentive_marks}
figure = plots.plot_series(marks, LENGTHS, xlabel="digits", ylabel="% wholly right")
show(figure, "length")

# %% [markdown]
# Here are both on one long input. The picture has the attention weights, with a row for
# each token written. Nobody told the model to begin at the right and move left.

# %%
source, target = examples(1, 14)
print("source    ", *spell(source[0]))
print("backwards ", *spell(target[0, 1:]))
for name, model in [("one vector", one_vector), ("attention", attentive)]:
    print(f"{name:10}", *spell(pn.generate(model, source)[0, 1:]))

looks = attentive.alignments(source, target[:, :-1])
assert looks is not None
read, written = spell(source[0]), spell(target[0, 1:])
figure = plots.plot_attention(
    looks[0], written, read, xlabel="looking at", ylabel="writing", title="Attention"
)
show(figure, "alignment")

# %% [markdown]
# ## Experiment
#
# Would a bigger vector do instead? Change `WIDTH`, and see how many digits it buys.

# %%
WIDTH = 48  # try 8 or 96

marks = {
    "one vector of 32": one_vector_marks,
    "attention, 32": attentive_marks,
    f"your vector of {WIDTH}": exam(train(WIDTH, attention=False)),
}
figure = plots.plot_series(marks, LENGTHS, xlabel="digits", ylabel="% wholly right")
show(figure, "width")

# %% [markdown]
# ## Exercise
#
# Write attention for any number of encoder states, of any width: score, softmax, blend.


# %%
def my_context(state: list[float], encoder_states: list[list[float]]) -> list[float]:
    """The encoder's states, blended by how well each matches the decoder's state."""
    raise NotImplementedError


verdict = grade(my_context)
print(verdict)
