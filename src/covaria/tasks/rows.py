"""What belongs to the rows of a question, and so decides what "no dependence" means."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covaria.basics import INFINITE, BoolArray, IntArray, lazy
from covaria.data.timeline import Timeline
from covaria.data.variables import Variables
from covaria.decisions import Censored, Decision, HeldFixed
from covaria.executors.threads import begin_work
from covaria.inference.adjustment import Adjustment
from covaria.inference.covariates import Covariates


@dataclass
class Rows:
    n: int
    covariates: Mapping[Hashable, Variables] | None = None
    """The columns to hold fixed."""
    strata: IntArray | None = None
    """A code for each row, as `subjects` has."""
    subjects: IntArray | None = None
    timeline: Timeline | None = None
    events: BoolArray | None = None
    """Where the target is the time of an event; in the other rows it is censored."""
    classes: IntArray | None = None
    """Where the target flags one class of several, each row's class."""
    strata_names: tuple[Hashable, ...] = ()
    event_names: tuple[Hashable, ...] = ()
    event_value: Any = None
    kept: IntArray | None = None
    """Which rows of the input these are, if any were left out."""
    input_count: int = 0
    """How many rows the input had."""

    def __post_init__(self) -> None:
        self.input_count = self.input_count or self.n

    def take(self, rows: IntArray) -> "Rows":
        names = "strata", "subjects", "events", "classes"
        arrays = {name: getattr(self, name) for name in names}
        cut: dict[str, Any] = {name: one[rows] for name, one in arrays.items() if one is not None}
        covariates = self.covariates and {k: z.take_rows(rows) for k, z in self.covariates.items()}
        timeline = self.timeline and self.timeline.take(rows)
        kept = rows if self.kept is None else self.kept[rows]
        return replace(
            self, n=len(rows), covariates=covariates, timeline=timeline, kept=kept, **cut
        )

    def infinite_covariates(self) -> dict[Hashable, Variables]:
        covariates = (self.covariates or {}).items()
        return {name: z for name, z in covariates if z.validity_flags().item() & INFINITE}

    def decisions(self) -> list[Decision]:
        found: list[Decision] = []
        if self.held_fixed:
            found.append(HeldFixed(tuple(self.covariates or ()), self.strata_names))
        if self.events is not None:
            found.append(
                Censored(self.event_names, int(self.events.sum()), self.n, self.event_value)
            )
        return found

    @property
    def held_fixed(self) -> list[Variables]:
        """The covariates, and the strata as one more."""
        strata = [] if self.strata is None else [Variables.of_codes(self.strata)]
        return [*(self.covariates or {}).values(), *strata]

    @lazy
    def fixed_columns(self) -> Covariates:
        return Covariates(self.held_fixed, self.n)

    @lazy
    def adjustment(self) -> Adjustment:
        """The one fit of what is held fixed, for the tests, the selections and the plots."""
        begin_work()  # on a busy machine, BLAS's own threads make this many times slower
        return Adjustment(self.fixed_columns)


def label_codes(columns: Iterable[Variables]) -> IntArray:
    """Number each distinct label, or combination of labels. A row without one gets its own code."""
    labels = np.column_stack([column.values[0].reshape(column.n, -1) for column in columns])
    labelled, codes = ~np.isnan(labels).any(axis=1), np.zeros(len(labels), np.int64)
    for column in labels[labelled].T:
        distinct, inverse = np.unique(column, return_inverse=True)
        codes[labelled] = np.unique(codes[labelled] * len(distinct) + inverse, return_inverse=True)[
            1
        ]
    codes[~labelled] = codes.max() + 1 + np.arange(np.count_nonzero(~labelled))
    return codes
