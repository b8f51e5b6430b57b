"""Reading smudged digits of a seven-segment display, with datasets and loaders."""

import random
from itertools import islice

import torch
from torch import Tensor, nn, optim
from torch.optim.lr_scheduler import StepLR
from torch.utils.data import DataLoader, Dataset, Subset

BATCH, EXAMPLES, HIDDEN, DROPOUT = 64, 1280, 128, 0.2
device = torch.device(
    "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
)
torch.backends.cudnn.deterministic = True

LIT = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]
ACROSS = {"a": 0, "g": 3, "d": 6}
DOWN = {"f": (0, 1), "b": (0, 5), "e": (3, 1), "c": (3, 5)}


class Digits(Dataset):
    def __init__(self, count: int):
        dice = random.Random(count)
        self.labels = [dice.randrange(10) for _ in range(count)]
        self.images = torch.zeros(size=(count, 1, 8, 8))
        for image, label in zip(self.images[:, 0], self.labels, strict=True):
            for segment in LIT[label]:
                if segment in ACROSS:
                    image[ACROSS[segment], 1:6] = 1
                else:
                    top, column = DOWN[segment]
                    image[top : top + 4, column] = 1
            smudges = torch.FloatTensor([dice.gauss(0, 0.3) for _ in range(64)]).view(8, 8)
            image[:] = torch.roll(image, dice.randrange(2), dims=1) + smudges
        self.images[self.images < 0] = 0

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.images[index], self.labels[index]


def make_model():
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(64, HIDDEN, bias=False),
        nn.BatchNorm1d(HIDDEN),
        nn.ReLU(inplace=True),
        nn.Dropout(DROPOUT),
        nn.Linear(HIDDEN, 10),
    ).to(device)


def train(model):
    digits, criterion = Digits(EXAMPLES), nn.CrossEntropyLoss()
    optimizer = optim.Adadelta(model.parameters())
    schedule, dice = StepLR(optimizer, step_size=1, gamma=0.8), random.Random(0)
    while True:
        shuffled = Subset(digits, dice.sample(range(EXAMPLES), EXAMPLES))
        for images, labels in DataLoader(shuffled, batch_size=BATCH, drop_last=True):
            loss = criterion(model(images.to(device)), labels.to(device, non_blocking=True))
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            yield loss.item()
        schedule.step()


def report(model):
    loader, loss, right = DataLoader(Digits(50), batch_size=20, shuffle=True), 0.0, 0.0
    model.eval()
    with torch.inference_mode():
        for batch in loader:
            images, labels = (part.to(device) for part in batch)
            logits = model(images)
            loss += nn.functional.cross_entropy(logits, labels, reduction="sum").item()
            right += (logits.argmax(axis=1) == labels).type(torch.float).sum().item()
    return [loss / len(loader.dataset), right / len(loader.dataset)]


def main(steps=100):
    torch.manual_seed(1)
    model = make_model()
    losses = list(islice(train(model), steps))
    print(model, f"accuracy {report(model)[1]:.0%}")
    return losses


if __name__ == "__main__":
    main()
