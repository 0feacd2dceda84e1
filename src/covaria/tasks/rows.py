"""What belongs to the rows of a question, and so decides what "no dependence" means."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import BoolArray, IntArray
from covaria.data.timeline import Timeline
from covaria.data.variables import Kind, Variables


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
    strata_names: tuple[Hashable, ...] = ()
    event_names: tuple[Hashable, ...] = ()

    def take(self, rows: IntArray) -> "Rows":
        def cut(array: Any) -> Any:
            return None if array is None else array[rows]

        covariates = self.covariates and {k: z.take_rows(rows) for k, z in self.covariates.items()}
        timeline = self.timeline and self.timeline.take(rows)
        about = cut(self.strata), cut(self.subjects), timeline, cut(self.events)
        return Rows(len(rows), covariates, *about, self.strata_names, self.event_names)

    def names(self) -> dict[str, Any]:
        """The fields by which a result names what it held fixed."""
        given = tuple(self.covariates or ())
        return {"given": given, "strata": self.strata_names, "event": self.event_names}

    @property
    def held_fixed(self) -> list[Variables]:
        """The covariates, and the strata as one more."""
        strata = (
            []
            if self.strata is None
            else [Variables(Kind.CATEGORY, self.strata[None].astype(float))]
        )
        return [*(self.covariates or {}).values(), *strata]


def label_codes(columns: Iterable[Variables]) -> IntArray:
    """A code for each distinct label, or combination of labels. A row without one gets its own."""
    labels = np.column_stack([column.values[0].reshape(column.n, -1) for column in columns])
    labelled, codes = ~np.isnan(labels).any(axis=1), np.zeros(len(labels), np.int64)
    for column in labels[labelled].T:
        distinct, inverse = np.unique(column, return_inverse=True)
        codes[labelled] = np.unique(codes[labelled] * len(distinct) + inverse, return_inverse=True)[
            1
        ]
    codes[~labelled] = codes.max() + 1 + np.arange(np.count_nonzero(~labelled))
    return codes
