"""What a lesson says at its start, if it cannot run everywhere."""

from pyneuro.backends import BackendUnavailableError, available_backends, get_backend


def require_compiled_backend() -> None:
    """Stop a lesson that would keep a student waiting on the ``python`` backend."""
    if get_backend() != "python":
        return
    remedy = (
        "choose the cython backend"
        if "cython" in available_backends()
        else "it needs the cython backend, and `pyneuro info` says how to get that"
    )
    raise BackendUnavailableError(
        f"this lesson trains models, which is too slow on the python backend; {remedy}"
    )
