"""Writes a program from a seed. It runs each statement as it goes, to learn the shapes."""

import random

from tests.differential.dependencies import is_reachable
from tests.differential.engines import leading_backend
from tests.differential.forms import FAMILIES, OPTIMIZER_STEPS, WRITES
from tests.differential.operands import Operands
from tests.differential.program import Input, Program, Statement
from tests.differential.values import MOST_ENTRIES, filled, random_shape, random_values

_DTYPE_SHARES = {"float32": 60, "float64": 22, "int64": 12, "bool": 6}
_RANK_SHARES = (8, 25, 38, 24, 5)
_WRITING_FORMS = {*WRITES, *OPTIMIZER_STEPS}
_HOOK_RESULTS = ("grad * 2", "-grad", "grad + 1", "grad.clamp(-1, 1)", "grad", "None")


def generate(seed, only=None):
    """The program with this seed. Given a form as ``only``, it uses that one alone."""
    rng = random.Random(seed)
    draft = Draft(rng)
    families, shares = zip(*FAMILIES.values(), strict=True)
    with draft.engine.running():
        for _ in range(1 if only else rng.randint(1, 7)):
            family = rng.choices(families, shares)[0]
            form = only or rng.choice(family)
            draft.add_statement(form, is_write=form in _WRITING_FORMS)
            if not only and rng.random() < 0.1:
                draft.add_hook()
            if not only and rng.random() < 0.05:
                draft.add_grad()
            if rng.random() < 0.04:
                draft.add_backward(retain_graph=True)
            if draft.has_ended:
                break
        draft.add_backward(retain_graph=False)
    used = {name for statement in draft.statements for name in statement.operands}
    return Program(tuple(x for x in draft.inputs if x.name in used), tuple(draft.statements))


