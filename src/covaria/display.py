"""A table of named columns as aligned text, as HTML and as a frame."""

import html
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len

from covaria.forks import check_polars
from covaria.text import printable, shortened

WIDTH = 80
_LEAST_NAME, _MOST_HEADING = 20, 20

Table = dict[str, NDArray[Any]]


def name_column(names: Iterable[Hashable]) -> NDArray[np.object_]:
    """Names as a table column; a tuple stays one cell."""
    return np.fromiter(names, object)


def as_html(headline: str, table: Table, shown: int, after: list[str]) -> str:
    def tagged(tag: str, texts: Iterable[str]) -> str:
        return "".join(f"<{tag}>{html.escape(printable(text))}</{tag}>" for text in texts)

    rows = zip(*(column_text(*one, shown) for one in table.items()), strict=True)
    body = "".join(f"<tr>{tagged('td', row)}</tr>" for row in rows)
    grid = f"<table><thead><tr>{tagged('th', table)}</tr></thead><tbody>{body}</tbody></table>"
    # The classes keep a notebook from reading dollar signs in names as mathematics.
    content = tagged("p", [headline]) + grid + tagged("p", after)
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def as_polars(table: Table) -> Any:
    import polars

    check_polars()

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
    return list(
        map(_probability_text if name.endswith(("pvalue", "qvalue")) else number_text, shown)
    )


def number_text(value: float) -> str:
    if value != value:
        return "-"
    if 1e3 <= abs(value) < 1e9:
        return f"{value:.1f}"
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e3 else f"{value:.2e}"


def _probability_text(value: float) -> str:
    return "<1e-300" if value < 1e-300 else number_text(value)


def pvalue_text(value: float) -> str:
    """What follows "p" or "q" in a sentence."""
    if value != value:
        return "unknown"
    return "< 1e-300" if value < 1e-300 else f"= {value:.2g}"
