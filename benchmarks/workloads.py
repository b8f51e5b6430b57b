"""The training workloads: their sizes, their arithmetic, and their seeded data."""

import math
import random
from dataclasses import dataclass, replace

import numpy as np

GATES = {"rnn": 1, "lstm": 4, "gru": 3}


@dataclass(frozen=True)
class Workload:
    """One model and batch. ``layers`` counts an MLP's hidden layers, or a GPT's blocks."""

    model: str
    batch: int
    width: int
    classes: int
    length: int = 1
    inputs: int = 0
    layers: int = 1
    heads: int = 4

    def __str__(self):
        extra = {"mlp": ["inputs", "layers"], "gpt": ["length", "layers", "heads"]}
        names = ["batch", "width", "classes", *extra.get(self.model, ["length"])]
        return f"{self.model}:" + ",".join(f"{name}={getattr(self, name)}" for name in names)

    @property
    def matrix_entries(self):
        """The weights that take part in a product."""
        head = self.width * self.classes
        if self.model == "mlp":
            return self.inputs * self.width + (self.layers - 1) * self.width**2 + head
        squares = 12 * self.layers if self.model == "gpt" else 2 * GATES[self.model]
        return squares * self.width**2 + head

    def flops(self, training=True):
        """Of the products alone. Each has two more in the backward pass, bar an MLP's first."""
        tokens = self.batch * self.length
        forward = 2 * tokens * self.matrix_entries
        if self.model == "gpt":  # two products a head, over the causal half
            forward += 2 * tokens * self.length * self.width * self.layers
        return 3 * forward - 2 * tokens * self.inputs * self.width if training else forward

    def data(self, dtype):
        generator = np.random.default_rng(0)
        if self.model == "mlp":
            x = generator.standard_normal((self.batch, self.inputs)).astype(dtype)
            return x, generator.integers(self.classes, size=self.batch)
        x, y = generator.integers(self.classes, size=(2, self.batch, self.length))
        return x, y.reshape(-1)


WORKLOADS = {
    "mlp-tiny": Workload("mlp", batch=32, width=32, classes=10, inputs=64),
    "mlp": Workload("mlp", batch=128, width=256, classes=10, inputs=784, layers=2),
    "rnn": Workload("rnn", batch=32, width=128, classes=65, length=64),
    "lstm": Workload("lstm", batch=32, width=256, classes=65, length=64),
    "gru": Workload("gru", batch=32, width=256, classes=65, length=64),
    "gpt": Workload("gpt", batch=12, width=128, classes=65, length=64, layers=4),
    "gpt-long": Workload("gpt", batch=2, width=128, classes=65, length=1024, layers=2),
}
GPU_WORKLOADS = {name: WORKLOADS[name] for name in ("mlp", "rnn", "lstm", "gru", "gpt")}
GPU_WORKLOADS["gpt-10m"] = Workload(
    "gpt", batch=64, width=384, classes=65, length=256, layers=6, heads=6
)


def parse_workload(text):
    """A workload's name, with any sizes changed, as in ``gpt:batch=4,width=200``."""
    name, _, changes = text.partition(":")
    pairs = (change.split("=") for change in changes.split(",") if change)
    return replace((WORKLOADS | GPU_WORKLOADS)[name], **{key: int(value) for key, value in pairs})


def draw_workloads(seed, each=2):
    """Other shapes of every workload, with each size drawn log-uniformly.

    A draw is made again if a step would pass 50 GFLOP, or its logits 100 million entries.
    """
    generator = random.Random(seed)

    def size(low, high):
        return round(math.exp(generator.uniform(math.log(low), math.log(high))))

    def draw(base):
        sizes = {"batch": size(1, 512), "width": size(16, 1024), "classes": size(10, 50_000)}
        sizes |= {"inputs": size(16, 1024)} if base.model == "mlp" else {"length": size(8, 4096)}
        if base.model == "gpt":
            sizes["width"] -= sizes["width"] % base.heads
        drawn = replace(base, **sizes)
        fits = drawn.flops() <= 50e9 and drawn.batch * drawn.length * drawn.classes <= 1e8
        return drawn if fits else draw(base)

    return [draw(base) for base in WORKLOADS.values() for _ in range(each)]


def initial_weight(name, shape, dtype):
    """Seeded values for a parameter, the same for every engine."""
    values = np.random.default_rng(list(name.encode())).uniform(-1, 1, shape)
    if "norm" in name and name.endswith("weight"):
        return (1 + values / 10).astype(dtype)
    return (values if "embedding" in name else values / math.sqrt(shape[-1])).astype(dtype)
