"""What all results share: they are frozen, print as a short table and convert to frames."""

import html
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

SHOWN_ROWS = 10

Table = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                value.setflags(write=False)

    @abstractmethod
    def headline(self) -> str:
        """One line that says what was computed, and by which estimator."""

    @abstractmethod
    def table(self) -> Table:
        """The findings as named columns, the most important row first."""

    def remarks(self) -> list[str]:
        """What a reader of the table must also know."""
        return []

    def details(self) -> dict[str, Any]:
        """What belongs beside the table in JSON: plain numbers, text, lists and dicts."""
        return {}

    def to_pandas(self) -> Any:
        """The table as a pandas frame."""
        import pandas

        return pandas.DataFrame(self.table())

    def to_polars(self) -> Any:
        """The table as a Polars frame."""
        import polars

        columns = {
            name: cells.tolist() if cells.dtype == object else cells
            for name, cells in self.table().items()
        }
        return polars.DataFrame(columns, strict=False, nan_to_null=True)

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """A Matplotlib figure. The kinds and their options are in docs/plots.md."""
        from covaria.tasks.figures import draw

        return draw(self, kind, **options)

    def _preview(self) -> tuple[list[list[str]], list[str]]:
        """The header and leading rows as text, and the lines that follow them."""
        table = self.table()
        rows = zip(*(map(cell_text, cells[:SHOWN_ROWS]) for cells in table.values()), strict=True)
        hidden = len(next(iter(table.values()))) - SHOWN_ROWS
        more = [f"... and {hidden:,} more"] if hidden > 0 else []
        after = [printable(line) for line in more + self.remarks()]
        return [list(map(printable, table)), *map(list, rows)], after

    def __repr__(self) -> str:
        rows, after = self._preview()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        aligns = ["<" if cells.dtype.kind in "OU" else ">" for cells in self.table().values()]
        layout = "  ".join(
            f"{{:{align}{width}}}" for align, width in zip(aligns, widths, strict=True)
        )
        lines = [layout.format(*row).rstrip() for row in rows]
        return "\n".join([printable(self.headline()), *lines, *after])

    def _repr_html_(self) -> str:
        def tagged(tag: str, texts: Iterable[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        (header, *rows), after = self._preview()
        body = "".join(f"<tr>{tagged('td', row)}</tr>" for row in rows)
        table = (
            f"<table><thead><tr>{tagged('th', header)}</tr></thead><tbody>{body}</tbody></table>"
        )
        # The classes keep a notebook from reading dollar signs in names as mathematics.
        content = tagged("p", [self.headline()]) + table + tagged("p", after)
        return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def name_column(names: Iterable[Hashable]) -> NDArray[np.object_]:
    """Names as a table column; a tuple stays one cell."""
    return np.fromiter(names, object)


def skip_remarks(skipped: Mapping[Hashable, str]) -> list[str]:
    lines = [f"Skipped: {name} {reason}" for name, reason in islice(skipped.items(), SHOWN_ROWS)]
    hidden = len(skipped) - len(lines)
    return [*lines, f"Skipped: {hidden:,} more columns"] if hidden else lines


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def cell_text(cell: Any) -> str:
    if isinstance(cell, float | np.floating):
        if np.isnan(cell):
            return "-"
        return f"{cell:.4f}" if cell == 0 or 1e-3 <= abs(float(cell)) < 1e6 else f"{cell:.2e}"
    return printable(str(cell))
