"""Using a model without training it."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyneuro.autograd import no_grad
from pyneuro.nn import Module


@contextmanager
def evaluating(model: Module) -> Iterator[None]:
    """Turn dropout and gradients off for a while, then put each layer back in its own mode."""
    was_training = model.training
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        with no_grad():
            yield
    finally:
        if was_training:
            model.train()  # a subclass's ``train`` may do more than set the flag
        for module, training in modes:
            module.training = training
