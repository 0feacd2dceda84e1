"""What all results share: they are frozen, hold what was decided, and print as a short table."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, fields
from importlib import import_module
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from covaria.basics import BoolArray, lazy
from covaria.decisions import Censored, Decision, HeldFixed, Outliers
from covaria.display import WIDTH, Table, aligned_lines, as_html, as_polars, more_rows
from covaria.tasks.rows import Rows
from covaria.text import printable

SHOWN_ROWS = 10
LEVEL = 0.05
"""A finding has a q-value up to this."""

Decided = TypeVar("Decided", bound=Decision)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ABC):
    decisions: tuple[Decision, ...] = ()
    """What the task decided about the data. The attributes below are drawn from these."""
    skipped: Mapping[Hashable, str] = field(default_factory=dict)
    """Why each column that was of no use was left out."""
    fitted_rows: Rows | None = None
    """The covariates and their fit, for the plots. A pickle leaves them out, as they are data."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"fitted_rows": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A result from an earlier release gets the defaults of the fields that it lacks.

        It stored its notes and what it held fixed, and those take the place of the drawn ones.
        """
        made = {f.name: f.default_factory() for f in fields(self) if callable(f.default_factory)}
        self.__dict__.update(made | state)
        self.__post_init__()  # pickling loses the arrays' read-only flags

    def decided(self, kind: type[Decided]) -> Decided | None:
        """Return the decision of this class, if the task made one."""
        return next((one for one in self.decisions if isinstance(one, kind)), None)

    @lazy
    def notes(self) -> list[str]:
        """The decisions, in words."""
        return list(filter(None, (one.note() for one in self.decisions)))

    @lazy
    def pulled_in(self) -> Mapping[Hashable, int]:
        """How many cells of each column were gross outliers."""
        return one.counts if (one := self.decided(Outliers)) else {}

    @lazy
    def given(self) -> tuple[Hashable, ...]:
        return one.given if (one := self.decided(HeldFixed)) else ()

    @lazy
    def strata(self) -> tuple[Hashable, ...]:
        return one.strata if (one := self.decided(HeldFixed)) else ()

    @lazy
    def event(self) -> tuple[Hashable, ...]:
        return one.event if (one := self.decided(Censored)) else ()

    @abstractmethod
    def headline(self) -> str:
        """Say in one line what was computed, and by which estimator."""

    @abstractmethod
    def table(self) -> Table:
        """Return the findings as named columns, with the most important row first."""

    def brief(self) -> Table:
        """Return the table as it is printed, which may have fewer columns."""
        return self.table()

    def summary(self) -> list[str]:
        """Say what the figures mean, where the table alone would not."""
        return []

    def remarks(self) -> list[str]:
        """List all that a reader of the table must also know."""
        return [*self.summary(), *self.notes, *skip_remarks(self.skipped)]

    def details(self) -> dict[str, Any]:
        """Return what belongs beside the table in JSON: plain numbers, text, lists and dicts."""
        return {}

    def to_pandas(self) -> Any:
        """Return the table as a pandas frame."""
        import pandas

        return pandas.DataFrame(self.table())

    def to_polars(self) -> Any:
        """Return the table as a Polars frame."""
        return as_polars(self.table())

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """Return a Matplotlib figure. The kinds and their options are in docs/plots.md."""
        # Figures stand above the tasks, and Matplotlib is slow to import.
        return import_module("covaria.figures.kinds").draw(self, kind, **options)

    def __repr__(self) -> str:
        table = self.brief()
        lines = aligned_lines(table, SHOWN_ROWS, WIDTH)
        after = more_rows(table, SHOWN_ROWS) + self.remarks()
        return "\n".join([printable(self.headline()), *lines, *map(printable, after)])

    def _repr_html_(self) -> str:
        table = self.brief()
        after = more_rows(table, SHOWN_ROWS) + self.remarks()
        return as_html(self.headline(), table, SHOWN_ROWS, after)


def findings_in(table: Table, level: float = LEVEL) -> BoolArray | None:
    """Mark the rows that are significant and not doubtful; None if nothing was tested."""
    chances = table.get("qvalue", table.get("pvalue"))
    if chances is None or np.isnan(chances).all():
        return None
    return (chances <= level) & ~table.get("doubtful", np.False_)


def skip_remarks(skipped: Mapping[Hashable, str]) -> list[str]:
    lines = [f"Skipped: {name} {reason}" for name, reason in islice(skipped.items(), SHOWN_ROWS)]
    hidden = len(skipped) - len(lines)
    return [*lines, f"Skipped: {hidden:,} more columns"] if hidden else lines
