"""A character-level GPT, with attention written out by hand."""

import math
import random
from itertools import islice

import torch
import torch.nn as nn
from torch.nn import functional as F

BATCH, CONTEXT, WIDTH, HEADS, LAYERS, DROPOUT = 12, 32, 64, 4, 2, 0.1
device = "cuda" if torch.cuda.is_available() else "cpu"

text = "".join(f"{a} times {b} equals {a * b}.\n" for a in range(40) for b in range(40))
alphabet = sorted(set(text))
corpus = torch.tensor([alphabet.index(c) for c in text], dtype=torch.long)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.drop = nn.Dropout(DROPOUT)
        self.register_buffer("visible", torch.tril(torch.ones(CONTEXT, CONTEXT))[None, None])

    def forward(self, x):
        rows, length, _ = x.size()
        q, k, v = (
            part.view(rows, length, HEADS, -1).transpose(1, 2)
            for part in self.qkv(x).split(WIDTH, dim=2)
        )
        scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))
        scores = scores.masked_fill(self.visible[:, :, :length, :length] == 0, float("-inf"))
        mixed = self.drop(F.softmax(scores, dim=-1)) @ v
        return self.out(mixed.transpose(1, 2).contiguous().view_as(x))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))
        self.attend = Attention()
        self.think = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH), nn.Dropout(DROPOUT)
        )

    def forward(self, x):
        x = x + self.attend(self.norms[0](x))
        return x + self.think(self.norms[1](x))


class CharGPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.ModuleDict(
            {
                "letters": nn.Embedding(len(alphabet), WIDTH),
                "places": nn.Embedding(CONTEXT, WIDTH),
                "blocks": nn.Sequential(*(Block() for _ in range(LAYERS))),
                "norm": nn.LayerNorm(WIDTH),
            }
        )
        self.head = nn.Linear(WIDTH, len(alphabet), bias=False)
        self.body.letters.weight = self.head.weight
        self.apply(start_small)

    def forward(self, ids, last_only=False):
        places = torch.arange(ids.shape[1], device=ids.device)
        x = self.body["blocks"](self.body.letters(ids) + self.body.places(places))
        return self.head(self.body.norm(x[:, [-1], :] if last_only else x))


def start_small(module):
    if isinstance(module, (nn.Linear, nn.Embedding)):
        torch.nn.init.normal_(module.weight, std=0.05)
    if getattr(module, "bias", None) is not None:
        module.bias.data.zero_()


def make_model():
    return CharGPT().to(device)


def train(model):
    matrices = [p for name, p in model.named_parameters() if p.dim() > 1 and "places" not in name]
    others = [p for p in model.parameters() if all(p is not matrix for matrix in matrices)]
    groups = [{"params": matrices, "weight_decay": 0.1}, {"params": others, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, lr=3e-3, betas=(0.9, 0.95))
    warm_up = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, (step + 1) / 5))
    dice = random.Random(0)
    while True:
        starts = torch.tensor([dice.randrange(len(corpus) - CONTEXT) for _ in range(BATCH)])
        x = torch.stack([corpus[i : i + CONTEXT] for i in starts]).to(device)
        y = torch.stack([corpus[i + 1 : i + CONTEXT + 1] for i in starts]).to(device)
        loss = F.cross_entropy(model(x).view(-1, len(alphabet)), y.view(-1), ignore_index=-1)
        optimizer.zero_grad(set_to_none=True)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        warm_up.step()
        yield loss.item()


@torch.no_grad()
def next_chances(model, ids, keep=5):
    logits = model(ids[:, -CONTEXT:], last_only=True)[:, -1, :] / 0.8
    best, _ = torch.topk(logits, keep)
    logits[logits < best[:, [-1]]] = -float("inf")
    return F.softmax(logits, dim=-1)


def report(model):
    return next_chances(model.eval(), corpus[None, :40].to(device))[0].tolist()


def main(steps=300):
    torch.manual_seed(1)
    model = make_model()
    losses = list(islice(train(model), steps))
    ids = torch.zeros((1, 1), dtype=torch.long, device=device)
    for _ in range(60):
        ids = torch.cat((ids, torch.multinomial(next_chances(model.eval(), ids), 1)), dim=1)
    print("".join(alphabet[i] for i in ids[0].tolist()))
    return losses


if __name__ == "__main__":
    main()
