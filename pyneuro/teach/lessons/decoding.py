# %% [markdown]
# # Decoding turns probabilities into text
#
# A language model does not write. It only says how likely each next token is. Something
# else must choose a token, add it to the text, and ask again. That is **decoding**, and
# the same model can be dull, sensible or wild depending on how it is done.

# %%
import math
import re
import time
from pydoc_data.topics import topics

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn, plots
from pyneuro.data import CharTokenizer
from pyneuro.models import GPT
from pyneuro.teach.course import require_compiled_backend, show
from pyneuro.teach.solutions.decoding import grade

require_compiled_backend()
pn.manual_seed(0)

# %% [markdown]
# ## By hand
#
# This model is small enough to be a table. Its tokens are A, B, C, and E for the end.
# What comes next depends only on the last token.
#
# **Greedy** decoding takes the likeliest token each time.

# %%
after = {
    "start": {"E": 0.35, "A": 0.40, "B": 0.25},
    "A": {"E": 0.6, "A": 0.2, "B": 0.2},
    "B": {"C": 1.0},
    "C": {"E": 1.0},
    "E": {"E": 1.0},
}

greedy = ["start"]
while greedy[-1] != "E":
    choices = after[greedy[-1]]
    greedy.append(max(choices, key=lambda token: choices[token]))
print("Greedy gives", *greedy[1:])
assert greedy[1:] == ["A", "E"]

# %% [markdown]
# Is that the likeliest text? A text's probability is the product of its steps. Long
# products become too small for a computer, so we add logarithms instead.

# %%
print("text       P       log P   log P / length")
log_p = {}
for text in ("A E", "E", "B C E"):
    path = ["start", *text.split()]
    steps = [after[path[t]][path[t + 1]] for t in range(len(path) - 1)]
    log_p[text] = sum(math.log(p) for p in steps)
    per_token = log_p[text] / len(steps)
    print(f"{text:6} {math.prod(steps):5.2f} {log_p[text]:11.6f} {per_token:16.6f}")

assert log_p["A E"] < log_p["B C E"] < log_p["E"]

# %% [markdown]
# Greedy's text is the worst of the three: the best first step led to a poorer second.
#
# **Beam search** keeps several texts alive, its **beams**. At each step it extends each
# one by every token, sets aside those that have ended, and keeps the best few.
#
# Which finished text should win? It is a common mistake to take the highest log P. Every
# further token can only lower it, so that favours short texts, and here it picks the one
# that says nothing. The usual score is
#
#     log P / length^penalty
#
# A **length penalty** of 0 gives plain log P. The default, 1, gives the mean per token.

# %% [markdown]
# ## By the engine
#
# `pn.generate` decodes any model that gives scores for the next token. An embedding
# will do, with the table's logarithms as its rows.

# %%
TOKENS = [*after]
rows = [[after[last].get(token, 0.0) for token in TOKENS] for last in TOKENS]
table = nn.Embedding.from_pretrained(pn.tensor(rows).log())
start, end = pn.tensor([[TOKENS.index("start")]]), TOKENS.index("E")


def spell(ids: pn.Tensor) -> str:
    return " ".join(TOKENS[token] for token in ids[0, 1:].tolist())


assert spell(pn.generate(table, start, eos_token_id=end)) == "A E"

for penalty, best, best_score in [(0, "E", -1.049822), (1, "B C E", -0.462098)]:
    found = pn.generate(
        table,
        start,
        eos_token_id=end,
        num_beams=3,
        length_penalty=penalty,
        early_stopping=True,  # stop once three texts have ended
        return_dict_in_generate=True,
    )
    assert found.sequences_scores is not None
    assert found.trees is not None
    score = found.sequences_scores.item()
    print(f"length_penalty={penalty} gives {spell(found.sequences)}, score {score:.6f}")
    assert spell(found.sequences) == best
    assert math.isclose(score, best_score, abs_tol=1e-5)
    tree = found.trees[0]

answer, title = found.sequences[0, 1:], "Length penalty 1"
show(plots.plot_beam_tree(tree, TOKENS, answer=answer, title=title), "beams")

# %% [markdown]
# ## A real model
#
# Python comes with the text of its own `help()`. A few seconds of it will teach a small
# GPT to spell, though not to make sense. Its tokens are single characters.

# %%
manual = " ".join(re.findall("[a-z]+", " ".join(topics.values()).lower()))
tokenizer = CharTokenizer(manual)
ids = pn.tensor(tokenizer.encode(manual))

gpt = GPT(tokenizer.vocab_size, context=64, layers=2, heads=4, width=64)
optimizer = pn.optim.Adam(gpt.parameters(), lr=0.005)
schedule = pn.optim.lr_scheduler.CosineAnnealingLR(optimizer, 900)


@pn.capture
def train_step(windows: pn.Tensor) -> None:
    optimizer.zero_grad()
    logits = gpt(windows[:, :-1])
    F.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten()).backward()
    nn.utils.clip_grad_norm_(gpt.parameters(), 1.0)
    optimizer.step()


for _ in range(900):
    starts = pn.randint(0, len(ids) - 65, (16, 1))
    train_step(ids[starts + pn.arange(65)])
    schedule.step()


