# %% [markdown]
# # A dance is a text in two alphabets
#
# A GPT predicts the next token, and it does not care what the tokens mean. If motion can
# be written as tokens, a GPT can dance. This last lesson builds such a system, after
# Bailando (Siyao et al., 2022), out of parts that you already know.
#
# The music and the dances here are synthetic: a program makes both. The first run is slow
# to start, while the sound library compiles itself.

# %%
import numpy as np

import pyneuro as pn
from pyneuro import dance, plots
from pyneuro.dance import synthetic
from pyneuro.dance.figure import Stage
from pyneuro.dance.motion import from_capture
from pyneuro.dance.music import GROUPS
from pyneuro.dance.scores import joint_speed
from pyneuro.teach.course import require_compiled_backend, show
from pyneuro.teach.solutions.dance import grade

require_compiled_backend()

# %% [markdown]
# ## Music becomes rows of numbers
#
# Sound has thousands of samples a second, which is far too many tokens. So it is summed
# up 7.5 times a second, in a row of **features**:
#
# - 20 **MFCCs** outline the spectrum, which the ear hears as timbre;
# - their 20 **deltas** say how fast that is changing;
# - 12 **chroma** bins say how strong each note of the scale is;
# - the **onset strength** says how much new sound begins, and a flag marks each **beat**;
# - the 384 bins of the **tempogram** say after what delays the onsets repeat.


# %%
def record(tempo: float, seed: int) -> dance.Take:
    piece = synthetic.Piece(("disco",), tempo, seconds=12, seed=seed)
    music = dance.analyze(synthetic.play(piece), synthetic.RATE)
    return dance.make_take(f"tempo {tempo}", from_capture(synthetic.perform(piece)), music)


takes = [record(tempo, seed=tempo) for tempo in range(90, 122, 2)]
take = takes[-1]  # training will hold this one out
features = take.music.features

sizes = [features[:, group].shape[1] for group in GROUPS.values()]
print(*sizes, sep=" + ", end=f" = {sum(sizes)} features\n")
print(f"{len(features) / take.music.seconds} rows a second")
assert features.shape == (12 * 7.5, 438)

figure, (left, right) = plots.panels(2, title="Twelve seconds of music")
plots.plot_matrix(features[:, GROUPS["chroma"]].T, xlabel="row", title="Chroma", ax=left)
tempogram = features[45, GROUPS["tempogram"]][:128]
delays, label = np.arange(128) / 60, "delay in seconds"
plots.plot_series(tempogram, delays, xlabel=label, title="One row's tempogram", ax=right)
show(figure, "features")

# %% [markdown]
# The chroma shows the chords changing. The tempogram peaks every half second, since this
# tune has 120 beats a minute.

# %% [markdown]
# ## Motion becomes codes
#
# Motion is the position of each joint, 60 times a second. A **VQ-VAE** is an autoencoder
# whose summary is a token. Three convolutions each halve the time, so 8 frames become one
# vector. That vector is replaced by the nearest in a **codebook**, and its number there is
# the **code**. The decoder must rebuild the motion from codes alone.
#
# Choosing the nearest has no slope, so the gradient is passed **straight through** it, as
# if nothing had been replaced:

# %%
quantizer = pn.nn.VectorQuantizer(codes=3, width=2).eval()
quantizer.codebook.copy_(pn.tensor([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]))

vector = pn.tensor([0.9, 0.2], requires_grad=True)
nearest, code, _ = quantizer(vector)
(nearest @ pn.tensor([3.0, 4.0])).backward()
print(f"code {code.item()} is {nearest.tolist()}; the gradient is {vector.grad}")

# %% [markdown]
# The upper and the lower body each get a VQ-VAE, so any gesture can go with any step. Here
# we train both, and then the GPT of the next part, all in miniature.

# %%
options = {"codes": 32, "codebook_width": 24, "codebook_frames": 32, "codebook_lr": 0.01}
options |= {"context": 8, "layers": 2, "heads": 2, "width": 48, "dropout": 0.0}
options |= {"codebook_steps": 400, "steps": 300, "lr": 0.006}
trained = dance.train_dancer(takes, options)
dancer, scores = trained.dancer, trained.results

