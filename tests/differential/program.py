"""A program: some input tensors, and statements of Python that any engine can run."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import getsource

import numpy as np

import pyneuro as pn

_IMPORTS = """\
from math import inf, nan

import pyneuro as pn
import pyneuro.nn.functional as F
"""


def shared(x):
    """Marks an operand that PyTorch must get a copy of, since it is written to meanwhile."""
    return x


def using(layer, *weights):
    """The layer, with these tensors in place of its parameters."""
    for (name, _), weight in zip(list(layer.named_parameters()), weights, strict=True):
        delattr(layer, name)
        setattr(layer, name, weight)
    return layer


def step_aliases(library, name, options, views, grads):
    """Take two steps of the optimiser ``name``, on a parameter in the memory of each view."""
    params = [library.nn.Parameter(view) for view in views]
    for param, grad in zip(params, grads, strict=True):
        param.grad = grad.detach().clone()
    optimizer = getattr(library.optim, name)(params, **options)
    optimizer.step()
    optimizer.step()


HELPERS = shared, using, step_aliases


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    values: np.ndarray
    requires_grad: bool = False

    def __str__(self):
        values = self.values
        made = f"pn.tensor({values.tolist()}" if values.size else f"pn.zeros({values.shape}"
        flag = ", requires_grad=True" if self.requires_grad else ""
        return f"{self.name} = {made}, dtype=pn.{values.dtype}{flag})"


@dataclass(frozen=True)
class Statement:
    """``results = text``, or just the text if it has no results."""

    text: str
    results: tuple[str, ...] = ()
    unpacks: bool = False

    def __str__(self):
        targets = ", ".join(self.results)
        if self.unpacks:
            targets = f"[{targets}]"
        return f"{targets} = {self.text}" if targets else self.text

    @cached_property
    def code(self):
        return compile(str(self), "<program>", "exec")

    @cached_property
    def operands(self):
        """The variables that it mentions, in order: x0, x1, … are inputs, and t0, t1, … results."""
        return tuple(re.findall(r"\b[xt]\d+\b", self.text))

    @property
    def is_backward(self):
        """Whether it calls ``autograd.backward`` or ``autograd.grad``."""
        return "pn.autograd." in self.text

    @property
    def is_hook(self):
        return ".register_hook(" in self.text or ".retain_grad(" in self.text

    @property
    def is_write(self):
        """Whether it changes the values of its first operand."""
        return not (self.results or self.is_backward or self.is_hook) and bool(self.operands)

    @property
    def roots(self):
        """The variables at which its backward pass starts."""
        return _find_variables(r"autograd\.\w+\(\[(.*?)\]", self.text)

    @property
    def targets(self):
        """The variables whose gradients are its results."""
        return _find_variables(r"autograd\.grad\(\[.*?\], \[(.*?)\]", self.text)

    @property
    def retained(self):
        """The variables whose ``.grad`` it enables, even if they are not leaves."""
        method = _find_variables(r"(\w+)\.retain_grad", self.text)
        return method or _find_variables(r"inputs=\[(.*?)\]", self.text)


def _find_variables(pattern, text):
    match = re.search(pattern, text)
    return tuple(match[1].split(", ")) if match else ()


@dataclass(frozen=True)
class Program:
    inputs: tuple[Input, ...]
    statements: tuple[Statement, ...]

    def __str__(self):
        """Python that can be run as it stands."""
        body = "\n".join(["pn.manual_seed(0)", *map(str, (*self.inputs, *self.statements))])
        helpers = [getsource(x) for x in HELPERS if f"{x.__name__}(" in body]
        return "\n".join([_IMPORTS, *helpers, body])

    @classmethod
    def parse(cls, source):
        """The program whose inputs and statements print as the lines of ``source``."""
        inputs, statements = [], []
        for line in source.strip().splitlines():
            targets, text = re.fullmatch(r"(?:(\[[t\d, ]*\]|[xt]\d+) = )?(.*)", line).groups("")
            if targets.startswith("x"):
                tensor = eval(text, {"pn": pn, "inf": math.inf, "nan": math.nan})
                inputs.append(Input(targets, tensor.numpy(force=True), tensor.requires_grad))
            else:
                results = tuple(re.findall(r"t\d+", targets))
                statements.append(Statement(text, results, targets.startswith("[")))
        return cls(tuple(inputs), tuple(statements))

    def first(self, count):
        """The program cut short after so many statements."""
        return replace(self, statements=self.statements[:count])

    def with_values(self, change):
        """The same program on other inputs."""
        inputs = tuple(replace(x, values=np.array(change(x.values))) for x in self.inputs)
        return replace(self, inputs=inputs)
