"""What saving and opening need of the file system, beyond reading and writing."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Windows cannot open a folder, and network and cloud drives each have a way to say "not here".
_CANNOT_BE_ASKED = (
    *(errno.EACCES, errno.EPERM, errno.EROFS, errno.EBADF, errno.EINVAL),
    *(errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP),
)
_JUNCTION = 0xA0000003  # Windows's tag for its own kind of link to a folder


def require_plain(path: Path, *, folder: bool = False) -> None:
    """Refuse anything at ``path`` but an ordinary file, or folder. Nothing at all is fine.

    In a folder that someone else has made, a link could lead to any of the user's files, and
    reading a pipe or a device may never end.
    """
    try:
        found = path.lstat()
    except FileNotFoundError, NotADirectoryError:
        return
    if stat.S_ISLNK(found.st_mode) or getattr(found, "st_reparse_tag", 0) == _JUNCTION:
        raise ValueError(f"{path} is a link, which could lead anywhere; put a copy in its place")
    if not (stat.S_ISDIR if folder else stat.S_ISREG)(found.st_mode):
        raise ValueError(f"{path} is not an ordinary {'folder' if folder else 'file'}; remove it")


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary file to write, and rename it to ``path`` if the block succeeds.

    A failed write leaves any earlier file intact. As with ``open``, a symbolic link is written
    through, the file keeps its mode, and a read-only file is an error.
    """
    if path.exists() and not path.is_file():  # a device or a pipe has no contents to preserve
        yield path
        return
    target = path.resolve()
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    temporary = target.with_name(f".pyneuro-{os.urandom(6).hex()}.tmp")
    try:
        temporary.touch(exist_ok=False)
        mode = (target if target.exists() else temporary).stat().st_mode
        yield temporary
        sync_file(temporary)  # or a power cut could leave the new name with no content
        set_mode(temporary, mode)
        temporary.replace(target)
        sync_folder(target.parent)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error  # not the temporary name
    finally:
        with suppress(OSError):  # which would mask the cause
            temporary.unlink()


def set_mode(path: Path, mode: int) -> None:
    """Give a file these permissions. FAT and many shares have one mode, and refuse to set any."""
    if path.stat().st_mode != mode:
        path.chmod(mode)


def sync_file(path: Path) -> None:
    """Wait until a file's contents have reached the disk."""
    _sync(path, os.O_RDWR)


def sync_folder(path: Path) -> None:
    """Wait until a folder's names have reached the disk, or a power cut could undo a rename."""
    _sync(path, os.O_RDONLY)


def _sync(path: Path, flags: int) -> None:
    try:
        descriptor = os.open(path, flags)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_BE_ASKED:
            raise


def lock_folder(path: Path) -> int | None:
    """A descriptor that holds a folder until it closes or the process dies; None if it is held."""
    if sys.platform == "win32":  # which cannot open a folder, but deletes such a file by itself
        lock = path / ".pyneuro-lock"
        require_plain(lock)
        if lock.exists():  # it may be left from a power cut, or have come with a copy
            try:
                lock.open("rb").close()  # refused for as long as a process holds it
            except PermissionError:
                return None
            lock.unlink()
        try:
            return os.open(lock, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
        except FileExistsError:
            return None
    import fcntl

    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    except OSError:  # a cluster's file system may have no locks, which is no reason not to train
        pass
    return descriptor
