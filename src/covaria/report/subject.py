"""What a result is about. It keeps neither its data nor its question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from covaria.display import Table, row_count
from covaria.figures import kinds
from covaria.tasks.effects.results import Effects
from covaria.tasks.results import Result

MOST_ROWS = 5_000
"""A table in the page shows no more."""


@dataclass(frozen=True)
class Subject:
    title: str
    data: Any = None
    target: Any = None
    """Names in `data`, or a table of its own."""
    account: str = ""
    """What was read."""
    cautions: Sequence[str] = ()
    """What the reading left out or changed."""
    settings: Mapping[str, str] = field(default_factory=dict)
    skipped: Mapping[Any, str] = field(default_factory=dict)
    """Columns that were left out before the task saw them."""
    table: Table | None = None
    """The rows of the result's table that were asked for, if not all."""
    effects: Effects | None = None
    """Those of a screen's leading findings."""

    def plot_options(self, result: Result, kind: str, panels: int | None = None) -> dict[str, Any]:
        """A plot names no more rows than the table has, and draws no more than so many `panels`."""
        accepted = kinds.options_of(type(result), kind)
        offered = {"data": self.data, "target": self.target}
        if kind in ("ranking", "scatter", "curves", "sizes") and "top" in accepted:
            rows = None if self.table is None else row_count(self.table)
            offered["top"] = min(
                filter(None, [accepted["top"], rows, kind == "scatter" and panels])
            )
        return {key: offered[key] for key in accepted if key in offered}
