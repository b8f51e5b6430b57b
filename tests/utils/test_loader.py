"""Datasets, samplers and the loader."""

from collections import Counter, OrderedDict, namedtuple

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.backends import observing
from pyneuro.utils import data
from pyneuro.utils.data import DataLoader, TensorDataset
from tests.nn.oracle import Log

pytestmark = pytest.mark.usefixtures("backend")
Point = namedtuple("Point", "x label")


def seeded(seed=0):
    return pn.Generator().manual_seed(seed)


def rows(count=10):
    return TensorDataset(pn.arange(2.0 * count).view(count, 2), pn.arange(count))


def labels(loader):
    return [batch[1].tolist() for batch in loader]


def plain(batch):
    """A batch's structure, dtypes and values, in terms that either engine's can be compared in."""
    if hasattr(batch, "tolist"):
        return str(batch.dtype).removeprefix("torch."), batch.tolist()
    if isinstance(batch, dict):
        return type(batch), {key: plain(value) for key, value in batch.items()}
    return (type(batch), list(map(plain, batch))) if isinstance(batch, list | tuple) else batch


def stream_of(tools, count):
    class Stream(tools.IterableDataset):
        def __iter__(self):
            return iter(range(count))

        def __len__(self):
            return count

    return Stream()


DATASETS = {
    "tensors": lambda lib, tools: tools.TensorDataset(lib.arange(14.0).view(7, 2), lib.arange(7)),
    "subset": lambda lib, tools: tools.Subset(
        tools.Subset(tools.TensorDataset(lib.arange(9) > 3), lib.tensor([8, 0, 3, -2, 3])),
        [4, 1, -2, 0],
    ),
    "joined": lambda lib, tools: tools.ConcatDataset([[1, 2], [], range(5)]) + [9],  # noqa: RUF005
    "mixed": lambda lib, tools: [
        (OrderedDict(a=i / 2, b=[i, True]), Point(np.ones(2, "f4") * i, np.int64(i)), "猫" * i)
        for i in range(5)
    ],
    "stream": lambda lib, tools: stream_of(tools, 4) + stream_of(tools, 3),
}


@pytest.mark.parametrize("name", DATASETS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": 3},
        {"batch_size": 3, "drop_last": True},
        {"batch_size": None},
        {"batch_size": 2, "collate_fn": len},
    ],
    ids=str,
)
def test_batches_match_pytorch(torch, name, options):
    ours = DataLoader(DATASETS[name](pn, data), **options)
    theirs = torch.utils.data.DataLoader(DATASETS[name](torch, torch.utils.data), **options)
    assert len(ours) == len(iter(ours)) == len(theirs)
    assert plain(list(ours)) == plain(list(theirs))


def test_a_seed_gives_the_same_new_order_each_epoch_on_every_backend():
    def two_epochs(**options):
        loader = DataLoader(rows(), 4, shuffle=True, num_workers=2, pin_memory=True, **options)
        return labels(loader), labels(loader)

    first, second = two_epochs(generator=seeded(5))
    assert first != second
    assert sum(first, []) == pn.randperm(10, generator=seeded(5)).tolist()  # noqa: RUF017
    with pn.use_backend("python"):
        pn.manual_seed(5)
        assert two_epochs() == (first, second)


def test_samplers_choose_the_examples():
    assert labels(DataLoader(rows(), 2, sampler=[3, 1, 4])) == [[3, 1], [4]]
    assert labels(DataLoader(rows(), batch_sampler=[[9], pn.tensor([0, 2])])) == [[9], [0, 2]]
    by_length = data.LengthBatchSampler([3, 1, 3, 1], 2, shuffle=False)
    assert labels(DataLoader(rows(4), batch_sampler=by_length)) == [[1, 3], [0, 2]]
    chosen = list(data.SubsetRandomSampler(pn.arange(10, 30), seeded()))
    assert chosen != sorted(chosen) == list(range(10, 30))
    assert sorted(Counter(data.RandomSampler(range(3), num_samples=7)).values()) == [2, 2, 3]


def test_draws_with_replacement_follow_their_weights():
    even = Counter(data.RandomSampler(range(2), True, 1000, seeded()))
    uneven = Counter(data.WeightedRandomSampler([1, 0, 3], 1000, generator=seeded()))
    assert even == pytest.approx({0: 500, 1: 500}, abs=50)
    assert uneven == pytest.approx({0: 250, 2: 750}, abs=50)
    assert sorted(data.WeightedRandomSampler([1, 0, 3], 2, replacement=False)) == [0, 2]


@pytest.mark.parametrize("lengths", [[7, 4], [0.5, 0.3, 0.2], [1.0], [11, 0]])
def test_a_split_has_pytorchs_sizes_and_each_example_once(torch, lengths):
    parts = data.random_split(range(11), lengths, seeded())
    assert list(map(len, parts)) == list(
        map(len, torch.utils.data.random_split(range(11), lengths))
    )
    dealt = [example for part in parts for example in part]
    assert dealt != sorted(dealt) == list(range(11))


def test_a_batch_of_tensor_rows_is_one_gather_each_and_a_copy():
    dataset = rows(100)
    part, _ = data.random_split(dataset, [0.8, 0.2])
    with observing(log := Log()):
        x, y = next(iter(DataLoader(part, 50, shuffle=True)))
    assert log.kernels.count("gather") == 2
    assert len(log.kernels) < 10
    assert x[:, 0].tolist() == (2 * y).tolist()
    x.zero_()
    assert dataset.tensors[0].flatten().tolist() == list(range(200))