def print_texts(label: str, texts: pn.Tensor) -> None:
    for row in texts.tolist():
        print(f"{label:16}{tokenizer.decode(row)}")


prompt = pn.tensor([tokenizer.encode("the value ")])
print_texts("greedy", pn.generate(gpt, prompt, max_new_tokens=54))
print_texts("4 beams", pn.generate(gpt, prompt, max_new_tokens=54, num_beams=4))

# %% [markdown]
# Likely text tends to go round in circles. Searching suits a task with a right answer,
# such as translation. For free writing, it is better to roll dice.

# %% [markdown]
# ## Sampling
#
# To **sample** is to draw each token at random, with the model's probabilities. The danger
# is the many unlikely tokens, which together come up quite often. There are three remedies:
#
# - **Temperature** divides the scores before softmax. Below 1, the favourites gain.
# - **Top-k** keeps only the k likeliest tokens.
# - **Top-p** keeps the fewest tokens whose probabilities reach p. That is few when the
#   model is sure, and many when it is not.
#
# What is kept is scaled to add up to 1 again. We work each one out for the table's first
# step, and check it against 10,000 of the engine's draws.


# %%
def rescaled(shares: list[float]) -> list[float]:
    return [share / sum(shares) for share in shares]


def drawn(temperature: float = 1, top_k: int | None = None, top_p: float = 1) -> list[float]:
    texts = pn.generate(
        table,
        start.expand(10_000, 1),
        max_new_tokens=1,
        do_sample=True,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
    )
    return [(texts[:, 1] == TOKENS.index(token)).float().mean().item() for token in "AEB"]


probs = [0.40, 0.35, 0.25]  # of A, E and B
cooled = rescaled([math.exp(math.log(p) / 0.25) for p in probs])
ways = {
    "plain": (probs, drawn()),
    "temperature 0.25": (cooled, drawn(temperature=0.25)),
    "top-k 2": (rescaled([0.40, 0.35, 0]), drawn(top_k=2)),
    "top-p 0.7": (rescaled([0.40, 0.35, 0]), drawn(top_p=0.7)),  # 0.40 + 0.35 reaches it
    "top-p 0.3": (rescaled([0.40, 0, 0]), drawn(top_p=0.3)),  # 0.40 alone reaches it
}
print(f"{'':18}A, E, B by hand    drawn")
for name, (by_hand, counted) in ways.items():
    print(f"{name:17}", *(f"{p:.2f}" for p in by_hand), "   ", *(f"{p:.2f}" for p in counted))
    assert pn.allclose(pn.tensor(counted), pn.tensor(by_hand), atol=0.025)

bars = {token: [ways[name][0][i] for name in ways] for i, token in enumerate("AEB")}
show(plots.plot_bars([*ways], bars, xlabel="probability of the first token"), "sampling")

# %% [markdown]
# ## The key-value cache
#
# The plain way to write is to run the model on the whole text for every new token. But
# the causal mask means that earlier tokens never see later ones, so their keys and values
# come out the same each time. A **key-value cache** keeps them. Only the newest token then
# passes through the model, and its query looks at the stored keys.
#
# `pn.generate` does this for you. Here are both ways, on 16 copies of one text.

# %%
texts = ids[:64].expand(16, 64)
with pn.no_grad():
    began = time.perf_counter()
    reread = [gpt(texts[:, : t + 1])[:, -1] for t in range(64)]
    halfway = time.perf_counter()

    cached, cache = [], None
    for t in range(64):
        logits, cache = gpt.predict_next(texts[:, t : t + 1], cache)
        cached.append(logits)
    ended = time.perf_counter()

print(f"Rereading: {sum(range(1, 65)):,} tokens a text, {1000 * (halfway - began):.0f} ms")
print(f"With the cache: 64 tokens a text, {1000 * (ended - halfway):.0f} ms")
assert pn.allclose(pn.stack(cached), pn.stack(reread), atol=1e-3)  # the same scores

# %% [markdown]
# ## Experiment
#
# Change `TEMPERATURE`, and find where the spelling falls apart. Can a lower `TOP_P` rescue
# a temperature that is too high?

# %%
TEMPERATURE = 0.8  # try 0.2 or 2.0
TOP_P = 1.0  # try 0.5

samples = pn.generate(
    gpt,
    prompt,
    max_new_tokens=54,
    do_sample=True,
    temperature=TEMPERATURE,
    top_p=TOP_P,
    num_return_sequences=50,
)
print_texts("sampled", samples[:4])

known = set(manual.split())
words = [word for row in samples.tolist() for word in tokenizer.decode(row).split()[2:-1]]
real = [word for word in words if word in known]
print(f"In 50 samples, {len(real)} of {len(words)} words are in the manual.")
print(f"{len(set(real))} of those are different.")

# %% [markdown]
# ## Exercise
#
# Write top-p. The probabilities come in any order, and your result must keep that order.
# `sorted(range(len(probs)), key=lambda i: -probs[i])` lists the places, likeliest first.


# %%
def my_top_p(probs: list[float], p: float) -> list[float]:
    """Keep the fewest that reach p, set the others to 0, and rescale to a sum of 1."""
    raise NotImplementedError


verdict = grade(my_top_p)
print(verdict)