codes = dancer.codebooks.encode(take.motion)
print(f"{len(take.motion.joints)} frames become {len(codes.upper)} codes in each half")
print("upper:", *codes.upper[:20])
print("lower:", *codes.lower[:20])
print(f"The rebuilt joints are {scores['joint_error']:.3f} leg lengths from the true ones.")
print(f"Standing in the mean pose would be {scores['mean_pose_error']:.3f} away.")
assert scores["joint_error"] < scores["mean_pose_error"] / 2

# %% [markdown]
# ## Three streams, and one mask
#
# The GPT reads T steps of music, T upper codes and T lower codes, laid end to end as 3T
# tokens. Queries, keys and values all come from that one sequence. At each upper or lower
# token it predicts the next code of that half. The music is one step ahead, so the model
# hears the moment that it must dance to.
#
# A plain causal mask would let the first code see all of the music, the future too. So the
# mask is 3 × 3 blocks, and each is a triangle of T (T + 1) / 2 pairs. The **full** form
# keeps all nine. The **ordered** form, the default here, blanks the three above the
# diagonal: the music leads, the arms follow it, and the legs follow both.

# %%
figure, panels = plots.panels(2, title="Music, upper and lower, 29 steps of each")
for form, blocks, panel in zip(("ordered", "full"), (6, 9), panels, strict=True):
    mask = dance.block_mask(29, form)
    print(f"{form}: {blocks} × 435 = {mask.sum().item():,} pairs")
    assert mask.sum().item() == blocks * 29 * 30 // 2
    plots.plot_mask(mask, title=form, ax=panel)
show(figure, "masks")

# %% [markdown]
# Where does the trained model look? Below, `m3` is the music's step 3, and `u` and `l` are
# the two halves. The rows of `u` and `l` are the ones that make predictions.

# %%
heard = pn.tensor(features[None, 21:29])
upper, lower = pn.tensor(codes.upper[None, 20:28]), pn.tensor(codes.lower[None, 20:28])
with pn.no_grad():
    weights = dancer.gpt.attention(heard, upper, lower)[0][0].mean(dim=0)  # (24, 24)

shares = weights.view(3, 8, 3, 8).sum(dim=3).mean(dim=1)  # by query's stream and key's
for stream, row in zip(("music", "upper", "lower"), shares.tolist(), strict=True):
    print("{} looks at music {:4.0%}, upper {:4.0%}, lower {:4.0%}".format(stream, *row))

tokens = [f"{stream}{step}" for stream in "mul" for step in range(8)]
allowed, title = dance.block_mask(8), "The first block, averaged over its heads"
show(plots.plot_attention(weights, tokens, tokens, allowed=allowed, title=title), "attention")

# %% [markdown]
# ## Experiment
#
# To dance, the GPT writes codes one step at a time, and the decoders turn them into joints.
# Does it keep time? A dancer marks a beat by arriving at a pose, where the joints slow down.
# With d the distance in frames from a beat to the nearest such pause,
#
#     beat alignment = the mean over the beats of exp(−d² / 18)
#
# The model has heard tempos from 90 to 118. Change `TEMPO`. How far outside them can it go?

# %%
TEMPO = 105  # try 70, 93 or 160

music = record(TEMPO, seed=1).music
motion = dancer.dance(music)
print(f"Beat alignment: {dance.beat_align(motion, music.beats):.2f}")
print(f"With beats at random: {dance.beat_align(motion, np.arange(music.frames)):.2f}")

figure, (top, bottom) = plots.panels(1, 2, size=(10, 2.4), title="A new dance")
stage, shown = Stage(motion.skeleton), music.beats[4:12]
poses = [stage.draw(motion.joints[beat], motion.joints[beat, 0]) for beat in shown]
top.imshow(np.hstack([np.asarray(pose)[:, 120:-120] for pose in poses]))
top.set_axis_off()
speed = joint_speed(motion)
plots.plot_series(speed, xlabel="frame (grey: beats)", ylabel="speed", ax=bottom)
for beat in music.beats:
    bottom.axvline(beat, color="grey", linewidth=0.8)
show(figure, "dance")

# %% [markdown]
# `pyneuro dance demo --out demo` trains a larger model on three styles, and makes a video.

# %% [markdown]
# ## Exercise
#
# Write the ordered mask. Tokens are numbered from 0: first the T of music, then the T upper
# codes, then the T lower ones. May the token `query` look at the token `key`?


# %%
def my_allowed(query: int, key: int, T: int) -> bool:
    """Whether the key is neither at a later step nor in a later stream than the query."""
    raise NotImplementedError


verdict = grade(my_allowed)
print(verdict)
