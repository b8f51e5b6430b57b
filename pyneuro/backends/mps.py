"""PyTorch's question about Apple's GPUs. It is not a backend: pyneuro cannot use them."""


def is_available() -> bool:
    """Never, so a script that asks goes on to choose "cuda" or "cpu"."""
    return False


is_built = is_available
