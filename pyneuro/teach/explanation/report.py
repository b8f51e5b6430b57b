"""What is said about a step: in full, as a hand calculation, or in one line of an outline."""

import os
import textwrap
from collections.abc import Iterable, Iterator

import numpy as np

from pyneuro.teach.explanation import notation, terms, working
from pyneuro.teach.explanation.labels import Rank
from pyneuro.teach.explanation.pages import Row, Section
from pyneuro.teach.explanation.slices import job_for
from pyneuro.teach.explanation.values import Entry, Value
lazy from pyneuro.teach.explanation.steps import Step

_FEW_ENTRIES = 12  # a step with more than this works out one entry of each result
_MOST_EQUATIONS = 12
_MOST_ARRAYS = 6
_PRODUCTS = ("matmul", "mm", "bmm", "mv", "dot")
_BACK_THROUGH_A_PRODUCT = (
    "Back through C = A B there are two more products: ∂L/∂A = (∂L/∂C) Bᵀ, ∂L/∂B = Aᵀ (∂L/∂C)."
)


def mention(step: Step) -> str:
    """Such as "step 4, linear in model.head"."""
    counted = "a copy" if step.number is None else f"step {step.number}"
    return f"{counted}, {step.title}" + (f" in {layer_of(step)}" if layer_of(step) else "")


def layer_of(step: Step) -> str:
    return f"{step.model}.{step.layer}" if step.layer else step.model


def line_of(step: Step) -> list[Row]:
    """The user's line, if it is known."""
    origin = step.origin
    if not origin.file:
        return []
    return [(f"{os.path.basename(origin.file)}:{origin.line}  {origin.code}".rstrip(),)]


def prose(lines: Iterable[str]) -> list[Row]:
    return [(part,) for line in lines for part in textwrap.wrap(line, 90, subsequent_indent="  ")]


def of_step(step: Step) -> Section:
    """The step's place, its rule, what it was given, the arithmetic, and what came out."""
    name = "Copy" if step.number is None else f"Step {step.number}"
    heading = f"{name} · {step.phase} · {step.title}"
    if layer := layer_of(step):
        heading += f" in {layer}" + (f" ({step.layer_type})" if layer != step.layer_type else "")
    if step.forward is not None:
        heading += f" · back through step {step.forward.number}"
    section = Section(heading)
    section.add("line", line_of(step))
    if step.is_dropped:
        section.add("", [("Its values were dropped to save memory.",)])
        return section
    section.add("rule", prose(_rule(step)))
    section.add("given", _arrays(_given(step), with_origins=True))
    section.add("work", _work(step))
    if sum(value.array.size for value in step.results) != 1:  # or the work has just said it
        section.add("gives", _arrays(step.results, with_origins=False))
    return section


def _given(step: Step) -> list[Value]:
    """The inputs worth listing. The numbers of the rest appear in the work, if they matter."""
    unlisted = ["settings", "steps", "key", *["out"] * (step.kernel == "attention_backward")]
    return [value for value in step.inputs.values() if value.role not in unlisted]


def _rule(step: Step) -> list[str]:
    if step.kernel == "matmul" and step.operation in _PRODUCTS and step.phase == "backward":
        return [_BACK_THROUGH_A_PRODUCT, *step.formula.splitlines()]
    if step.kernel == "matmul" and step.operation not in _PRODUCTS and step.place.summary:
        return [*_whole_operation(step), *step.formula.splitlines()]
    return _whole_operation(step) if step.is_generic else step.formula.splitlines()


def _whole_operation(step: Step) -> list[str]:
    """What a piece of plain arithmetic is a part of, which says more than "a × b" would."""
    if step.phase == "backward" and step.place.summary:
        return [f"The chain rule, back through {step.operation}: {step.place.summary}"]
    return [f"{step.operation}: {step.place.summary}" if step.place.summary else step.formula]


