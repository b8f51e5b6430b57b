"""A write that fails partway leaves the earlier file intact."""

import os
import stat

import pytest

import pyneuro as pn
from pyneuro import disk
from pyneuro.teach.course.catalogue import find_lesson
from pyneuro.teach.course.copies import write_script

resource = pytest.importorskip("resource")


def write_page(path):
    with pn.explain() as trace:
        pn.ones(2).exp()
    trace.save(path)


def write_lesson(path):
    write_script(find_lesson("softmax"), path.parent, overwrite=True)


def write_tensors(path):
    pn.save(pn.ones(1000), path)


def write_dance(path):
    pytest.importorskip("librosa")
    from pyneuro.dance import bvh, demo, motion, synthetic, write_joints

    piece = synthetic.Piece(("disco",), tempo=110, seconds=2)
    if path.suffix == ".flac":
        demo._write_flac(path, piece)
    elif path.suffix == ".bvh":
        bvh.write_bvh(path, synthetic.perform(piece))
    else:
        write_joints(path, motion.from_capture(synthetic.perform(piece)), overwrite=True)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("page.html", write_page),
        ("lesson_softmax.py", write_lesson),
        ("tensors.safetensors", write_tensors),
        *((f"take.{suffix}", write_dance) for suffix in ("bvh", "flac", "npz")),
    ],
)
def test_failed_write_keeps_the_earlier_file(tmp_path, name, write):
    path = tmp_path / name
    write(path)
    earlier, limit = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) // 2, limit[1]))
    try:
        with pytest.raises(OSError, match=name):
            write(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert path.read_bytes() == earlier
    assert list(tmp_path.iterdir()) == [path]


def test_replacement_follows_a_link_and_keeps_the_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o640)
    link.symlink_to(target)
    with disk.replace_atomically(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o640)


def test_pipe_is_written_in_place(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with disk.replace_atomically(tmp_path / "pipe") as destination:
        assert destination == tmp_path / "pipe"
