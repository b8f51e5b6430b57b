"""A word-level LSTM with tied weights, trained by truncated backpropagation through time."""

import math
import re
from collections import Counter
from itertools import islice
from pydoc_data.topics import topics

import torch
import torch.nn as nn
import torch.nn.functional as F

BATCH, SPAN, WIDTH, LAYERS, VOCABULARY, DROPOUT, RATE = 20, 35, 100, 2, 500, 0.2, 4.0
device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu"

words = re.findall(r"[a-z]+|[.,]", topics["types"].lower())


def vocabulary():
    return ["<rare>", *(word for word, _ in Counter(words).most_common(VOCABULARY - 1))]


def columns(count):
    """The text as ``count`` columns, each of which reads downwards."""
    numbers = {word: number for number, word in enumerate(vocabulary())}
    ids = torch.tensor([numbers.get(word, 0) for word in words]).type(torch.int64)
    return ids.narrow(0, 0, len(ids) - len(ids) % count).view(count, -1).t().contiguous().to(device)


class WordModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.lstm = nn.LSTM(WIDTH, WIDTH, LAYERS, dropout=DROPOUT)
        self.drop = nn.Dropout(DROPOUT)
        self.guess = nn.Linear(WIDTH, VOCABULARY)
        self.guess.weight = self.embed.weight
        self.embed.weight.data.uniform_(-0.1, 0.1)
        nn.init.zeros_(self.guess.bias)

    def blank_state(self, rows):
        return tuple(next(self.parameters()).new_zeros(LAYERS, rows, WIDTH) for _ in "hc")

    def forward(self, ids, state):
        outputs, state = self.lstm(self.drop(self.embed(ids)), state)
        return F.log_softmax(self.guess(self.drop(outputs)).flatten(0, 1), dim=1), state


def make_model():
    model = WordModel().to(device)
    model.lstm.flatten_parameters()
    return model


def train(model):
    data, criterion = columns(BATCH), nn.NLLLoss()
    while True:
        state = model.blank_state(BATCH)
        for start in range(0, data.size(0) - SPAN, SPAN):
            piece = data[start : start + SPAN + 1]
            model.zero_grad()
            guesses, state = model(piece[:-1], tuple(part.detach() for part in state))
            loss = criterion(guesses, piece[1:].view(-1))
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.25)
            for p in model.parameters():
                p.data.add_(p.grad, alpha=-RATE)
            yield loss.item()


def report(model):
    piece = columns(2)[: SPAN + 1]
    with torch.no_grad():
        guesses, _ = model.eval()(piece[:-1], model.blank_state(2))
    return [math.exp(F.nll_loss(guesses, piece[1:].reshape(-1)))]


def main(steps=200):
    torch.manual_seed(1)
    model = make_model()
    losses = list(islice(train(model), steps))
    print(f"perplexity {report(model)[0]:.1f}")
    word = torch.randint(VOCABULARY, (1, 1), dtype=torch.long).to(device)
    state, spellings = model.blank_state(1), vocabulary()
    with torch.no_grad():
        for _ in range(20):
            guesses, state = model(word, state)
            choice = torch.multinomial(guesses.squeeze().div(0.9).exp().cpu(), 1)[0]
            word.fill_(choice)
            print(spellings[choice], end=" ")
    return losses


if __name__ == "__main__":
    main()
