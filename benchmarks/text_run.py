"""Time `pyneuro train FILE` with its defaults beside the same recipe in PyTorch, start to finish.

Usage: python benchmarks/text_run.py FILE
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

STEPS, WARM_UP, CONTEXT, BATCH = 2000, 100, 64, 12


def rate_at(step):
    if step < WARM_UP:
        return 1e-3 * (step + 1) / WARM_UP
    return 1e-4 + 9e-4 * (1 + math.cos(math.pi * (step - WARM_UP) / (STEPS - WARM_UP))) / 2


def train_in_torch(path):
    """Eager, with fused AdamW. It is spared pyneuro's checkpoints, baselines and plot."""
    import torch
    from layer_models import build_model
    from workloads import WORKLOADS

    text = Path(path).read_text(encoding="utf-8")
    numbers = {character: number for number, character in enumerate(sorted(set(text)))}
    ids = torch.tensor([numbers[character] for character in text])
    training, held_out = ids[: len(ids) * 9 // 10], ids[len(ids) * 9 // 10 :]
    windows = held_out.unfold(0, CONTEXT + 1, CONTEXT)

    torch.manual_seed(0)
    model = build_model(torch, replace(WORKLOADS["gpt"], classes=len(numbers)), bias=False)
    model.head.weight = model.embedding.weight
    matrices = {name: p for name, p in model.named_parameters() if p.ndim == 2}
    for name, matrix in matrices.items():
        is_residual = name.endswith(("project.weight", "mlp.2.weight"))
        torch.nn.init.normal_(matrix, std=0.02 / math.sqrt(8) if is_residual else 0.02)
    groups = [
        {"params": list(matrices.values()), "weight_decay": 0.1},
        {"params": [p for p in model.parameters() if p.ndim < 2], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)

    def loss_of(rows):
        logits = model(rows[:, :-1]).flatten(0, 1)
        return torch.nn.functional.cross_entropy(logits, rows[:, 1:].flatten())

    @torch.no_grad()
    def validate(rows):
        return sum(loss_of(part).item() * len(part) for part in rows.split(32)) / len(rows)

    started = time.perf_counter()
    for step in range(STEPS):
        for group in optimizer.param_groups:
            group["lr"] = rate_at(step)
        starts = torch.randint(len(training) - CONTEXT, (BATCH, 1))
        optimizer.zero_grad()
        loss_of(training[starts + torch.arange(CONTEXT + 1)]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if step % 100 == 99:
            validate(windows[:96])
    return {"seconds": time.perf_counter() - started, "val_loss": validate(windows)}


def report(engine, *arguments):
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE)
    results = json.load(process.stdout)
    _, _, usage = os.wait4(process.pid, 0)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024)
    whole, loop, loss = time.perf_counter() - started, results["seconds"], results["val_loss"]
    print(f"{engine}: {whole:.1f} s in all, {loop:.1f} s of training,", end=" ")
    print(f"{megabytes:.0f} MB at most, validation loss {loss:.3f}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--torch", path]:
            print(json.dumps(train_in_torch(path)))
        case [path]:
            with tempfile.TemporaryDirectory() as out:
                report("pyneuro", "-m", "pyneuro", "train", path, "--out", out, "--json")
            report("torch", __file__, "--torch", path)
        case _:
            sys.exit(__doc__)
