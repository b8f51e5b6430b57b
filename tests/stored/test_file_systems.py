"""Runs on the drives that students have: a USB stick, a network share, a synced folder."""

import errno
import os
import sys

import pytest

from pyneuro import disk
from pyneuro.training import RunFolder
from tests.stored import kinds


def failing(number):
    def fail(*arguments, **options):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize("cause", ["EPERM", "EINVAL", "ENOSYS", "EOPNOTSUPP"])
def test_a_drive_with_no_modes_locks_or_syncing(cli, copy_of, fast_backend, monkeypatch, cause):
    run, fail, stat = copy_of("gpt-char"), failing(getattr(errno, cause)), os.stat

    def with_one_mode(*arguments, **options):
        mode, *rest = found = stat(*arguments, **options)
        return os.stat_result((mode | 0o777, *rest), {"st_mtime": found.st_mtime})

    monkeypatch.setattr(os, "stat", with_one_mode)
    monkeypatch.setattr(os, "chmod", fail)
    monkeypatch.setattr(os, "fsync", fail)
    if sys.platform != "win32":
        monkeypatch.setattr("fcntl.flock", fail)
    assert cli(*kinds.resuming("gpt-char", run)).status == 0
    assert cli("export", run, "--out", "exported").status == 0


@pytest.mark.parametrize("cause", [errno.EIO, errno.ENOSPC])
def test_a_sync_that_fails_is_an_error(tmp_path, monkeypatch, cause):
    (tmp_path / "file").touch()
    monkeypatch.setattr(os, "fsync", failing(cause))
    with pytest.raises(OSError, match=os.strerror(cause)):
        disk.sync_file(tmp_path / "file")


def test_a_draft_that_takes_its_companion_with_it(tmp_path, monkeypatch):
    """On FAT, macOS keeps a file's attributes in ``._name``, and removes the two together."""
    drafts, unlink = tmp_path / ".pyneuro-drafts", os.unlink
    drafts.mkdir()
    pair = [drafts / "checkpoint", drafts / "._checkpoint"]
    for path in pair:
        path.touch()
    monkeypatch.setattr(os, "unlink", lambda _: [unlink(path) for path in pair])
    folder = RunFolder(tmp_path)
    folder.claim(replace=False)
    folder.release()
    assert not drafts.exists()


def test_a_lock_file_that_nobody_holds_keeps_nobody_out(tmp_path):
    """Windows's stays after a power cut, and in a copy that was made during a training."""
    (tmp_path / ".pyneuro-lock").touch()
    held = disk.lock_folder(tmp_path)
    assert held is not None
    assert [disk.lock_folder(tmp_path) for _ in range(2)] == [None, None]
    os.close(held)
    os.close(disk.lock_folder(tmp_path))
