"""An encoder and a decoder with additive attention, which learn to say numbers backwards."""

import random
from itertools import islice

import torch
import torch.optim as optim
from torch import nn
from torch.nn.functional import cross_entropy, softmax
from torch.nn.parameter import Parameter
from torch.nn.utils.rnn import pad_sequence

BATCH, LONGEST, WIDTH, DROPOUT = 32, 6, 64, 0.1
PAD, START, TOKENS = 0, 1, 12


def pairs(dice):
    lengths = [dice.randint(2, LONGEST) for _ in range(BATCH)]
    rows = [torch.tensor([dice.randrange(2, TOKENS) for _ in range(n)]) for n in lengths]
    return [pad_sequence(side, batch_first=True) for side in (rows, [x.flip(0) for x in rows])]


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Embedding(TOKENS, WIDTH, PAD), nn.Dropout(DROPOUT))
        self.reader = nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.writer = nn.GRU(2 * WIDTH, WIDTH, batch_first=True)
        self.ask, self.offer = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH, bias=False)
        self.judge = Parameter(torch.empty(WIDTH).uniform_(-0.3, 0.3))
        self.say = nn.Linear(WIDTH, TOKENS)

    def forward(self, source, target=None):
        memory, state = self.reader(self.embed(source))
        offers, said = self.offer(memory), []
        token = source.new_empty(len(source), 1).fill_(START)
        for step in range(source.size(1)):
            fit = torch.tanh(offers + self.ask(state.permute(1, 0, 2)))
            scores = torch.einsum("bsw,w->bs", fit, self.judge).masked_fill(source.eq(PAD), -1e9)
            context = torch.bmm(softmax(scores, -1).unsqueeze(1), memory)
            output, state = self.writer(torch.cat((self.embed(token), context), dim=2), state)
            said.append(self.say(output))
            if target is None:
                token = said[-1].topk(1)[1].squeeze(-1).detach()
            else:
                token = target[:, step].clone().unsqueeze_(1)
        return torch.cat(said, dim=1)


def make_model():
    return Translator()


def train(model):
    optimizer, dice = optim.RMSprop(model.parameters(), lr=2e-3, eps=1e-4), random.Random(0)
    while True:
        source, target = pairs(dice)
        optimizer.zero_grad()
        loss = cross_entropy(model(source, target).transpose(1, 2), target, ignore_index=PAD)
        loss.backward()
        optimizer.step()
        yield loss.item()


@torch.no_grad()
def report(model):
    source, target = pairs(random.Random(1))
    said = model.eval()(source).argmax(-1)
    return [(said == target).masked_select(target != PAD).float().mean().item()]


def main(steps=200):
    torch.manual_seed(1)
    model = make_model()
    losses = list(islice(train(model), steps))
    print(f"{report(model)[0]:.0%} of the digits are right")
    return losses


if __name__ == "__main__":
    main()
