"""``save`` and ``load``: what comes back, what others can read, and what is refused."""

import json
import math
import os
import pickle
import stat
import zipfile

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import pyneuro as pn
from pyneuro import serialization

pytestmark = pytest.mark.usefixtures("backend")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "保存.safetensors"


def spelled_out(value):
    """A text that differs whenever a type, an order or a value does."""
    if isinstance(value, pn.Tensor):
        return repr((value.tolist(), tuple(value.shape), value.dtype, value.requires_grad))
    if isinstance(value, dict):
        return repr({key: spelled_out(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return repr(type(value)(map(spelled_out, value)))
    return repr(value)


@pytest.mark.parametrize(
    "make",
    [
        lambda: pn.tensor(2.5),
        lambda: pn.tensor([math.nan, -math.inf, -0.0], dtype=pn.float64, requires_grad=True),
        lambda: [pn.zeros(0, 3), pn.tensor([True, False]), pn.tensor([2**62])],
        lambda: {"z": 1, 0: None, "0": (1.0, True, "好き"), (1, 2): [], None: {}, 0.5: 10**30},
        lambda: (math.inf, -math.inf, math.nan, "inf", -0.0, 0.1 + 0.2),
        lambda: {"tensor": ["x", False], "float": "nan", "dict": [[1, 2]]},
        lambda: {"a.b": pn.tensor(1), "a": {"b": pn.tensor(2)}, "__metadata__": pn.tensor(3)},
        lambda: {1: pn.tensor(1), "1": pn.tensor(2), "": pn.tensor(3)},
        lambda: None,
    ],
)
def test_round_trip(make, path):
    pn.save(make(), path)
    assert spelled_out(pn.load(str(path))) == spelled_out(make())


def test_numpy_scalars_become_plain_values(path):
    pn.save([np.float32(0.5), np.float64("inf"), np.int64(3), np.True_], path)
    assert repr(pn.load(path)) == "[0.5, inf, 3, True]"


def test_views_keep_their_values(path):
    x = pn.arange(12.0).view(3, 4)
    views = [x, x.T, x[:, ::2], x[1], x[0].expand(2, 4), x[1, 2]]
    pn.save(views, path)
    assert spelled_out(pn.load(path)) == spelled_out(views)


def test_a_state_dict_is_an_ordinary_file_and_ties_survive(path):
    model = pn.nn.Sequential(pn.nn.Embedding(3, 2), pn.nn.Linear(2, 3))
    model[1].weight = model[0].weight
    pn.save(model.state_dict(), path)
    expected = {key: value.tolist() for key, value in model.state_dict().items()}
    assert {key: value.tolist() for key, value in load_file(path).items()} == expected
    loaded = pn.load(path)
    assert list(loaded) == list(expected)
    loaded["0.weight"].zero_()
    assert loaded["1.weight"].abs().sum().item() == 0


def test_a_foreign_file_is_a_flat_dictionary(path):
    arrays = {"a.b": np.ones((2, 1), np.float16), "ids": np.array([3], np.int32)}
    save_file(arrays, path, {"format": "pt"})
    loaded = pn.load(path)
    assert {k: (v.tolist(), v.dtype) for k, v in loaded.items()} == {
        "a.b": ([[1], [1]], pn.float32),
        "ids": ([3], pn.int64),
    }


def test_a_dtype_that_cannot_be_read_is_named(path):
    header = json.dumps({"w": {"dtype": "BF16", "shape": [1], "data_offsets": [0, 2]}}).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header + b"\0\0")
    with pytest.raises(ValueError, match=r"'w'.*BF16"):
        pn.load(path)


def test_tensors_go_to_the_backend_asked_for(path, backend):
    pn.save(pn.ones(1, backend="python"), path)
    assert pn.load(path).backend == backend
    assert pn.load(path, "cpu").backend == pn.ones(1).cpu().backend != "cupy"
    assert pn.load(path, "python").backend == pn.load(path, backend="python").backend == "python"
    with pytest.raises(ValueError, match="unknown backend"):
        pn.load(path, "gpu")


def test_equal_objects_make_equal_files(path):
    contents = set()
    for _ in range(8):
        pn.save({"b": pn.ones(2), "a": [pn.zeros(1), 3]}, path)
        contents.add(path.read_bytes())
    assert len(contents) == 1


def test_every_truncation_and_every_altered_byte_is_refused(path):
    pn.save({"w": pn.tensor([1.0, 2.0]), "lr": 0.25}, path)
    good = path.read_bytes()
    for i in range(len(good)):
        for bad in (good[:i], good[:i] + bytes([good[i] ^ 1]) + good[i + 1 :]):
            path.write_bytes(bad)
            with pytest.raises(ValueError, match=r"damaged|newer|dtype"):
                pn.load(path)


def test_a_changed_value_is_blamed_on_the_checksum(path):
    pn.save({"w": pn.ones(2)}, path)
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    save_file({"w": np.zeros(2, np.float32)}, path, metadata)
    with pytest.raises(ValueError, match=r"altered.*checksum"):
        pn.load(path)


def test_a_newer_format_is_refused(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(serialization, "FORMAT_VERSION", 2)
        pn.save(pn.ones(1), path)
    with pytest.raises(ValueError, match=r"format 2.*upgrade"):
        pn.load(path)


def test_pickles_are_refused(path):
    path.write_bytes(pickle.dumps({"w": [1.0]}))
    with pytest.raises(ValueError, match="pickle"):
        pn.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(1))
    with pytest.raises(ValueError, match="pickle"):
        pn.load(path)


def test_bad_paths(path):
    with pytest.raises(FileNotFoundError, match=path.name):
        pn.load(path)
    with pytest.raises(FileNotFoundError, match="folder"):
        pn.save(1, path / "inside")
    with pytest.raises(OSError, match="folder"):
        pn.save(1, path.parent)


def test_an_unsupported_object_is_named_and_nothing_is_written(path):
    with pytest.raises(TypeError, match=r"obj\['model'\]\[0\].*Linear.*state_dict"):
        pn.save({"model": [pn.nn.Linear(1, 1)]}, path)
    with pytest.raises(TypeError, match=r"numpy\.ndarray"):
        pn.save(np.ones(2), path)
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="contains itself"):
        pn.save(loop, path)
    assert list(path.parent.iterdir()) == []


def test_a_tied_tensor_is_repeated_only_for_readers_of_a_plain_state_dict(path):
    weight = pn.ones(2)
    state = {"a": weight, "b": weight.detach()}
    pn.save(state, path)
    assert set(load_file(path)) == {"a", "b"}
    pn.save({"best": state, "latest": state}, path)
    assert set(load_file(path)) == {"best.a"}
    assert pn.load(path)["latest"]["b"].tolist() == [1, 1]


def test_a_full_disk_leaves_the_old_file_and_no_litter(path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    pn.save("old", path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        pn.save("new", path)
    assert pn.load(path) == "old"
    assert list(path.parent.iterdir()) == [path]


@posix
def test_permissions_and_links_behave_as_for_any_file(path):
    ordinary, link = path.with_name("ordinary"), path.with_name("link")
    ordinary.write_text("")
    pn.save(1, path)
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    pn.save(2, link)
    assert (pn.load(path), link.is_symlink(), stat.S_IMODE(path.stat().st_mode)) == (2, True, 0o600)
