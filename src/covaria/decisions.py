"""What a task decided about the data. Results hold these, and draw their notes from them."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from covaria.display import pvalue_text
from covaria.messages import Message, Option
from covaria.text import counted, excerpt, some


class Decision(ABC):
    """Pickled estimators name these classes, so they stay in this module."""

    @abstractmethod
    def note(self) -> str:
        """Say it to a reader of the result. An empty note is left out."""


@dataclass(frozen=True)
class Remark(Decision):
    """A caution that only people read."""

    text: str

    def note(self) -> str:
        return self.text


@dataclass(frozen=True)
class RowsLeftOut(Decision):
    count: int
    gaps: Mapping[Hashable, int]
    """How many of the rows each column lacked."""

    @property
    def causes(self) -> str:
        return some([f"{count:,} in {excerpt(str(name))}" for name, count in self.gaps.items()])

    def note(self) -> str:
        return f"Left out {counted(self.count, 'row')} with gaps: {self.causes}."


@dataclass(frozen=True)
class CopiesCountedOnce(Decision):
    count: int

    def note(self) -> str:
        note = f"Counted {counted(self.count, 'repeated row')} once. To keep them, pass "
        return Message(note, Option("duplicates", "keep"), ".")


@dataclass(frozen=True)
class Outliers(Decision):
    counts: Mapping[Hashable, int]
    """How many cells of each column were gross outliers."""
    are_ranked: bool = False
    """Whether the test takes their ranks, so that the guard makes next to no difference."""

    @property
    def cells(self) -> str:
        counts = self.counts.items()
        return some([f"{counted(n, 'cell')} of {excerpt(str(name))}" for name, n in counts], 6)

    def note(self) -> str:
        note = f"Pulled in gross outliers or sentinels: {self.cells}."
        if self.are_ranked:
            return note
        return Message(note, " To take them as they are, pass ", Option("guard", False), ".")


@dataclass(frozen=True)
class OutliersLeftOut(Outliers):
    def note(self) -> str:
        note = f"Left out stray outliers or sentinels: {self.cells}."
        return Message(note, " To take them as they are, pass ", Option("guard", False), ".")


@dataclass(frozen=True)
class HeldFixed(Decision):
    given: tuple[Hashable, ...]
    strata: tuple[Hashable, ...]

    def note(self) -> str:
        names = [excerpt(str(name)) for name in self.given + self.strata]
        return f"Held fixed: {some(names, 12)}."


@dataclass(frozen=True)
class Censored(Decision):
    event: tuple[Hashable, ...]
    """The name of the column that marks the events."""
    events: int
    n: int
    value: Any = None
    """What marks an event in that column, if the user named it."""

    def note(self) -> str:
        seen = counted(self.events, "event")
        return f"The target is a censored time, with {seen} in {self.n:,} rows."


@dataclass(frozen=True)
class Rescaled(Decision):
    scale: str
    """What a selection judged in place of a skewed target: "logarithm" or "normal scores"."""

    def note(self) -> str:
        return f"The target is skewed, so the selection explains its {self.scale}."


@dataclass(frozen=True)
class TakenAsSeries(Decision):
    clock: str | None
    """What gave the times. None means the order of the rows."""
    is_declared: bool
    pairs: int | None = None
    """How many pairs of a table got the series test."""

    def note(self) -> str:
        what = "The rows" if self.pairs is None else counted(self.pairs, "pair")
        note = f"{what} {'was' if self.pairs == 1 else 'were'} treated as a time series"
        if self.clock is not None:
            note += f", in the order of {self.clock}"
        elif not self.is_declared:
            note += ", because each row is much like the one before"
        note += ". Series often drift together by chance, so a finding needs more evidence."
        way_out = Message(note, " If the rows are independent, pass ", Option("serial", False), ".")
        return note if self.is_declared else way_out


@dataclass(frozen=True)
class TakenAsSubjects(Decision):
    count: int
    clock: str | None = None
    """What gave the times within each subject, if anything did."""

    def note(self) -> str:
        note = f"The {self.count:,} subjects, and not their rows, count as independent."
        series = f" Each is a series, in the order of {self.clock}, and their shared trend is out."
        return note + series * (self.clock is not None)


@dataclass(frozen=True)
class Doubts(Decision):
    count: int
    """How many findings hold only if the rows are independent."""

    def note(self) -> str:
        return Message(
            f"{counted(self.count, 'finding')} {'is' if self.count == 1 else 'are'} doubtful, "
            "because similar rows lie together. If the table is just sorted, the p-value is right: "
            "pass ",
            Option("serial", False),
            ". If the rows are a time series, the other p-value is right: pass ",
            Option("serial", True),
            ". If they are repeated measurements, name the subjects with ",
            Option("clusters", ...),
            ".",
        )


@dataclass(frozen=True)
class LikelySubjects(Decision):
    identifier: Hashable
    findings: tuple[Hashable, ...]
    """The findings that would not hold if its values were subjects."""

    def note(self) -> str:
        names = some([excerpt(str(name)) for name in self.findings])
        return Message(
            f"Several rows share each value of {excerpt(str(self.identifier))}. If those are "
            f"subjects, chance can explain {names}: pass ",
            Option("clusters", self.identifier),
            ".",
        )


@dataclass(frozen=True)
class InformativeGaps(Decision):
    qvalues: Mapping[Hashable, float]

    def note(self) -> str:
        columns = [f"{excerpt(str(name))} (q {pvalue_text(q)})" for name, q in self.qvalues.items()]
        return (
            f"Whether a cell is missing predicts the target, in {some(columns, 6)}. "
            "The scores leave that out."
        )


@dataclass(frozen=True)
class Estimated(Decision):
    tolerance: float

    def note(self) -> str:
        return (
            f"With so many rows, the score of a vector is an estimate, within {self.tolerance:g}."
        )


@dataclass(frozen=True)
class TooFewRows(Decision):
    least_pvalue: float
    """About the p-value that a perfect relation would get."""
    tests: int

    def note(self) -> str:
        among = f", which is not enough among {self.tests:,} tests" * (self.tests > 1)
        return (
            "The rows are too few for a finding: even a perfect relation would get a p-value of "
            f"about {self.least_pvalue:.2g}{among}."
        )


@dataclass(frozen=True)
class Resampled(Decision):
    count: int
    """The most resamples that any pair got."""

    def note(self) -> str:
        return ""  # the result's `method` says it


@dataclass(frozen=True)
class RowsSampled(Decision):
    n: int
    counts: Mapping[str, int]
    """How many rows each part of the result rests on."""

    def note(self) -> str:
        parts = ", ".join(f"{count:,} for {part}" for part, count in self.counts.items())
        return f"To save time, the {self.n:,} rows were sampled: {parts}."


@dataclass(frozen=True)
class LinksCut(Decision):
    tested: int
    likely: int

    def note(self) -> str:
        return f"Of {self.likely:,} likely links, only the {self.tested:,} strongest were tested."