def _arrays(values: list[Value], with_origins: bool) -> list[Row]:
    rows: dict[Row, None] = {}
    for value in values[:_MOST_ARRAYS]:
        remark = _remark(value) if with_origins else ""
        rows[value.title, f"= {notation.array_text(value.shaped)}{remark}"] = None
    if len(values) > _MOST_ARRAYS:
        rows[(f"and {len(values) - _MOST_ARRAYS} more arrays",)] = None
    return list(rows)


def _remark(value: Value) -> str:
    """An input's part in the rule, and the steps that it is from, unless its name says so."""
    remarks = []
    is_plain = value.role in value.title or value.role.startswith(("grad", "params", "saved"))
    if not (value.is_generic or is_plain):
        remarks.append(f"as {value.role}")
    # Adding two tensors hands the same gradient on to both.
    alike = [label for label in value.labels() if label.layout.size == value.layout.size]
    gradients = [label.text(True) for label in alike if label.rank == Rank.GRADIENT]
    if value.title in gradients and (last := [*filter(None, gradients)][-1]) != value.title:
        remarks.append(f"also {last}")
    numbers = [str(step.number) for step in value.producers]
    share = "in part " if _is_patched(value) else ""
    if names := value.copied_from:
        remarks.append(f"copied from {notation.some_of(names)}")
    if numbers and (share or not value.title.startswith("step")):
        remarks.append(f"{share}from step{'s' * (len(numbers) > 1)} {notation.some_of(numbers)}")
    return f"   ({', '.join(remarks)})" if remarks else ""


def _is_patched(value: Value) -> bool:
    """Whether some of an input's entries came from no step, as after y[0] = 5."""
    parts = (part for part in value.originals() if part.array.size <= value.array.size)
    return any(
        not part.sources or any(not step.inputs for step, _ in part.sources if step.is_bookkeeping)
        for part in parts
    )


def _work(step: Step) -> list[Row]:
    """The arithmetic of the first entries, or of the largest. Shared lines appear once."""
    total = sum(value.array.size for value in step.results)
    equations: dict[tuple[Row, ...], None] = {}
    worked = 0
    for entry in _examples(step, total <= _FEW_ENTRIES):
        if len(equations) >= (_MOST_EQUATIONS if total <= _FEW_ENTRIES else _MOST_EQUATIONS // 2):
            break
        job = job_for(entry)
        if job.size <= working.QUICK:
            name = notation.without_path(entry.name)
            lines = terms.hand_calculation(working.work(step, job), name)
            equations |= dict.fromkeys(map(tuple, lines))
            worked += 1
    rows = [row for rows in equations for row in rows]
    if worked == 0 and total:
        rows.append((f"It is long. To see it, print(trace.step({step.number}).why()).",))
    elif worked < total:
        rest = "other entry" if total - worked == 1 else f"other {total - worked:,} entries"
        rows.append((f"… and likewise for the {rest}",))
    return rows


def _examples(step: Step, every_entry: bool) -> Iterator[Entry]:
    for value in step.results if every_entry else step.results[:3]:
        if every_entry:
            for index in np.ndindex(value.array.shape):
                if not (step.kernel.endswith("_scan") and index[0] == 0):  # that state is given
                    yield Entry(value, index, step)
        elif value.array.size:
            yield step.entry(value.argument)


def outline_row(step: Step) -> Row:
    """The step's number, layer, title and shapes."""

    def shapes(values: list[Value]) -> str:
        if len(values) > 4:
            return f"{len(values)} arrays"
        return ", ".join(notation.shape_text(value.shaped.shape) for value in values)

    flow = f"{shapes(_given(step))} → {shapes(step.results)}".strip()
    # The bare number of a Sequential's layer would be taken for a step's.
    layer = step.layer if step.layer[:1].isalpha() else layer_of(step)
    return f"{step.number:>3} ", f"{layer} ", f"{step.title} ", flow
