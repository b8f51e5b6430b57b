"""Finding a checkpoint's files: in a folder, in Hugging Face's cache, or on the hub."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from importlib import import_module
from pathlib import Path
from types import ModuleType

from pyneuro.pretrained.config import Config

CONFIG, GENERATION = "config.json", "generation_config.json"
TOKENIZER, TOKENIZER_CONFIG = "tokenizer.json", "tokenizer_config.json"
WEIGHTS, SHARD_INDEX = "model.safetensors", "model.safetensors.index.json"

_PICKLES = ("pytorch_model.bin", "pytorch_model.bin.index.json")
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_TIMEOUT_SECONDS = 10  # for the hub's first response


def library(name: str) -> ModuleType:
    """One of the packages that only pretrained models need."""
    try:
        return import_module(name)
    except ImportError:
        raise ModuleNotFoundError(
            f'pretrained models need the {name} package; run: python -m pip install "pyneuro[hub]"'
        ) from None


class Folder:
    """A checkpoint on this machine. ``name`` is what the user called it."""

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.path = path

    def has(self, filename: str) -> bool:
        """Whether the checkpoint has this file."""
        path = self.path / filename
        target = Path(os.path.realpath(path))
        if not any(map(target.is_relative_to, self._homes())):
            raise ValueError(f"{path} is a link that leaves its folder; put a copy in its place")
        return path.is_file()

    def _homes(self) -> list[Path]:
        """Where a link may lead. The hub's cache keeps a snapshot's files in a folder of blobs."""
        home = self.path.resolve()
        if home.parent.name != "snapshots":
            return [home]
        return [home, *(above / "blobs" for above in home.parents[1:3])]

    def find(self, filename: str) -> Path | None:
        """Where the file is, if the checkpoint has it."""
        return self.path / filename if self.has(filename) else None

    def require(self, filename: str) -> Path:
        """Where the file is."""
        if (path := self.find(filename)) is None:
            raise FileNotFoundError(
                f"{self.name} has no {filename}; give a model as transformers' save_pretrained "
                "writes it"
            )
        return path

    def settings(self, filename: str) -> Config | None:
        """What a JSON file holds, if the checkpoint has it."""
        path = self.find(filename)
        return None if path is None else Config.read(path, f"{filename} of {self.name}")

    def weight_files(self) -> list[Path]:
        """The one file of weights, or all the shards."""
        if (whole := self.find(WEIGHTS)) is not None:
            return [whole]
        if (index := self.settings(SHARD_INDEX)) is not None:
            shards = sorted(set(map(str, index.get("weight_map", dict).values())))
            if any(Path(shard).name != shard or shard == ".." for shard in shards):
                raise ValueError(f"{index.title} names files outside its folder")
            return [self.require(shard) for shard in shards]
        if any(map(self.has, _PICKLES)):
            raise _pickled(self.name)
        return [self.require(WEIGHTS)]


class Repository(Folder):
    """A checkpoint on the hub. A file is downloaded into the cache when it is first asked for."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._hub = library("huggingface_hub")
        self._errors = library("huggingface_hub.errors")
        self._found: dict[str, Path | None] = {}

    def has(self, filename: str) -> bool:
        with self._asking():
            try:
                self._request_metadata(self._hub.hf_hub_url(self.name, filename))
            except self._errors.EntryNotFoundError:
                return False
        return True

    def _request_metadata(self, url: str) -> None:
        """Fail at once without a network, but retry if the hub is rate-limiting or overloaded."""
        try:
            self._hub.get_hf_file_metadata(url, timeout=_TIMEOUT_SECONDS)
        except self._errors.HfHubHTTPError as error:
            status = error.response.status_code
            if status != HTTPStatus.TOO_MANY_REQUESTS and status < HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
            # The library backs off, and honours the Retry-After of each further response.
            self._hub.get_hf_file_metadata(url, timeout=_TIMEOUT_SECONDS, retry_on_errors=True)

    def find(self, filename: str) -> Path | None:
        if filename not in self._found:
            self._found[filename] = self._download(filename) if self.has(filename) else None
        return self._found[filename]

    def _download(self, filename: str) -> Path:
        with self._asking():
            return Path(self._hub.hf_hub_download(self.name, filename))

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except self._errors.GatedRepoError as error:  # a subclass of the next
            raise PermissionError(
                f"{self.name} is a gated model; request access at "
                f"https://huggingface.co/{self.name}, and then run: hf auth login"
            ) from error
        except self._errors.RepositoryNotFoundError as error:
            raise FileNotFoundError(
                f"there is no folder {self.name}, and the hub has no public model of that name; "
                "check the spelling, or for a private model run: hf auth login"
            ) from error
        except Exception as error:  # the HTTP client's errors have no common base with OSError
            folder, cause = self.name.rpartition("/")[2], str(error).strip().partition("\n")[0]
            raise OSError(
                f"{self.name} is neither a folder nor in the cache, and downloading it failed "
                f"({cause or type(error).__name__}). "
                f"Get {CONFIG}, {WEIGHTS}, {TOKENIZER} and, if they are there, {GENERATION} and "
                f"{TOKENIZER_CONFIG} from https://huggingface.co/{self.name}/tree/main, put them "
                f"in a folder such as ./{folder}, and give that folder in place of the name"
            ) from error


def locate(source: str | os.PathLike[str]) -> Folder:
    """The checkpoint in a folder or with a hub name. One that is cached costs no network."""
    name, path = os.fspath(source), Path(source).expanduser()
    if path.is_dir():
        return Folder(name, path)
    if path.suffix in (".bin", ".pt", ".pth", ".ckpt", ".pkl") and path.exists():
        raise _pickled(name)
    if path.exists():
        raise NotADirectoryError(
            f"{name} is a file; give the folder that holds a model, such as `pyneuro train` makes"
        )
    if isinstance(source, str) and _HUB_NAME.fullmatch(name):
        if (cached := _cached(name)) is not None:
            return cached if cached.has(TOKENIZER) else _complete_from_hub(cached)
        if not path.parent.is_dir():  # "run" and "runs/typo" are slips, not questions for the hub
            return Repository(name)
        if path.parent.name:
            raise FileNotFoundError(
                f"there is no folder {name}; check the spelling, or if it is a hub name, "
                f"work from a place that has no folder {path.parent}"
            )
    raise FileNotFoundError(
        f"there is no folder {name}; give one that holds a model, "
        "or a whole hub name such as openai-community/gpt2"
    )


def _cached(name: str) -> Folder | None:
    """The cache's copy, if it has the config and all the weights."""
    config = library("huggingface_hub").try_to_load_from_cache(name, CONFIG)
    if not isinstance(config, str):
        return None
    folder = Folder(name, Path(config).parent)
    try:
        folder.weight_files()
    except FileNotFoundError, ValueError:
        return None
    return folder


def _complete_from_hub(cached: Folder) -> Folder:
    """The hub's copy if it adds the tokenizer that ``cached`` lacks, which works on ids without."""
    repository = Repository(cached.name)
    try:
        return repository if repository.has(TOKENIZER) else cached
    except OSError:  # offline
        return cached


def _pickled(name: str) -> ValueError:
    return ValueError(
        f"{name} has only pickled weights, and unpickling can run any code; if you trust them, "
        "load the model in transformers and call save_pretrained, which writes safetensors"
    )
