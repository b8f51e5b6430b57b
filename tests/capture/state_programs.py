"""Generates programs whose step reads and writes ordinary Python state.

A program has some variables, each stored in one of the ways in ``STORAGES``. Its step reads them
through ``ROUTES``, may write them, and may train a model. The caller changes them between calls.
"""

import random
import textwrap
from typing import NamedTuple


class Storage(NamedTuple):
    """Templates. ``NAME`` is the variable's name, and ``VALUE`` a float expression."""

    setup: str
    read: str
    write: str


def _as_attribute(setup):
    return Storage(setup, "NAME.value", "NAME.value = VALUE")


def _as_item(setup, key="'k'"):
    return Storage(setup, f"NAME[{key}]", f"NAME[{key}] = VALUE")


def _with_class(body, base="object"):
    return f"class NAME_class({base}):\n{textwrap.indent(body, '    ')}\nNAME = NAME_class()"


_PLAIN = _with_class("pass")
_SET_ATTRIBUTE = "NAME.value = VALUE"

STORAGES = [
    Storage("NAME = 1.0", "NAME", "NAME = VALUE"),
    Storage(
        "def NAME_make():\n    cell = 1.0\n    def get(): return cell\n"
        "    def put(value):\n        nonlocal cell\n        cell = value\n    return get, put\n"
        "NAME_get, NAME_put = NAME_make()",
        "NAME_get()",
        "NAME_put(VALUE)",
    ),
    _as_attribute(_PLAIN + "\nNAME.value = 1.0"),
    _as_attribute(_with_class("value = 1.0")),
    _as_attribute(_with_class("__slots__ = ('value',)") + "\nNAME.value = 1.0"),
    _as_attribute("@dataclasses.dataclass\n" + _with_class("value: float = 1.0")),
    _as_attribute("NAME = types.SimpleNamespace(value=1.0)"),
    _as_attribute("NAME = argparse.Namespace(value=1.0)"),
    _as_attribute("NAME = types.ModuleType('settings'); NAME.value = 1.0"),
    _as_attribute("NAME = nn.Module(); NAME.value = 1.0"),
    _as_attribute("NAME = nn.Parameter(pn.ones(1)); NAME.value = 1.0"),
    _as_attribute("NAME = threading.local(); NAME.value = 1.0"),
    _as_attribute("def NAME(): pass\nNAME.value = 1.0"),
    _as_attribute("class NAME:\n    value = 1.0"),
    _as_attribute(_with_class("@functools.cached_property\ndef value(self): return 1.0")),
    _as_attribute(
        _with_class(
            "stored = 1.0\n@property\ndef value(self): return self.stored\n"
            "@value.setter\ndef value(self, value): self.stored = value"
        )
    ),
    _as_attribute(_with_class("def __getattr__(self, name): return 1.0")),
    _as_attribute(
        _with_class("__getattr__ = dict.__getitem__\n__setattr__ = dict.__setitem__", "dict")
        + "\nNAME.value = 1.0"
    ),
    Storage(_with_class("value = 1.0"), "NAME_class().value", "NAME_class.value = VALUE"),
    Storage(_with_class("value = 1.0"), "type(NAME).value", "NAME_class.value = VALUE"),
    Storage(
        "class NAME_base:\n    value = 1.0\n"
        + _with_class("def get(self): return super().value", "NAME_base"),
        "NAME.get()",
        "NAME_base.value = VALUE",
    ),
    Storage(
        _with_class("def get(self): return 1.0"),
        "NAME.get()",
        "NAME_class.get = lambda self, value=VALUE: value",
    ),
    Storage(_with_class("def get(self): return 1.0"), "NAME.get()", "NAME.get = lambda v=VALUE: v"),
    Storage(
        _with_class("def __float__(self): return 1.0"),
        "float(NAME)",
        "NAME_class.__float__ = lambda self, value=VALUE: value",
    ),
    Storage(
        "class NAME_base:\n    value = 1.0\n"
        + _with_class("def get(self):\n    parent = super()\n    return parent.value", "NAME_base"),
        "NAME.get()",
        "NAME_base.value = VALUE",
    ),
    Storage(
        _with_class("value = 1.0"),
        "(lambda cls: cls.value)(type('Derived', (NAME_class,), {}))",
        "NAME_class.value = VALUE",
    ),
    Storage(_PLAIN, "(1.0 if NAME else 2.0)", "NAME_class.__bool__ = lambda _, v=VALUE: v > 2"),
    Storage(
        _with_class("value = 1.0"),
        "NAME.value",
        "NAME.__class__ = type('Other', (), {'value': VALUE})",
    ),
    Storage(_with_class("value = 1.0"), "NAME.value", "NAME.__dict__ = {'value': VALUE}"),
    Storage(_PLAIN, "getattr(NAME, 'value', 1.0)", "setattr(NAME, 'value', VALUE)"),
    Storage(_PLAIN, "getattr(NAME, 'eulav'[::-1], 1.0)", _SET_ATTRIBUTE),
    Storage(_PLAIN, "(NAME.value if hasattr(NAME, 'value') else 1.0)", _SET_ATTRIBUTE),
    Storage(_PLAIN, "vars(NAME).get('value', 1.0)", "NAME.__dict__['value'] = VALUE"),
    Storage(_with_class("value = 1.0"), "operator.attrgetter('value')(NAME)", _SET_ATTRIBUTE),
    Storage(_with_class("value = 1.0"), "float('{0.value}'.format(NAME))", _SET_ATTRIBUTE),
    Storage(_with_class("value = 1.0"), "copy.copy(NAME).value", _SET_ATTRIBUTE),
    Storage(_with_class("value = 1.0"), "[NAME][0].value", "[NAME][0].value = VALUE"),
    Storage(_with_class("value = 1.0"), "next(map(getattr, [NAME], ['value']))", _SET_ATTRIBUTE),
    Storage(
        _PLAIN + "\ndef NAME_get():\n    try: return [NAME][0].value\n"
        "    except AttributeError: return 1.0",
        "NAME_get()",
        "object.__setattr__(NAME, 'value', VALUE)",
    ),
    Storage(
        _with_class("value = 1.0") + "\ndef NAME_get():\n    match NAME:\n"
        "        case object(value=value): return value",
        "NAME_get()",
        _SET_ATTRIBUTE,
    ),
    Storage(
        "NAME = types.SimpleNamespace(value=1.0)",
        "float(NAME == types.SimpleNamespace(value=1.0))",
        _SET_ATTRIBUTE,
    ),
    Storage(
        "@dataclasses.dataclass(frozen=True)\n" + _with_class("value: float = 1.0"),
        "NAME.value",
        "NAME = NAME_class(VALUE)",
    ),
    Storage(
        "NAME = collections.namedtuple('Pair', 'value other')(1.0, 0)",
        "NAME.value",
        "NAME = NAME._replace(value=VALUE)",
    ),
    Storage(
        "NAME_enum = enum.Enum('Level', {'A': 1.0, 'B': 2.0}); NAME = NAME_enum.A",
        "NAME.value",
        "NAME = NAME_enum.A if VALUE > 2 else NAME_enum.B",
    ),
    Storage("def NAME(value=1.0): return value", "NAME()", "NAME.__defaults__ = (VALUE,)"),
    Storage("def NAME(*, k=1.0): return k", "NAME()", "NAME.__kwdefaults__['k'] = VALUE"),
    Storage("NAME = functools.partial(dict, k=1.0)", "NAME()['k']", "NAME.keywords['k'] = VALUE"),
    _as_item("NAME = {'k': 1.0}"),
    _as_item("NAME = collections.defaultdict(float)"),
    _as_item("NAME = collections.Counter()"),
    _as_item("NAME = collections.UserDict(k=1.0)"),
    _as_item("NAME = collections.ChainMap({}, {'k': 1.0})"),
    _as_item("NAME = [0.0, 1.0]", "1"),
    _as_item("NAME = [1.0] * 12_000", "7"),
    _as_item("NAME = array.array('d', [1.0])", "0"),
    _as_item("NAME = np.ones(3)", "1"),
    _as_item("NAME = np.ones(12_000)", "1"),
    _as_item("NAME = ({'inner': [1.0]},)", "0]['inner'][0"),
    Storage("NAME = {1.0: None}", "min(NAME)", "NAME.update({VALUE: NAME.popitem()[1]})"),
    Storage("NAME = {1.0}", "max(NAME)", "NAME.add(VALUE)"),
    Storage("NAME = [1.0]", "sum(NAME)", "NAME.append(VALUE)"),
    Storage("NAME = collections.deque([1.0] * 3, 3)", "sum(NAME)", "NAME.append(VALUE)"),
    Storage(
        "NAME = collections.OrderedDict({1.0: 0, 2.0: 0})",
        "next(iter(NAME))",
        "NAME.move_to_end(1.0, VALUE > 2)",
    ),
    Storage("NAME = frozendict(k=[1.0])", "NAME['k'][0]", "NAME['k'][0] = VALUE"),
    Storage(
        "NAME_dict = {'k': 1.0}; NAME = types.MappingProxyType(NAME_dict)",
        "NAME['k']",
        "NAME_dict['k'] = VALUE",
    ),
    Storage("NAME_dict = {0: 1.0}; NAME = NAME_dict.values()", "sum(NAME)", "NAME_dict[0] = VALUE"),
    Storage("NAME_dict = {0: 1.0}; NAME = NAME_dict.get", "NAME(0)", "NAME_dict[0] = VALUE"),
    Storage("NAME = contextvars.ContextVar('v', default=1.0)", "NAME.get()", "NAME.set(VALUE)"),
    Storage(
        "NAME = io.StringIO('1.0 ')",
        "float(NAME.getvalue().split()[-1])",
        "NAME.write(f'{VALUE} 1{VALUE} ')",
    ),
    Storage(
        "os.environ['PYNEURO_NAME'] = '1'",
        "float(os.environ['PYNEURO_NAME'])",
        "os.environ['PYNEURO_NAME'] = str(VALUE)",
    ),
    Storage("NAME = 1.0", "globals()['NAME']", "globals()['NAME'] = VALUE"),
    Storage("NAME = 1.0", "eval('NAME')", "NAME = VALUE"),
    Storage("NAME = itertools.count(1.0)", "next(NAME)", "NAME = itertools.count(VALUE)"),
    Storage("NAME = random.Random(0)", "NAME.random()", "NAME.seed(VALUE)"),
    Storage(
        "NAME = pn.optim.SGD([nn.Parameter(pn.ones(1))], lr=1.0)",
        "NAME.param_groups[0]['lr']",
        "NAME.param_groups[0]['lr'] = VALUE",
    ),
]

