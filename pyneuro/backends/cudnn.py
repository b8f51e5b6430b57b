"""The switches that PyTorch scripts set to make runs repeatable. It is not a backend.

pyneuro does not use cuDNN, and its runs are always repeatable, so setting them changes nothing.
"""

deterministic = True
benchmark = False


def is_available() -> bool:
    """Never."""
    return False
