"""A run folder: ``run.json``, the checkpoint that it names, and a report.

A checkpoint's file is named after its SHA-256, so a new one never touches the old one. Replacing
``run.json``, which is atomic, is the single moment at which the folder turns from one to the
other. Whenever the process dies, the folder holds a whole run.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyneuro import disk, limits, serialization
from pyneuro.data.records import MISREADINGS, cause_of, entry, read_json
from pyneuro.training.state import Snapshot

FORMAT = "pyneuro-run"
FORMAT_VERSION = 1

_CHECKPOINT_NAME = re.compile(r"checkpoint-[0-9a-f]{16}\.safetensors")


class RunFolder:
    """Reads and writes a run's files, and no others. It follows no link inside the folder."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.record_path = self.path / "run.json"
        self.report_path = self.path / "report.html"
        self._drafts = self.path / ".pyneuro-drafts"
        self._lock: int | None = None

    def check_free(self, replace: bool) -> None:
        """Make sure that saving a run here would destroy nothing that the user wants kept."""
        if self.path.exists() and not self.path.is_dir():
            raise NotADirectoryError(f"{self.path} is a file; give a folder as --out")
        for path in (self.record_path, self.report_path, *self._checkpoints()):
            disk.require_plain(path)
        if self._holds_run():
            if not replace:
                raise FileExistsError(
                    f"{self.path} already holds a run; "
                    "add --resume to go on with it or --overwrite to replace it"
                )
        elif taken := [path for path in (self.record_path, self.report_path) if path.exists()]:
            raise FileExistsError(
                f"{taken[0]} is not part of a pyneuro run and would be lost; choose another --out"
            )

    def claim(self, replace: bool) -> None:
        """Make sure that a run may and can be saved here, and keep others out until ``release``."""
        if self._lock is not None:
            return
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            disk.sync_folder(self.path.parent)
            self._lock = disk.lock_folder(self.path)
        if self._lock is None:
            raise BlockingIOError(
                f"another training is saving to {self.path}; let it finish, or choose another --out"
            )
        try:
            self.check_free(replace)
            with self._drafting():
                pass
        except BaseException:
            self.release()
            raise

    def check_unchanged(self, record: dict[str, Any]) -> None:
        """Make sure that no other training has saved here since ``load`` gave this record."""
        if self._read_record()["checkpoint_sha256"] != record["checkpoint_sha256"]:
            raise FileExistsError(
                f"another training saved to {self.path} while this one was starting; "
                "give the command again"
            )

    def release(self) -> None:
        """Let another training claim the folder."""
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def save(self, description: dict[str, Any], snapshot: Snapshot) -> None:
        """Replace the folder's run. ``description`` says how to rebuild the model and its task."""
        with self._drafting() as drafts:
            serialization.save(snapshot.contents, drafts / "checkpoint")
            digest = _file_digest(drafts / "checkpoint")
            progress = {"step": snapshot.step, "seconds": snapshot.seconds}
            record = self._draft_record({**description, **progress, "checkpoint_sha256": digest})

            checkpoint = (drafts / "checkpoint").replace(self._checkpoint_path(digest))
            self.report_path.unlink(missing_ok=True)  # it must never describe another run
            self._put_in_place(record)
            for stale in set(self._checkpoints()) - {checkpoint}:
                stale.unlink()

    def finish(self, results: dict[str, Any], report: str) -> None:
        """Add the final scores and the report's HTML to the run that was last saved."""
        with self._drafting():
            self._put_in_place(self._draft_record({**self._read_record(), "results": results}))
            page = report.encode(errors="backslashreplace")
            self._put_in_place(self._draft(self.report_path, page))

    def task(self) -> str:
        """What kind of data the run was trained on, such as ``text``, ``table`` or ``pairs``."""
        record = self._read_record()
        with reading(self.path):
            if not re.fullmatch("[a-z]{1,20}", task := entry(record, "task", str)):
                raise ValueError(f"there is no task {task!r}")
        return task

    def load(self) -> tuple[dict[str, Any], Snapshot]:
        """The description and the snapshot that were last saved, on the current backend."""
        record = self._read_record()
        try:
            return record, self._load_snapshot(record)
        except ValueError, FileNotFoundError:
            if self._read_record() == record:
                raise
        return self.load()  # a training has saved meanwhile, and removed that checkpoint

    def _load_snapshot(self, record: dict[str, Any]) -> Snapshot:
        with reading(self.path):
            step, seconds = entry(record, "step", int), entry(record, "seconds", float)
            if min(step, seconds) < 0:
                raise ValueError(f"it has had {step} steps in {seconds} seconds")
            checkpoint = self._checkpoint_path(entry(record, "checkpoint_sha256", str))
            if checkpoint not in self._checkpoints():
                raise ValueError(f"{checkpoint.name} is missing")
        disk.require_plain(checkpoint)
        size = checkpoint.stat().st_size  # checked first, since a terabyte takes long to hash
        limits.require_memory(f"opening {checkpoint}", "use a larger machine", host=size)
        with reading(self.path):
            if _file_digest(checkpoint) != record["checkpoint_sha256"]:
                raise ValueError(f"{checkpoint.name} was cut short or altered")
            return Snapshot(step, seconds, serialization.load(checkpoint))

    def _read_record(self) -> dict[str, Any]:
        disk.require_plain(self.record_path)
        if not self.record_path.exists():
            raise FileNotFoundError(
                f"there is no run in {self.path}; give a folder that `pyneuro train` has saved to"
            )
        with reading(self.path):
            record = read_json(self.record_path, "run.json")
            if (version := entry(record, "format_version", int)) <= FORMAT_VERSION:
                if record.pop("record_sha256") != _record_digest(record):
                    raise ValueError("run.json was altered")
                if record["format"] != FORMAT or version < 1:
                    raise ValueError("run.json is in no format of pyneuro's")
                return record
        raise ValueError(
            f"the run in {self.path} has format version {version}, which is newer than this "
            f"pyneuro's {FORMAT_VERSION}; upgrade pyneuro"
        )

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = error.strerror or error.__cause__ or error
            raise OSError(
                f"cannot save to {self.path}: {cause}; "
                "--out must be a folder that you can write to, on a disk with room"
            ) from error

    @contextmanager
    def _drafting(self) -> Iterator[Path]:
        """An empty folder for files that are not yet whole. A killed run's drafts go with it."""
        with self._writing():
            self._discard_drafts()
            self._drafts.mkdir()
            try:
                yield self._drafts
            finally:
                self._discard_drafts()

    def _discard_drafts(self) -> None:
        disk.require_plain(self._drafts, folder=True)
        if self._drafts.exists():
            for draft in self._drafts.iterdir():
                draft.unlink(missing_ok=True)  # macOS removes ``._name`` along with ``name``
            self._drafts.rmdir()

    def _draft_record(self, fields: dict[str, Any]) -> Path:
        record = {"format": FORMAT, "format_version": FORMAT_VERSION, **fields}
        record["record_sha256"] = _record_digest(record)
        return self._draft(self.record_path, json.dumps(record, indent=2).encode() + b"\n")

    def _draft(self, path: Path, contents: bytes) -> Path:
        draft = self._drafts / path.name
        draft.write_bytes(contents)
        disk.sync_file(draft)
        return draft

    def _put_in_place(self, draft: Path) -> None:
        """Rename a draft. A power cut keeps all that came before, if it keeps what comes after."""
        disk.sync_folder(self.path)
        draft.replace(self.path / draft.name)
        disk.sync_folder(self.path)

    def _holds_run(self) -> bool:
        """Whether ``run.json`` is ours, even if it is damaged."""
        if not self.record_path.exists():
            return False
        with self.record_path.open("rb") as file:
            return bool(self._checkpoints()) or FORMAT.encode() in file.read(100)

    def _checkpoints(self) -> list[Path]:
        found = self.path.glob("checkpoint-*")
        return [path for path in found if _CHECKPOINT_NAME.fullmatch(path.name)]

    def _checkpoint_path(self, digest: str) -> Path:
        return self.path / f"checkpoint-{digest[:16]}.safetensors"


@contextmanager
def reading(folder: str | Path | None) -> Iterator[None]:
    """Report a failure to make sense of a folder's contents as damage to the folder."""
    try:
        yield
    except MISREADINGS as error:
        raise ValueError(
            f"the run in {folder} is damaged: {cause_of(error)}; restore a copy, or train it again"
        ) from error


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record_digest(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()