ROUTES = [
    ("", "(y * READ)"),
    ("", "(y + READ)"),
    ("", "(y if READ > 1.5 else -y)"),
    ("", "(y + pn.tensor([READ, 2.0], dtype=y.dtype))"),
    ("", "(y + math.sqrt(abs(READ)))"),
    ("", "(lambda z: z + READ)(y)"),
    ("", "sum(y * READ for _ in range(2))"),
    ("def ROUTE(z): return z + READ", "ROUTE(y)"),
    ("def ROUTE():\n    yield READ", "(y * next(ROUTE()))"),
    ("@pn.enable_grad()\ndef ROUTE(z): return z * READ", "ROUTE(y)"),
    ("@pn.capture\ndef ROUTE(z): return z * READ", "(y + ROUTE(x))"),
    ("class ROUTE:\n    def __init__(self): self.n = READ", "(y * ROUTE().n)"),
    (
        "class ROUTE_class:\n    def __mul__(self, z): return z * READ\nROUTE = ROUTE_class()",
        "(ROUTE * y)",
    ),
    (
        "class ROUTE_class(nn.Module):\n    def forward(self, z): return z * READ\n"
        "ROUTE = nn.Sequential(nn.Tanh(), ROUTE_class())",
        "ROUTE(y)",
    ),
    ("ROUTE = nn.Identity()\nROUTE.register_forward_hook(lambda m, a, z: z + READ)", "ROUTE(y)"),
    (
        "ROUTE = nn.Parameter(pn.ones(2))\nROUTE.register_hook(lambda grad: grad * READ)",
        "(y + pn.autograd.grad((ROUTE * x).sum(), ROUTE)[0])",
    ),
    (
        "class ROUTE(pn.autograd.Function):\n    @staticmethod\n"
        "    def forward(ctx, z):\n        ctx.scale = READ\n        return z * ctx.scale\n"
        "    @staticmethod\n    def backward(ctx, grad): return grad * ctx.scale",
        "ROUTE.apply(y)",
    ),
    (
        "@contextlib.contextmanager\ndef ROUTE_scope():\n    yield READ\n"
        "def ROUTE(z):\n    with ROUTE_scope() as value: return z * value",
        "ROUTE(y)",
    ),
]

