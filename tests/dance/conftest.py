"""Synthetic pairs on disk, and a tiny dancer that was trained on them."""

import pytest

from pyneuro.backends import use_backend
from tests.cli.conftest import cli  # noqa: F401
from tests.conftest import require

try:
    import soundfile

    from pyneuro.dance import read_takes, synthetic, train_dancer
    from pyneuro.dance.bvh import write_bvh
except ModuleNotFoundError as error:
    pytest.skip(str(error), allow_module_level=True)

TINY = {"codes": 16, "codebook_width": 8, "codebook_frames": 16, "codebook_steps": 30}
TINY |= {"context": 4, "layers": 1, "heads": 2, "width": 8, "steps": 30}
PIECE = synthetic.Piece(("disco", "march"), tempo=120, seconds=6)


def write_pair(folder, name, piece=PIECE):
    write_bvh(folder / f"{name}.bvh", synthetic.perform(piece))
    soundfile.write(folder / f"{name}.wav", synthetic.play(piece), synthetic.RATE)


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    for name, piece in zip("abc", synthetic.make_pieces(3, 6, seed=0), strict=True):
        write_pair(folder, name, piece)
    return folder


@pytest.fixture(scope="session")
def takes(pairs):
    return read_takes(pairs)


@pytest.fixture(scope="session")
def run(takes, tmp_path_factory):
    require("cython")
    folder = tmp_path_factory.mktemp("run")
    with use_backend("cython"):
        train_dancer(takes, TINY, folder)
    return folder