def test_gradients_reach_a_datasets_tensor():
    x = pn.ones(3, 1, requires_grad=True)
    ((batch,),) = DataLoader(TensorDataset(x), batch_sampler=[[2, 0, 2]])
    batch.sum().backward()
    assert x.grad.tolist() == [[1], [0], [2]]


def test_a_subclass_that_changes_its_examples_is_obeyed():
    class Doubled(TensorDataset):
        def __getitem__(self, index):
            return index, 2 * self.tensors[0][index]

    assert labels(DataLoader(data.Subset(Doubled(pn.arange(5)), [4, 1]), 2)) == [[8, 2]]


def test_fetching_a_batch_inside_a_capture_is_refused():
    batches = iter(DataLoader(rows(), 2))
    with pytest.raises(pn.CaptureError, match="fetching a batch"):
        pn.capture(lambda: next(batches))()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: DataLoader(rows(), shuffle=True, sampler=[0]), "shuffle and sampler"),
        (lambda: DataLoader(stream_of(data, 3), shuffle=True), "shuffle and IterableDataset"),
        (lambda: DataLoader(rows(), 2, batch_sampler=[[0]]), "batch_size and batch_sampler"),
        (lambda: DataLoader(rows(), 0), "batch_size must be at least 1"),
        (lambda: DataLoader([], shuffle=True), "empty"),
        (lambda: DataLoader(rows(), worker_init_fn=print), "worker_init_fn"),
        (lambda: labels(DataLoader(rows(), sampler=[10])), "10"),
        (lambda: list(DataLoader([pn.ones(2), pn.ones(3)], 2)), r"\(2,\) and \(3,\).*pad_sequence"),
        (lambda: labels(DataLoader(rows(), sampler=[0.5])), "integer positions"),
        (lambda: list(DataLoader([None])), "cannot make a batch of NoneType"),
        (lambda: TensorDataset(pn.ones(3), pn.ones(4)), r"\(3,\), \(4,\)"),
        (lambda: TensorDataset(np.ones(3)), "expected a tensor"),
        (lambda: data.random_split(rows(), [5, 4]), "sum to 10"),
        (lambda: data.random_split(rows(), [11, -1]), "negative"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((IndexError, RuntimeError, TypeError, ValueError), match=message):
        mistake()


@pytest.mark.parametrize("name", ["dataset", "batch_size", "drop_last", "sampler", "batch_sampler"])
def test_what_the_batches_were_planned_from_cannot_be_changed(name):
    loader = DataLoader(list(range(8)), batch_size=2)
    with pytest.raises(ValueError, match=f"{name} cannot be changed; make a new DataLoader"):
        setattr(loader, name, 4)
    loader.collate_fn = sum
    assert list(loader) == [1, 5, 9, 13]


def test_a_generator_or_pixels_of_uint8_get_a_remedy():
    with pytest.raises(TypeError, match=r"a generator has no positions.*IterableDataset"):
        DataLoader(number for number in range(4))
    with pytest.raises(TypeError, match=r"hold uint8.*astype"):
        next(iter(DataLoader(np.zeros((4, 2), np.uint8))))


@pytest.mark.parametrize("wrapper", ["plain", "nested", "override", "disabled"])
def test_getitems_through_a_subset_matches_pytorch(torch, wrapper):
    def load_batches(lib):
        data = lib.utils.data

        class Batched(data.TensorDataset):
            def __getitems__(self, indices):
                return [(self.tensors[0][index] * 10,) for index in indices]

        class Shifted(data.Subset):
            def __getitem__(self, index):
                raise AssertionError("a loader calls __getitems__")

            def __getitems__(self, indices):
                return [(x + 1,) for (x,) in super().__getitems__(indices)]

        dataset = Batched(lib.arange(5))
        if wrapper == "disabled":
            dataset.__getitems__ = None
        subset = (Shifted if wrapper == "override" else data.Subset)(dataset, [4, 2, 1])
        if wrapper == "nested":
            subset = data.Subset(subset, [2, 0])
        return [x.tolist() for (x,) in data.DataLoader(subset, batch_size=2)]

    assert load_batches(pn) == load_batches(torch)


@pytest.mark.parametrize("batch_size", [2, None])
@pytest.mark.parametrize("source", ["list", "their dataset", "our dataset", "subset"])
def test_pytorch_tensors_are_converted(torch, source, batch_size):
    data = pn.utils.data
    inputs, labels = torch.arange(4.0, dtype=torch.float64).view(2, 2), torch.tensor([1, 0])
    dataset = {
        "list": list(zip(inputs, labels, strict=True)),
        "their dataset": torch.utils.data.TensorDataset(inputs, labels),
        "our dataset": data.TensorDataset(inputs, labels),
        "subset": data.Subset(data.TensorDataset(inputs, labels), torch.arange(2)),
    }[source]
    x, y = next(iter(data.DataLoader(dataset, batch_size)))
    assert (type(x), x.dtype, type(y), y.dtype) == (pn.Tensor, pn.float64, pn.Tensor, pn.int64)
    assert (x.tolist(), y.tolist()) == (([[0, 1], [2, 3]], [1, 0]) if batch_size else ([0, 1], 1))