_HEADER = """\
import argparse, array, collections, contextlib, contextvars, copy, dataclasses, enum, functools
import io, itertools, math, operator, os, random, threading, types
import numpy as np
import pyneuro as pn
from pyneuro import nn
pn.manual_seed(0)
model = nn.Sequential(nn.Linear(2, 2), nn.Dropout(0.25))
optimizer = pn.optim.SGD(model.parameters(), lr=0.01, momentum=0.5)
average, kept, holder = pn.zeros(2), [], types.SimpleNamespace()
"""

_TRAINING = [
    [],
    ["optimizer.zero_grad()", "y.tanh().sum().backward()", "optimizer.step()"],
    ["y.tanh().sum().backward()", "optimizer.step()", "model.zero_grad()"],
    ["optimizer.zero_grad(set_to_none=False)", "y.tanh().sum().backward()"],
    ["y.tanh().sum().backward()"],
]
_TENSOR_STATEMENTS = [
    "average.mul_(0.5).add_(y.detach())",
    "y = y + average.clone()",
    "y = y + pn.rand(2)",
    "y = y + (x is average)",
    "y = y + pn.ones(3)[(x > 1).long() * 9]",
    "y = y + model[1].p",
]
_SIDE_EFFECTS = [
    "print('step')",
    "kept.append(y.detach())",
    "holder.last = y.detach() * 2",
    "average = average + x",
    "model.train(not model.training)",
    "optimizer.param_groups[0]['lr'] *= 0.5",
    "optimizer.state.clear()",
    "y = y * x.sum().item()",
]
_CALLER_STATEMENTS = [
    "model.train(not model.training)",
    "optimizer.param_groups[0]['lr'] *= 0.5",
    "optimizer.zero_grad()",
    "optimizer.step()",
    "kept.append(model[0].weight.grad)",
    "model[0].bias = nn.Parameter(pn.ones(2))",
    "model[0].weight.data = model[0].weight.data * 0.5",
    "model[1].p = 0.5",
    "average = average * 2",
    "call(average)",
]


