"""What all results share: they are frozen, print as a short table and convert to frames."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields
from importlib import import_module
from itertools import islice
from typing import Any

import numpy as np

from covaria.display import WIDTH, Table, aligned_lines, as_html, as_polars, more_rows
from covaria.text import printable

SHOWN_ROWS = 10
LEVEL = 0.05
"""The q-value up to which plots and reports call a finding significant."""


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                value.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A result from an earlier release gets the defaults of the fields that it lacks."""
        made = {f.name: f.default_factory() for f in fields(self) if callable(f.default_factory)}
        self.__dict__.update(made | state)
        self.__post_init__()  # pickling loses the arrays' read-only flags

    @abstractmethod
    def headline(self) -> str:
        """One line that says what was computed, and by which estimator."""

    @abstractmethod
    def table(self) -> Table:
        """The findings as named columns, the most important row first."""

    def remarks(self) -> list[str]:
        """What a reader of the table must also know."""
        return []

    def own_remarks(self) -> list[str]:
        """The remarks, without those on skipped columns, for a reader who lists all of these."""
        on_skipped = skip_remarks(getattr(self, "skipped", {}))
        return [remark for remark in self.remarks() if remark not in on_skipped]

    def details(self) -> dict[str, Any]:
        """What belongs beside the table in JSON: plain numbers, text, lists and dicts."""
        return {}

    def to_pandas(self) -> Any:
        """The table as a pandas frame."""
        import pandas

        return pandas.DataFrame(self.table())

    def to_polars(self) -> Any:
        """The table as a Polars frame."""
        return as_polars(self.table())

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """A Matplotlib figure. The kinds and their options are in docs/plots.md."""
        # By name: figures stand above the tasks, and Matplotlib is slow to import.
        return import_module("covaria.figures.kinds").draw(self, kind, **options)

    def __repr__(self) -> str:
        table = self.table()
        lines = aligned_lines(table, SHOWN_ROWS, WIDTH)
        after = more_rows(table, SHOWN_ROWS) + self.remarks()
        return "\n".join([printable(self.headline()), *lines, *map(printable, after)])

    def _repr_html_(self) -> str:
        table = self.table()
        after = more_rows(table, SHOWN_ROWS) + self.remarks()
        return as_html(self.headline(), table, SHOWN_ROWS, after)


def skip_remarks(skipped: Mapping[Hashable, str]) -> list[str]:
    lines = [f"Skipped: {name} {reason}" for name, reason in islice(skipped.items(), SHOWN_ROWS)]
    hidden = len(skipped) - len(lines)
    return [*lines, f"Skipped: {hidden:,} more columns"] if hidden else lines
