"""PyTorch's ``device``, as another way to name a backend."""

from pyneuro.backends import BACKEND_NAMES, Backend, find_backend

DLPACK_GPU = (2, 13)
"""DLPack's numbers for a CUDA device's memory, and for memory that it shares with the host."""

GPU_NAMES = ("cuda", "cuda:0", "cupy")


class device(str):
    """A backend's name, or "cpu" or "cuda". Being a string, it goes wherever a name does."""

    __slots__ = ()

    def __new__(cls, name: str, index: int | None = None) -> device:
        if index is not None and (name, index) != ("cpu", 0):
            name = f"{name}:{index}"
        if name not in ("cpu", *GPU_NAMES, *BACKEND_NAMES):
            raise ValueError(
                f"unknown device {name!r}; use cpu, cuda or a backend: {', '.join(BACKEND_NAMES)}"
            )
        return super().__new__(cls, name)

    @property
    def type(self) -> str:
        """The kind of processor: "cpu" or "cuda"."""
        return "cuda" if self in GPU_NAMES else "cpu"

    @property
    def index(self) -> int | None:  # type: ignore[override]  # PyTorch's meaning, not str's
        """The GPU's number, or None for a CPU."""
        return 0 if self in GPU_NAMES else None

    def __eq__(self, other: object) -> bool:
        """``device("cpu")`` equals the device of every CPU backend."""
        if isinstance(other, device) and not {str(self), str(other)} <= set(BACKEND_NAMES):
            return self.type == other.type
        return str(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __repr__(self) -> str:
        return f"device({str(self)!r})"


def gpu_called(name: str | int | None) -> str:
    """The backend that ``cuda(name)`` means. Asking for any GPU but the one in use is an error."""
    if name not in (None, 0, *GPU_NAMES):
        raise ValueError(
            f"cuda: {name!r} is not the GPU in use, cuda:0; CUDA_VISIBLE_DEVICES chooses another"
        )
    return "cuda"


def get_default_device() -> device:
    """The current backend, in PyTorch's terms."""
    return device(find_backend().name)


def choose_backend(
    backend: str | None, device_name: str | None, default: Backend | None = None
) -> Backend:
    """The backend that ``backend=`` and ``device=`` ask for.

    ``default`` is that of an existing tensor, which "cpu" moves only if it is on a GPU.
    """
    chosen = default
    if backend is not None and backend != "cpu":
        chosen = find_backend(backend)
    if device_name is None and backend != "cpu":
        return chosen or find_backend()
    if device_name in (None, "cpu") and chosen is not None and not chosen.on_gpu:
        return chosen
    named = find_backend(device_name or "cpu")
    if backend not in (None, "cpu") and named is not chosen:
        raise ValueError(f"backend={backend!r} and device={device_name!r} disagree; pass only one")
    return named
