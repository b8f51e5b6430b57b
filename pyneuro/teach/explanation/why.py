"""The answer to "why is this number what it is?", as a tree that grows where it is looked at."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from pyneuro.backends import Array
from pyneuro.backends.python import lists
from pyneuro.teach.explanation import notation, report, rules, terms, working
from pyneuro.teach.explanation.jobs import Share
from pyneuro.teach.explanation.layout import Index
from pyneuro.teach.explanation.notation import numeral
from pyneuro.teach.explanation.numbers import Number
from pyneuro.teach.explanation.pages import NEGATIVE, POSITIVE, Printable, Row, Section
from pyneuro.teach.explanation.slices import job_for
from pyneuro.teach.explanation.trail import Source, follow, is_same
from pyneuro.teach.explanation.values import Entry, Value
lazy from pyneuro.teach.explanation.steps import Step

_TERMS_SHOWN = 8
_BAR = 12
_PLAIN_SOURCES = (Source.SETTING, Source.CONSTANT)
_ROUNDINGS = 16  # how many units in the last place each operation of a fast kernel may be off


class Why(Printable):
    """One number, and how it came about. Each of its ``terms`` is a Why in turn."""

    def __init__(
        self, name: str, value: float, about: Entry | Share | Number, step: Step | None
    ) -> None:
        self.name = name
        self.value = value
        self.note = ""
        self._about = about
        self._within = step

    @classmethod
    def of_entry(cls, entry: Entry) -> Why:
        return cls(entry.name, entry.number, entry, None)

    def _of_term(self, number: Number) -> Why:
        if notation.has_name(number):
            name = notation.full_name(number)
        else:
            name = notation.expression(number, notation.full_name, most=3)
        if isinstance(number.source, Entry) and name == self.name.removeprefix("old "):
            name = f"old {name}"
        return Why(name, number.value, number.source or number, self.step)

    @cached_property
    def _trail(self) -> tuple[Entry, Source] | None:
        return follow(self._about) if isinstance(self._about, Entry) else None

    @cached_property
    def _number(self) -> Number | None:
        """The number as the definition works it out, unless it was given."""
        about, step = self._about, self.step
        if step is None:
            return None
        if isinstance(about, Number):
            return about
        if isinstance(about, Share):
            return working.work(step, about.job())
        assert self._trail is not None
        return working.work(step, job_for(self._trail[0]))

    @property
    def entry(self) -> tuple[Value, Index] | None:
        """The recorded array that holds this number, and where. None inside a definition."""
        return (self._about.value, self._about.index) if isinstance(self._about, Entry) else None

    @property
    def step(self) -> Step | None:
        """The step that worked it out. None for an input, a parameter or a constant."""
        if self._trail is not None:
            return self._trail[0].step if self._trail[1] == Source.STEP else None
        is_given = isinstance(self._about, Number) and not self._about.operation
        return None if is_given else self._within

    @property
    def source(self) -> str:
        """Where it comes from, in words: "step 4, linear in model.head" or "a parameter"."""
        if self.step is not None:
            return report.mention(self.step)
        if self._trail is None:
            is_named = isinstance(self._about, Number) and self._about.name is not None
            return str(Source.SETTING if is_named else Source.CONSTANT)
        first, source = self._trail
        is_copy = first.value.name is not None and first.name not in self.name
        return f"a copy of {first.name}, {source}" if is_copy else str(source)

    @cached_property
    def terms(self) -> list[Why]:
        """A sum's terms, or else the formula's operands: largest first, divisors last."""
        if self._number is None:
            return []
        return [self._of_term(term) for term in terms.terms_of(self._number)]

    def why(self, term: int = 0) -> Why:
        """The explanation of one of the terms; by default the first."""
        if not -len(self.terms) <= term < len(self.terms):
            has = f"has {len(self.terms)} terms" if self.terms else f"is {self.source}"
            raise IndexError(f"why: there is no term {term}, because {self.name} {has}")
        return self.terms[term]

    @property
    def is_sum(self) -> bool:
        """Whether the terms add up to the value."""
        return terms.is_sum(self._number)

    @property
    def arithmetic(self) -> str:
        """The last line of the calculation with the numbers put in, such as "1 / 1.418"."""
        number = self._number
        return numeral(self.value) if number is None else notation.expression(number, numeral)

    @property
    def recomputed(self) -> float:
        """The value according to the Python definition, which works in float64."""
        if self._number is None:
            return self.value
        is_whole = self._trail is not None and self._result.dtype.kind != "f"
        return self._stored(self._number.value) if is_whole else float(self._number.value)

    def _stored(self, number: float) -> float:
        """A number as the recorded array would hold it."""
        stored = np.empty((), self._result.dtype)
        lists.store(stored, number)
        converted: float = stored.item()
        return converted

    @property
    def agrees(self) -> bool:
        """Whether the definition reproduces the recorded value, up to rounding."""
        if self._trail is None or self._number is None:  # no kernel gave it, so none can differ
            return True
        if is_same(self._stored(self.recomputed), self.value):
            return True
        difference = abs(self.recomputed - self.value)
        if self._result.dtype.kind != "f" or not math.isfinite(difference):
            return False
        limits = np.finfo(self._result.dtype)
        precision = _ROUNDINGS * float(limits.eps)
        if difference <= precision * abs(self.value) + float(limits.tiny):
            return True
        # A sum can be far smaller than its terms, and is then only as exact as they are.
        typical = float(np.abs(self._result[np.isfinite(self._result)]).mean(dtype=np.float64))
        return difference <= precision * typical + terms.rounding_error(self._number, precision)

    @property
    def _result(self) -> Array:
        assert self._trail is not None
        return self._trail[0].value.array

    def as_dict(self, depth: int = 1, most: int = _TERMS_SHOWN) -> dict[str, Any]:
        """The same as plain data, with the ``most`` largest terms, ``depth`` levels down."""
        data: dict[str, Any] = {
            "name": self.name,
            "value": self.value if math.isfinite(self.value) else numeral(self.value),
            "source": self.source,
            "step": None if self.step is None else self.step.number,
        }
        if depth > 0 or isinstance(self._about, Number):  # otherwise it would mean more work
            data["arithmetic"] = self.arithmetic
        if depth > 0:
            data |= {"agrees": self.agrees, "is_sum": self.is_sum, "count": len(self.terms)}
            data["terms"] = [term.as_dict(depth - 1, most) for term in self.terms[:most]]
        return data

    def __repr__(self) -> str:
        return f"<why {self.name} = {numeral(self.value)}>"

    def sections(self) -> list[Section]:
        section = Section(f"Why is {self.name} = {numeral(self.value)}?")
        section.add("note", [(self.note,)] if self.note else [])
        step, number = self.step, self._number
        if step is None or number is None:
            section.add("", [(f"It is {self.source}.",)])
            return [section]
        is_inside = isinstance(self._about, Number)
        section.add("inside" if is_inside else "from", [(self.source,), *report.line_of(step)])
        if any(isinstance(term._about, Share) for term in self.terms[:1]) and not is_inside:
            section.add("rule", report.prose(step.formula.splitlines()))
        elif not is_inside and number.call and not number.call.is_plumbing:
            section.add("rule", report.prose(rules.formulas_for(number, self.name)))
        is_named = not is_inside or notation.has_name(number)
        name = notation.without_path(self.name.removeprefix("old ")) if is_named else "this"
        section.add("work", [row for rows in terms.hand_calculation(number, name) for row in rows])
        section.add("terms" if self.is_sum else "uses", self._term_rows())
        section.add("where", self._origin_rows())
        if self._trail is not None:
            section.add("check", [(self._verdict(step),)])
        if self.terms:
            section.add("next", [("To go on, add .why(n) for the number marked [n].",)])
        return [section]

    def _term_rows(self) -> list[Row]:
        shown, rest = self.terms[:_TERMS_SHOWN], self.terms[_TERMS_SHOWN:]
        longest = max((abs(t.value) for t in shown if math.isfinite(t.value)), default=0)
        rows: list[Row] = []
        for i, term in enumerate(shown):
            is_inside = isinstance(term._about, Number)
            is_worked = is_inside and not term._has_name and term.arithmetic != numeral(term.value)
            numbers = f"= {term.arithmetic}" if is_worked else ""
            bar = ""
            if self.is_sum and longest and math.isfinite(term.value):
                block = POSITIVE if term.value > 0 else NEGATIVE
                bar = " " + block * round(_BAR * abs(term.value) / longest)
            origin = f"  {term.source}" if isinstance(term._about, Entry) else ""
            rows.append((f"[{i}]", term.name, numbers, f"= {numeral(term.value)}", bar, origin))
        if rest:
            total = f"= {numeral(sum(term.value for term in rest))}" if self.is_sum else ""
            rows.append(("", f"{len(rest)} smaller ones", "", total, "", ""))
        used = [column for column in zip(*rows, strict=True) if any(column)]
        return list(zip(*used, strict=True))

    @property
    def _has_name(self) -> bool:
        return not isinstance(self._about, Number) or notation.has_name(self._about)

    def _origin_rows(self) -> list[Row]:
        """Where the arrays inside the largest terms come from."""
        arrays: dict[str, dict[str, str]] = {}
        for term in self.terms[:_TERMS_SHOWN]:
            for factor in () if term._has_name else term.terms:
                if factor.entry is not None and factor.source not in _PLAIN_SOURCES:
                    entries = arrays.setdefault(factor.name.partition("[")[0], {})
                    entries[factor.name] = factor.source
        found: dict[str, str] = {}
        for array, entries in arrays.items():
            # The entries of one array may come from different places, as after a cat.
            first, *others = set(entries.values())
            found |= entries if others or first.startswith("a copy of") else {array: first}
        return [
            (name, f"is from {source}" if source.startswith("step") else f"is {source}")
            for name, source in found.items()
        ]

    def _verdict(self, step: Step) -> str:
        definition = "The Python definition"
        kernel = f"the {step.backend} kernel" if step.backend else "the kernel"
        if step.replacements:  # which ran in place of the backend's kernel
            definition, kernel = "With your function, the definition", "the run"
        both = (
            f"{definition} gives {numeral(self.recomputed, 7)}; "
            f"{kernel} gave {numeral(self.value, 7)}."
        )
        return f"{both} They agree." if self.agrees else f"{both} They DIFFER."
