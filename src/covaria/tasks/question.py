"""What a task is asked about: the candidate columns, the target, and what belongs to the rows."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from covaria.basics import CONSTANT, INFINITE, MISSING, BoolArray, InputError, IntArray, lazy
from covaria.checks import check_choice
from covaria.data.copies import find_originals
from covaria.data.inputs import each_column, joined
from covaria.data.outliers import guarded
from covaria.data.sources import OneVariable, Source, Subset, WithRanks
from covaria.data.stored import Columns
from covaria.data.usable import reasons_to_skip, usable_columns
from covaria.data.variables import Kind, Variables
from covaria.executors.jobs import Job, map_columns
from covaria.measures.protocol import Measure
from covaria.messages import Message, Option
from covaria.tasks.rows import Rows
from covaria.text import counted, excerpt, some

NanPolicy = Literal["raise", "omit"]

_FEW_LABELS = 10
"""So few may all differ without being an identifier."""


@dataclass
class Question:
    """`tasks.opening` makes one. Its methods return a narrower one, and change nothing."""

    candidates: Source
    targets: Source | None
    """The columns of y; or of Y, which are each paired with every candidate."""
    rows: Rows
    labels: tuple[str, str] = ("X", "y")
    """What messages call the two."""
    target_names: tuple[Hashable, ...] = ()
    """The columns of X that made the target, if it was given by name."""
    kept: IntArray | None = None
    """Which rows of the input these are, if any were left out."""
    skipped: Mapping[Hashable, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def is_pair(self) -> bool:
        """Whether all the candidates make one variable."""
        return self.labels[0] != "X"

    @lazy
    def x(self) -> Variables:
        """All the candidates as one variable."""
        return joined(self.candidates, self.labels[0])

    @lazy
    def y(self) -> Variables:
        assert self.targets is not None
        return joined(self.targets, self.labels[1])

    def on_rows(self, rows: IntArray) -> "Question":
        return replace(
            self,
            candidates=self.candidates.on_rows(rows),
            targets=self.targets and self.targets.on_rows(rows),
            rows=self.rows.take(rows),
            kept=rows if self.kept is None else self.kept[rows],
        )

    def where(self, mask: BoolArray) -> "Question":
        return self if mask.all() else self.on_rows(np.flatnonzero(mask))

    def noting(self, *notes: str) -> "Question":
        return replace(self, notes=(*self.notes, *notes))

    def viewed(self, view: Callable[[Source], Source]) -> "Question":
        targets = self.targets and view(self.targets)
        return replace(self, candidates=view(self.candidates), targets=targets)

    def guarded(self) -> "Question":
        """With gross outliers pulled in, and the columns of a vector on one scale."""
        return self.viewed(guarded)

    def pulled_in(self, of_candidates: bool = False) -> dict[Hashable, int]:
        """How many cells the guard moves in each column of the target, and perhaps of X too."""
        found: dict[Hashable, int] = {}
        for label, source in self._sides()[0 if of_candidates else 1 :]:
            names, job = column_names(source, label), _PulledIn(source)
            for some_found in map_columns(job, source, np.arange(len(names)), ""):
                found |= {names[position]: count for position, count in some_found}
        return found

    def _sides(self) -> list[tuple[str, Source]]:
        sides = zip(self.labels, (self.candidates, self.targets), strict=True)
        return [(label, source) for label, source in sides if source is not None]

    def for_measure(self, measure: Measure[Any]) -> "Question":
        return self.viewed(WithRanks) if measure.uses_ranks else self

    def usable(self, min_rows: int) -> "Question":
        """Without the candidates that a screen would skip."""
        skipped = dict(self.skipped)
        positions = [at for at, _ in usable_columns(self.candidates, min_rows, skipped)]
        if not positions:
            raise no_usable_column(skipped)
        usable = Subset(self.candidates, np.array(positions))
        return replace(self, candidates=usable, skipped=skipped)

    def complete(self, nan_policy: NanPolicy) -> tuple["Question", bool]:
        """For a task that needs whole rows: those rows, and whether x or y is constant on them."""
        if nan_policy != "raise":
            check_choice("nan_policy", nan_policy, ("raise", "omit"))
        sides = self._sides()
        flags = 0
        for label, source in sides:
            flags |= check_cells(source, label, nan_policy)
        if not flags & MISSING:
            return self, bool(flags & CONSTANT)
        gaps = {
            name: ~column.present()[0]
            for label, source in sides
            for name, column in zip(
                column_names(source, label), each_column(source, label).values(), strict=True
            )
        }
        return self.without_gaps(gaps).complete(nan_policy)

    def without_gaps(self, gaps: Mapping[Hashable, BoolArray]) -> "Question":
        """Without the rows that any of these columns lacks, and with a note that says so."""
        counts = {name: int(rows.sum()) for name, rows in gaps.items() if rows.any()}
        if not counts:
            return self
        worst = sorted(counts, key=lambda name: -counts[name])
        causes = some([f"{counts[name]:,} in {excerpt(str(name))}" for name in worst])
        missing = np.any([gaps[name] for name in counts], axis=0)
        if missing.all():
            raise InputError(f"every row has a missing cell ({causes}); leave out some columns")
        note = f"Left out {counted(int(missing.sum()), 'row')} with gaps: {causes}."
        return self.where(~missing).noting(note)

    def without_copies(self) -> "Question":
        """With each row that is an exact copy counted once, unless chance explains the copies."""
        rows = self.rows
        if rows.subjects is not None or (rows.timeline and not rows.timeline.has_repeats):
            return self
        about = [
            *rows.held_fixed,
            *(
                []
                if rows.timeline is None
                else [Variables(Kind.NUMBER, rows.timeline.ticks[None].astype(float))]
            ),
        ]
        sources = [self.targets, *(OneVariable(z, "") for z in about), self.candidates]
        if (originals := find_originals(list(filter(None, sources)))) is None:
            return self
        note = f"Counted {rows.n - len(originals):,} repeated rows once. To keep them, pass "
        return self.on_rows(originals).noting(Message(note, Option("serial", False), "."))


@dataclass(frozen=True)
class _PulledIn(Job[IntArray, list[tuple[int, int]]]):
    source: Source

    def reads(self, positions: IntArray) -> list[Columns]:
        return [(self.source, positions)]

    def __call__(self, positions: IntArray) -> list[tuple[int, int]]:
        counts = sorted(self.source.read_compact(positions).pulled_in.items())
        return [(int(positions[place]), count) for place, count in counts]


def column_names(columns: Source, label: str) -> list[Hashable]:
    """An array of one column has no name but that of its argument."""
    is_bare = list(columns.names) == [0] and not isinstance(columns, Subset)
    return [label] if is_bare else list(columns.names)


def no_usable_column(skipped: Mapping[Hashable, str]) -> InputError:
    name, reason = next(iter(skipped.items()))
    return InputError(f"there is no usable column: {name!r}, for one, {reason}")


def check_cells(source: Source, label: str, nan_policy: NanPolicy) -> int:
    """The validity flags of a variable that is used whole, so that a fault in it is an error."""
    if len(source.names) == 1:
        variable = joined(source, label)
    else:  # with its categories as codes, since their indicators could be many
        columns = [one.values[0] for one in each_column(source, label).values()]
        variable = Variables(Kind.VECTOR, np.column_stack(columns)[None])
    flags = variable.validity_flags().item()
    if flags & INFINITE:
        row = np.argwhere(np.isinf(variable.values[0]))[0, 0]
        raise InputError(f"{label} holds an infinity at row {row}; remove it or make it NaN")
    if variable.kind is Kind.CATEGORY and variable.n > _FEW_LABELS and not flags & CONSTANT:
        for reason in reasons_to_skip(variable, np.array([flags]), 0).values():
            raise InputError(f"{label} is text, and {reason}; if it holds numbers, convert it")
    if flags & MISSING and nan_policy == "raise":
        row = np.argmin(variable.present()[0])
        raise InputError(
            f"{label} has a missing value (NaN) at row {row}; pass ",
            Option("nan_policy", "omit"),
            " to leave such rows out",
        )
    return flags