def _fill(template, **replacements):
    for placeholder, text in replacements.items():
        template = template.replace(placeholder, text)
    return template


def generate_program(seed):
    """Return source that defines ``step``, and then calls it through the caller's ``call``."""
    rng = random.Random(seed)
    storages = {f"state{index}": rng.choice(STORAGES) for index in range(rng.randint(1, 3))}
    setup, body = [], ["y = model(x)"]

    def generate_read(name):
        return _fill(storages[name].read, NAME=name)

    def generate_write(name, value):
        return _fill(storages[name].write, NAME=name, VALUE=value)

    def generate_value():
        return rng.choice(["0.5", "1.0", "2.0", "3.0"])

    for name, storage in storages.items():
        definition, expression = rng.choice(ROUTES)
        names = {"ROUTE": f"route_{name}", "READ": generate_read(name)}
        setup += _fill(storage.setup, NAME=name), _fill(definition, **names)
        statements = [f"y = {_fill(expression, **names)}"]
        if rng.random() < 0.15:
            value = rng.choice([generate_value(), f"({generate_read(name)} % 4 + 1.0)"])
            write = generate_write(name, value)
            if rng.random() < 0.3:
                write = f"if {generate_read(rng.choice(list(storages)))} > 1.5: {write}"
            statements = rng.choice([[*statements, write], [write, *statements], [write]])
        body += statements
    extras = rng.sample(_TENSOR_STATEMENTS, rng.randint(0, 2))
    for statement in extras + rng.sample(_SIDE_EFFECTS, rng.random() < 0.15):
        body.insert(rng.randint(1, len(body)), statement)
    body = [f"global average, {', '.join(storages)}", *body, *rng.choice(_TRAINING), "return y"]

    calls = []
    for _ in range(10):
        calls.append(f"call(pn.tensor([{rng.uniform(-1, 1.1):.2f}, {rng.uniform(-1, 1):.2f}]))")
        if rng.random() < 0.3:
            calls.append(generate_write(rng.choice(list(storages)), generate_value()))
        if rng.random() < 0.25:
            calls.append(rng.choice(_CALLER_STATEMENTS))
    state = f"final_state = [{', '.join(map(generate_read, storages))}]"
    step = "def step(x):\n" + textwrap.indent("\n".join(body), "    ")
    return "\n".join([_HEADER, *setup, step, *calls, state])
