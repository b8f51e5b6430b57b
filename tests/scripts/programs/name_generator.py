"""New names, a letter at a time, from an MLP whose weights are updated by hand."""

import random
from itertools import islice, product

import torch
import torch.nn.functional as F
from torch import nn

BATCH, CONTEXT, EMBEDDING, HIDDEN, DROPOUT = 32, 3, 10, 200, 0.1

parts = ["al", "bri", "cor", "del", "fen", "ka"], ["", "i", "an", "o"], ["a", "ric", "wyn", "th"]
names = ["".join(pieces) for pieces in product(*parts)]
letters = [".", *sorted(set("".join(names)))]


def examples():
    contexts, targets = [], []
    for name in names:
        context = torch.zeros(CONTEXT, dtype=torch.long)
        for letter in name + ".":
            contexts.append(context)
            targets.append(letters.index(letter))
            context = context.roll(-1)
            context[-1] = targets[-1]
    return torch.stack(contexts), torch.LongTensor(targets)


class Namer(nn.Module):
    def __init__(self):
        super().__init__()
        generator = torch.Generator().manual_seed(7)
        self.table = nn.Parameter(torch.randn((len(letters), EMBEDDING), generator=generator))
        self.first = nn.Parameter(torch.randn(CONTEXT * EMBEDDING, HIDDEN, generator=generator) / 4)
        self.norm = nn.BatchNorm1d(HIDDEN, momentum=0.05)
        self.drop = nn.Dropout(DROPOUT)
        self.last = nn.Linear(HIDDEN, len(letters))
        with torch.no_grad():
            self.last.weight *= 0.1

    def forward(self, contexts):
        vectors = self.table[contexts]
        self.hidden = torch.tanh(self.norm(vectors.view(len(contexts), -1) @ self.first))
        return self.last(self.drop(self.hidden))


def make_model():
    return Namer()


def train(model):
    contexts, targets = examples()
    parameters, dice = list(model.parameters()), random.Random(0)
    while True:
        rows = torch.tensor([dice.randrange(len(targets)) for _ in range(BATCH)])
        loss = F.cross_entropy(model(contexts[rows]), targets[rows])
        model.hidden.retain_grad()
        for p in parameters:
            p.grad = None
        loss.backward()
        for p in parameters:
            p.data += -0.1 * p.grad
        yield loss.item()


def report(model):
    """The hidden layer's health, and the loss by hand beside that of counting pairs of letters."""
    health = [model.hidden.grad.std().item(), (model.hidden.abs() > 0.97).float().mean().item()]
    heights, _ = torch.histogram(model.hidden.detach(), bins=2, range=(-1, 1), density=True)
    contexts, targets = (data[::40] for data in examples())
    with torch.inference_mode():
        counts = model.eval()(contexts).exp()
        chances = counts / counts.sum(1, keepdims=True)
        loss = -chances[torch.arange(len(targets)), targets].log().mean()
        before, after = (F.one_hot(x, len(letters)).float() for x in (contexts[:, -1], targets))
        pairs = before.T @ after + 1
        baseline = -(pairs / pairs.sum(1, keepdim=True))[contexts[:, -1], targets].log().mean()
    return [*health, *heights.tolist(), loss.item(), baseline.item()]


def main(steps=1000):
    torch.manual_seed(1)
    model = make_model()
    losses = list(islice(train(model), steps))
    model.eval()
    generator = torch.Generator().manual_seed(2)
    for _ in range(5):
        drawn = [0] * CONTEXT
        while len(drawn) == CONTEXT or drawn[-1] != 0:
            chances = model(torch.tensor([drawn[-CONTEXT:]])).softmax(dim=1)
            drawn.append(torch.multinomial(chances, num_samples=1, generator=generator).item())
        print("".join(letters[i] for i in drawn).strip("."))
    return losses


if __name__ == "__main__":
    main()
