"""Counts the comparisons that were made, and those that were excused."""

from collections import Counter
from dataclasses import dataclass, field

from tests.differential.known_differences import CAPS


@dataclass
class Tally:
    """A comparison is of one tensor that a statement made or changed, or of its error.

    ``excused`` counts programs, by engine and reason.
    """

    programs: int = 0
    statements: int = 0
    replays: int = 0
    compared: Counter = field(default_factory=Counter)
    excused: Counter = field(default_factory=Counter)

    def find_exceeded_caps(self):
        """Describe each reason that applied to more programs than its cap allows."""
        thousands = max(self.programs / 1000, 1)  # a smaller sample varies too much to scale down
        return [
            f"{engine}: {reason!r} applied to {count} of {self.programs} programs, "
            f"above its cap of {CAPS.get(reason, 0)} per 1,000"
            for (engine, reason), count in self.excused.items()
            if count > CAPS.get(reason, 0) * thousands
        ]

    def __str__(self):
        lines = [
            f"{self.programs:,} programs, {self.statements:,} statements, {self.replays:,} replays"
        ]
        lines.append("Comparisons:")
        lines += [f"{count:12,}  {engine}" for engine, count in self.compared.most_common()]
        lines.append("Programs with a known difference:")
        lines += [
            f"{count:12,}  {engine}: {reason}"
            for (engine, reason), count in self.excused.most_common()
        ]
        return "\n".join(lines)
