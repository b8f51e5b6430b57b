"""What may stand between the braces of a form: operands and arguments that suit its subject, x.

Each gives the text to put there. An attribute keeps its value throughout a statement, and a
property is drawn again each time.
"""

import math

from tests.differential.values import filled, random_size

FLOATS = ("float32", "float64")
NUMBERS = (*FLOATS, "int64")
WHOLE = ("int64", "bool")
ANY = (*FLOATS, *WHOLE)


class Operands:
    def __init__(self, draft, x, is_write):
        self._draft, self._rng, self._is_write = draft, draft.rng, is_write
        self._subject = draft.tensors[x]
        self.x = x
        self.shape = self._subject.shape
        self.ndim = len(self.shape)
        self.dtype = str(self._subject.dtype)
        self.last = self.shape[-1] if self.shape else 1
        self.n, self.m = random_size(self._rng), self._rng.randint(1, 3)
        # One axis of x, its size, and its number as a user might write it.
        self.axis = self._rng.randrange(self.ndim or 1)
        self.size = self.shape[self.axis] if self.shape else 1
        self.dim = self.pick(self.axis, self.axis - (self.ndim or 1))

    def __getitem__(self, name):
        """Lets ``eval`` use this object as its local variables."""
        if name not in vars(self) and name not in vars(Operands):
            raise KeyError(name)
        return getattr(self, name)

    def _chance(self, probability):
        return self._rng.random() < probability

    # Plain arguments

    def pick(self, *choices):
        return self._rng.choice(choices)

    def between(self, low, high):
        return self._rng.randint(low, max(low, high))

    def maybe(self, text):
        return self.pick(text, None)

    @property
    def flag(self):
        return self._chance(0.5)

    @property
    def real(self):
        return self.pick(0.5, 2.0, -1.5, 0.1, 1.0, 3.0, 0.0)

    @property
    def number(self):
        if self._chance(0.06):
            return self.pick("inf", "(-inf)", "nan", "(-0.0)", "True")
        return self.pick("0", "1", "2", "3", "(-1)", "(-2)", "0.5", "(-0.5)", "0.1", "2.0", "1.5")

    @property
    def any_dtype(self):
        return f"pn.{self.pick(*ANY)}"

    @property
    def reduction(self):
        return f"reduction={self.pick('mean', 'sum', 'none')!r}"

    # Axes and shapes

    @property
    def any_dim(self):
        """Now and then out of range."""
        reach = (self.ndim or 1) + self._chance(0.05)
        return self._rng.randrange(-reach, reach)

    @property
    def order(self):
        return tuple(self._rng.sample(range(self.ndim), self.ndim))

    @property
    def dims(self):
        return self.pick(self.any_dim, self.order[: self.between(1, self.ndim)] or 0)

    @property
    def position(self):
        return self.between(-self.size, self.size - 1 + self._chance(0.1))

    def with_size(self, size):
        """The shape of x, with another size along ``axis``."""
        return (*self.shape[: self.axis], size, *self.shape[self.axis + 1 :])[: self.ndim]

    def factors(self, count):
        """Sizes that multiply to ``count``."""
        sizes = []
        for _ in range(self.between(0, 2)):
            sizes.append(self.pick(*(k for k in range(1, 7) if count % k == 0)))
            count //= sizes[-1]
        return tuple(self._rng.sample([*sizes, self.pick(count, -1)], len(sizes) + 1))

    @property
    def reshaped(self):
        return self.factors(math.prod(self.shape))

    @property
    def expanded(self):
        sizes = [self.m if size == 1 else self.pick(size, -1) for size in self.shape]
        return (*self.pick((), (2,)), *sizes)

    def shrunk(self, shape):
        """A shape that broadcasts to this one."""
        if self._chance(0.6):
            return shape
        kept = shape[self.between(0, len(shape)) :]
        return tuple(1 if self._chance(0.3) else size for size in kept)

    # Tensors

    def tensor(self, *shape, dtype=None):
        """An old variable or a new input, by default in the dtype of x."""
        return self._noting_overlap(self._draft.variable(shape, dtype or self.dtype))

    def _noting_overlap(self, text):
        source = self._draft.evaluate(text) if self._is_write else None
        overlaps = source is not None and source._version is self._subject._version
        return f"shared({text})" if overlaps else text

    def constant(self, shape, dtype, draw):
        return self._draft.add_input(filled(shape, dtype, draw), may_require_grad=False)

    def positive(self, *shape):
        return self.constant(shape, self.dtype, lambda: self.between(1, 30) / 10)

    def fractions(self, *shape):
        values = filled(shape, self.dtype, lambda: self.between(0, 10) / 10)
        return self._draft.add_input(values)

    def ids(self, limit, *shape, low=0):
        """Integers below ``limit``, which may repeat. Now and then they reach it."""
        high = limit - 1 + self._chance(0.03)
        return self.constant(shape, "int64", lambda: self.between(low, high))

    @property
    def same(self):
        """A tensor with the shape and dtype of x."""
        return self.tensor(*self.shape)

    @property
    def like(self):
        """A tensor in the dtype of x that broadcasts to it."""
        return self.tensor(*self.shrunk(self.shape))

    @property
    def y(self):
        """A tensor of any dtype that broadcasts with x. It may be other entries of x itself."""
        if self.shape and all(self.shape) and self._chance(0.15):
            turned = ".mT" if self.shape[-2:] == (self.last, self.last) else "[..., :1]"
            return self._noting_overlap(self.x + self.pick("[0]", "[-1:]", turned))
        shape = self.shrunk(self.shape)
        if self._chance(0.02 if self._is_write else 0.15):
            shape = (self.n, *(self.m if size == 1 else size for size in self.shape))[-4:]
        return self.tensor(*shape, dtype=self.pick(*ANY) if self._chance(0.25) else None)

    @property
    def value(self):
        return self.number if self._chance(0.35) else self.y

    @property
    def scalar(self):
        return self.number if self._chance(0.7) else self.tensor()

    @property
    def mask(self):
        return self.tensor(*self.shrunk(self.shape), dtype="bool")

    # Subscripts

    def _slice(self, size):
        start, stop = (self.pick("", self.between(-size - 1, size + 1)) for _ in range(2))
        return self.pick(f"{start}:", f":{stop}", f"{start}:{stop}", f"{start}::2", ":")

    def _basic(self, size):
        if size and self._chance(0.35):
            return str(self.between(-size, size - 1 + self._chance(0.05)))
        return self._slice(size)

    def _advanced(self, size):
        match self.pick("basic", "list", "ids", "ids", "mask"):
            case "list" if size:
                return str([self.between(-size, size - 1) for _ in range(self.m)])
            case "ids" if size:
                return self.ids(size, *self.pick((self.m,), (self.m,), (2, 1), ()), low=-size)
            case "mask":
                return self.tensor(size, dtype="bool")
        return self._basic(size)

    def _key(self, item):
        count = self.between(min(1, self.ndim), self.ndim)
        if self._chance(0.25):
            items = ["...", *map(item, self.shape[self.ndim - count :])]
        else:
            items = [*map(item, self.shape[:count])]
        if self._chance(0.15):
            items.insert(self.between(0, len(items)), "None")
        return ", ".join(items) or "..."

    @property
    def view_key(self):
        return self._key(self._basic)

    @property
    def key(self):
        if self._chance(0.2):
            return self.tensor(*self.shape[: self.between(0, self.ndim)], dtype="bool")
        return self._key(self._advanced)

    def assigned(self, key):
        """``x[key] = …``, with a right-hand side that fits."""
        shape = self._draft.evaluate(f"{self.x}[{key}]").shape
        value = self.number if self._chance(0.3) else self.tensor(*self.shrunk(shape))
        return f"{self.x}[{key}] {self.pick('=', '=', '=', '+=', '*=')} {value}"

    @property
    def aliases(self):
        """A list of views of x, which usually overlap, and a list of gradients for them."""
        suffixes = ("", f".permute({self.order})", f"[{self.view_key}]", f"[{self.view_key}]")
        views = [self.x + suffix for suffix in self._rng.choices(suffixes, k=self.between(2, 3))]
        grads = [self.tensor(*self._draft.evaluate(view).shape) for view in views]
        return f"[{', '.join(views)}], [{', '.join(grads)}]"

    def recurrent(self, kind, directions):
        """A layer for x, with weights that are variables."""
        rows = {"RNN": 1, "GRU": 3, "LSTM": 4}[kind] * self.m
        shapes = [(rows, self.last), (rows, self.m), (rows,), (rows,)] * directions
        weights = ", ".join(self.tensor(*shape) for shape in shapes)
        options = f"bidirectional={directions == 2}, batch_first={self.flag}"
        return f"using(pn.nn.{kind}({self.last}, {self.m}, {options}), {weights})"

    def labels(self, classes, *shape):
        """Class labels, some of them the default ``ignore_index``."""
        high = classes - 1 + self._chance(0.03)
        return self.constant(
            shape, "int64", lambda: -100 if self._chance(0.15) else self.between(0, high)
        )
