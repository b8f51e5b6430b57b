"""Setting rows aside, so that a model is scored on data that it has not seen."""

import math

import numpy as np

from pyneuro.backends import Array


def shuffled(count: int, *seeds: int) -> Array:
    """0 to count − 1 in an order that depends on the seeds alone, in every version of NumPy."""
    words = [word for seed in seeds for word in divmod(seed, 2**32)]
    small = len(seeds) == 1 and seeds[0] < 2**32
    return np.random.RandomState(seeds[0] if small else words).permutation(count)


def hold_out(
    rows: Array,
    seed: int,
    share: float = 0.2,
    classes: Array | None = None,
    originals: Array | None = None,
) -> tuple[Array, Array]:
    """The rows to train on, and a random ``share`` to hold out.

    It is the split of scikit-learn's ``train_test_split(test_size=share, random_state=seed)``,
    except that each of the rows' ``classes`` keeps at least one row for training, and that rows
    with the same ``originals`` all go where the first of them goes.
    """
    groups = rows if originals is None else originals[rows]
    places = shuffled(len(rows), seed)
    places = places[np.isin(places, np.unique(groups, return_index=True)[1])]
    held = np.arange(len(places)) < math.ceil(share * len(places))
    if classes is not None:
        _, from_the_end = np.unique(classes[rows[places]][::-1], return_index=True)
        held[-1 - from_the_end] = False
        if not held.any():
            raise ValueError("too few rows share a class for any to be held out; add more rows")
    held = np.isin(groups, groups[places[held]])
    return rows[~held], rows[held]
