"""What all results share: they are frozen, print as a short table and convert to frames."""

import html
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len

from covaria.text import printable, shortened

SHOWN_ROWS = 10
WIDTH = 80
LEVEL = 0.05
"""The q-value up to which plots and reports call a finding significant."""
_LEAST_NAME, _MOST_HEADING = 8, 20

Table = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                value.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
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
        from covaria.tasks.figures import draw

        return draw(self, kind, **options)

    def __repr__(self) -> str:
        table = self.table()
        lines = aligned_lines(table, SHOWN_ROWS, WIDTH)
        after = more_rows(table, SHOWN_ROWS) + self.remarks()
        return "\n".join([printable(self.headline()), *lines, *map(printable, after)])

    def _repr_html_(self) -> str:
        def tagged(tag: str, texts: Iterable[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        found = self.table()
        header = map(printable, found)
        rows = zip(*(column_text(*one, SHOWN_ROWS) for one in found.items()), strict=True)
        after = map(printable, more_rows(found, SHOWN_ROWS) + self.remarks())
        body = "".join(f"<tr>{tagged('td', row)}</tr>" for row in rows)
        table = (
            f"<table><thead><tr>{tagged('th', header)}</tr></thead><tbody>{body}</tbody></table>"
        )
        # The classes keep a notebook from reading dollar signs in names as mathematics.
        content = tagged("p", [printable(self.headline())]) + table + tagged("p", after)
        return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def name_column(names: Iterable[Hashable]) -> NDArray[np.object_]:
    """Names as a table column; a tuple stays one cell."""
    return np.fromiter(names, object)


def skip_remarks(skipped: Mapping[Hashable, str]) -> list[str]:
    lines = [f"Skipped: {name} {reason}" for name, reason in islice(skipped.items(), SHOWN_ROWS)]
    hidden = len(skipped) - len(lines)
    return [*lines, f"Skipped: {hidden:,} more columns"] if hidden else lines


def as_polars(table: Table) -> Any:
    import polars

    def column(name: str, cells: NDArray[Any]) -> Any:
        if cells.dtype != object:
            return polars.Series(name, cells, nan_to_null=True)
        names = cells.tolist()
        if (types := set(map(type, names))) == {int}:
            return polars.Series(name, names)
        return polars.Series(name, names if types == {str} else map(str, names), polars.String)

    return polars.DataFrame([column(name, cells) for name, cells in table.items()])


def row_count(table: Table) -> int:
    return len(next(iter(table.values())))


def more_rows(table: Table, shown: int) -> list[str]:
    hidden = row_count(table) - shown
    return [f"... and {hidden:,} more"] if hidden > 0 else []


def aligned_lines(table: Table, rows: int | None = None, width: int | None = None) -> Iterator[str]:
    """The header and the first rows. To fit a width, the longest texts are shortened."""
    columns = [[printable(name), *column_text(name, cells, rows)] for name, cells in table.items()]
    for column in columns if width is not None else []:
        column[0] = shortened(column[0], _MOST_HEADING)
    is_text = [cells.dtype.kind in "OU" for cells in table.values()]
    widths = [max(map(cell_len, set(column))) for column in columns]
    while width is not None and sum(widths) + 2 * (len(widths) - 1) > width:
        longest = max(range(len(widths)), key=lambda at: widths[at] * is_text[at])
        if not is_text[longest] or widths[longest] <= _LEAST_NAME:
            break
        widths[longest] -= 1

    def padded(column: list[str], room: int, left: bool) -> Iterator[str]:
        if not left:
            return (text.rjust(room) for text in column)
        cut = {text: shortened(text, room) for text in set(column)}
        fitted = {text: short + " " * (room - cell_len(short)) for text, short in cut.items()}
        return map(fitted.__getitem__, column)

    return (
        "  ".join(row).rstrip() for row in zip(*map(padded, columns, widths, is_text), strict=True)
    )


def column_text(name: str, cells: NDArray[Any], rows: int | None = None) -> list[str]:
    shown = cells[:rows].tolist()
    if cells.dtype.kind != "f":
        spellings = {cell: printable(str(cell)) for cell in set(shown)}
        return [spellings[cell] for cell in shown]
    return list(map(_probability_text if name in ("pvalue", "qvalue") else number_text, shown))


def number_text(value: float) -> str:
    if value != value:
        return "-"
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e6 else f"{value:.2e}"


def _probability_text(value: float) -> str:
    return "<1e-300" if value < 1e-300 else number_text(value)


def pvalue_text(value: float) -> str:
    """What follows "p" or "q" in a sentence."""
    if value != value:
        return "unknown"
    return "< 1e-300" if value < 1e-300 else f"= {value:.2g}"