class Draft:
    """A program so far, and the tensors that it has made."""

    def __init__(self, rng):
        self.rng, self.engine = rng, leading_backend()
        self.inputs, self.statements = [], []
        self.tensors = {}
        self.recent = []  # the variables that statements have used or made, the latest last
        self.has_ended = False

    def evaluate(self, text):
        return eval(text, self.engine.globals, self.tensors)

    def add_input(self, values, may_require_grad=True):
        tracked = may_require_grad and values.dtype.kind == "f" and self.rng.random() < 0.7
        input = Input(f"x{len(self.inputs)}", values, tracked)
        self.inputs.append(input)
        self.tensors[input.name] = self.engine.tensor(input)
        return input.name

    def variable(self, shape, dtype):
        """An old variable or a new input, of this shape and dtype."""
        fitting = self._matching(lambda x: x.shape == shape and x.dtype == dtype)
        if fitting and self.rng.random() < 0.5:
            return self.rng.choice(fitting)
        return self.add_input(random_values(self.rng, shape, dtype))

    def _matching(self, suits):
        return [name for name in self.recent if suits(self.tensors[name])]

    def _subject(self, form, is_write):
        rng = self.rng
        fitting = self._matching(
            lambda x: x.dtype.name in form.dtypes and x.ndim in form.ranks and _is_small(x)
        )
        if fitting and rng.random() < 0.93:
            name = fitting[-1] if rng.random() < 0.6 else rng.choice(fitting)
        else:
            (dtype,) = rng.choices(form.dtypes, [_DTYPE_SHARES[x] for x in form.dtypes])
            (ndim,) = rng.choices(form.ranks, [_RANK_SHARES[x] for x in form.ranks])
            name = self.add_input(random_values(rng, random_shape(rng, ndim), dtype))
        # A leaf that requires grad cannot be written to, and nor can a view of one.
        tensor = self.tensors[name]
        if tensor.requires_grad and tensor.is_leaf and rng.random() < (0.95 if is_write else 0.3):
            (name,) = self._run(f"{name}.clone()", has_results=True)
        return name

    def add_statement(self, form, is_write):
        operands = Operands(self, self._subject(form, is_write), is_write)
        try:
            text = eval(form.code, {}, operands).strip()
        except IndexError:  # a random key that does not fit has no right-hand side that does
            return
        self._run(text, has_results=not is_write)

    def add_hook(self):
        """Register a hook on a variable that requires grad, or retain its gradient."""
        names = self._matching(lambda x: x.requires_grad)
        if self.has_ended or not names:
            return
        # PyTorch calls the hook of an unused output with None.
        hook = f"lambda grad: None if grad is None else {self.rng.choice(_HOOK_RESULTS)}"
        method = "retain_grad()" if self.rng.random() < 0.25 else f"register_hook({hook})"
        self._run(f"{self.rng.choice(names)}.{method}", has_results=False)

    def add_backward(self, retain_graph):
        """Accumulate gradients in every leaf, or sometimes only in the given ``inputs``."""
        if not (roots := self._choose_roots()):
            return
        # PyTorch may adopt a seed as a leaf's gradient, and then add to it in the next pass.
        seeds = self._format_seeds(roots, "shared({})" if retain_graph else "{}")
        options = ", retain_graph=True" if retain_graph else ""
        if self.rng.random() < 0.1:
            options += f", inputs=[{', '.join(self._choose_targets(roots[0]))}]"
        text = f"pn.autograd.backward([{', '.join(roots)}], [{seeds}]{options})"
        self._run(text, has_results=False, keep_errors=1.0)

    def add_grad(self):
        """Call ``autograd.grad`` for leaves and non-leaves, and keep the gradients as variables."""
        if roots := self._choose_roots():
            lists = (
                ", ".join(roots),
                ", ".join(self._choose_targets(roots[0])),
                self._format_seeds(roots),
            )
            call = "pn.autograd.grad([{}], [{}], [{}], retain_graph=True)".format(*lists)
            # PyTorch's results may be views of the seeds.
            self._run(f"tuple(grad.clone() for grad in {call})", has_results=True, keep_errors=0.2)

    def _choose_roots(self):
        """The latest result that has a ``grad_fn``, and some earlier ones."""
        names = list(dict.fromkeys(reversed(self._matching(lambda x: x.grad_fn is not None))))
        if self.has_ended or not names:
            return []
        return [names[0], *(name for name in names[1:] if self.rng.random() < 0.4)]

    def _choose_targets(self, root):
        """A variable that ``root`` depends on, and up to two that it may not.

        With none of the first kind, PyTorch calls the hooks of a single root but not of several.
        """
        names = self._matching(lambda x: x.requires_grad)
        reachable = [x for x in names if is_reachable(self.tensors[x], self.tensors[root])]
        return [self.rng.choice(reachable), *self.rng.choices(names, k=self.rng.randint(0, 2))]

    def _format_seeds(self, roots, template="shared({})"):
        return ", ".join(template.format(self._seed_for(self.tensors[name])) for name in roots)

    def _seed_for(self, root):
        values = filled(root.shape, root.dtype, lambda: round(self.rng.uniform(-2, 2), 2))
        return self.add_input(values, may_require_grad=False)

    def _run(self, text, has_results, keep_errors=0.4):
        """Add a statement, and give its results' names. One that raises may end the program."""
        try:
            result = (eval if has_results else exec)(text, self.engine.globals, self.tensors)
        except Exception:  # the comparison will judge it
            self.has_ended = self.rng.random() < keep_errors
            self.statements += [Statement(text)] if self.has_ended else []
            return ()
        unpacks = isinstance(result, tuple)
        results = () if result is None else result if unpacks else (result,)
        first = len(self.tensors) - len(self.inputs)
        names = tuple(f"t{first + i}" for i in range(len(results)))
        statement = Statement(text, names, unpacks)
        self.statements.append(statement)
        self.tensors.update(zip(names, results, strict=True))
        if not statement.is_backward:
            self.recent += [*statement.operands[::-1], *self.rng.sample(names, len(names))]
        return names


def _is_small(tensor):
    return tensor.numel() <= 5 * MOST_ENTRIES
