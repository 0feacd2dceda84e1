"""What a task is asked about: the candidate columns, the target, and what belongs to the rows."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from covaria.basics import CONSTANT, INFINITE, MISSING, BoolArray, InputError, IntArray, lazy
from covaria.checks import check_choice
from covaria.data.inputs import each_column, joined
from covaria.data.outliers import guarded, pulled
from covaria.data.sources import Source, Subset
from covaria.data.stored import Columns
from covaria.data.usable import reasons_to_skip, usable_columns
from covaria.data.variables import Kind, Variables
from covaria.decisions import Decision, Outliers, RowsLeftOut
from covaria.executors.jobs import Job, map_columns
from covaria.messages import Option
from covaria.tasks.options import NanPolicy, Switch
from covaria.tasks.rows import Rows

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
    serial: Switch = "auto"
    skipped: Mapping[Hashable, str] = field(default_factory=dict)
    decisions: tuple[Decision, ...] = ()
    is_guarded: bool = False

    @property
    def is_pair(self) -> bool:
        """Whether all the candidates make one variable."""
        return self.labels[0] != "X"

    @property
    def input_rows(self) -> IntArray:
        """Which rows of the input these are."""
        return np.arange(self.rows.n) if self.rows.kept is None else self.rows.kept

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
        )

    def where(self, mask: BoolArray) -> "Question":
        return self if mask.all() else self.on_rows(np.flatnonzero(mask))

    def with_target(self) -> "Question":
        """Keep the rows in which the target is known, unless that leaves none."""
        known = self.y.present()[0]
        return self.where(known) if known.any() else self

    def noting(self, *decisions: Decision) -> "Question":
        return replace(self, decisions=(*self.decisions, *decisions))

    def viewed(self, view: Callable[[Source], Source]) -> "Question":
        targets = self.targets and view(self.targets)
        return replace(self, candidates=view(self.candidates), targets=targets)

    def guarded(self) -> "Question":
        """Pull in gross outliers, and put the columns of a vector on one scale.

        Covariates enter a fit by their ranks too, so only an infinity needs moving in them.
        """
        rows, question = self.rows, self.viewed(guarded)
        if infinite := self.rows.infinite_covariates():
            moved = {name: pulled(z)[0] for name, z in infinite.items()}
            rows = replace(rows, covariates={**(rows.covariates or {}), **moved})
        return replace(question, rows=rows, is_guarded=True)

    def with_accidents_as_gaps(self) -> "Question":
        """Show the cells as a fit by neighbours should see them."""
        return self.viewed(lambda source: guarded(source, True)) if self.is_guarded else self

    def outliers(self, of_candidates: Mapping[Hashable, int] | None = None) -> list[Decision]:
        """Count the cells that the guard moves. A task that has read X may give its counts."""
        if not self.is_guarded:
            return []
        counts: dict[Hashable, int] = {}
        for label, source in self._sides()[of_candidates is not None :]:
            names, job = column_names(source, label), _PulledIn(source)
            for found in map_columns(job, source, np.arange(len(names)), ""):
                counts |= {names[position]: count for position, count in found}
        counts |= of_candidates or {}
        return [Outliers(counts, bool(self.rows.held_fixed))] if counts else []

    def _sides(self) -> list[tuple[str, Source]]:
        sides = zip(self.labels, (self.candidates, self.targets), strict=True)
        return [(label, source) for label, source in sides if source is not None]

    def usable(self, min_rows: int) -> "Question":
        """Leave out the candidates that a screen would skip."""
        skipped = dict(self.skipped)
        positions = [at for at, _ in usable_columns(self.candidates, min_rows, skipped)]
        if not positions:
            raise no_usable_column(skipped)
        usable = Subset(self.candidates, np.array(positions))
        return replace(self, candidates=usable, skipped=skipped)

    def complete(self, nan_policy: NanPolicy) -> tuple["Question", bool]:
        """Keep the rows that have no gap, and tell whether x or y is constant on them."""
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
        """Leave out the rows that any of these columns lacks."""
        counts = {name: int(rows.sum()) for name, rows in gaps.items() if rows.any()}
        if not counts:
            return self
        missing = np.any([gaps[name] for name in counts], axis=0)
        left_out = RowsLeftOut(int(missing.sum()), dict(Counter(counts).most_common()))
        if missing.all():
            raise InputError(
                f"every row has a missing cell ({left_out.causes}); leave out some columns"
            )
        return self.where(~missing).noting(left_out)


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
    """Find the validity flags of a variable that is used whole, where a fault is an error."""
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
