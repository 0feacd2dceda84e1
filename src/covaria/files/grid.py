"""A file's cells as text, before anything is known about their meaning."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from covaria.basics import BoolArray, IntArray

SPACES = " \t\n\0\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
MISSING = ["", "NA", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"]
MISSING += ["?", ".", "-", "--", "---", "\u2013", "\u2014", "#N/A", "#NA", "#NULL!", "#NUM!"]
MISSING += ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?"]
MISSING_NUMBER = [word.lower() for word in MISSING] + ["none", "nil", "missing", "n.a.", ".."]
"""In any letter case. Among words, "None" and "Na" may be labels."""


@dataclass(frozen=True)
class Grid:
    cells: pl.DataFrame
    """Strings, in columns whose names mean nothing."""
    lines: IntArray
    """Where each row starts in the file, from 1."""
    fields: IntArray | None = None
    """In delimited text, how many fields each row really had: the frame pads short rows."""

    def take(self, rows: BoolArray | slice) -> "Grid":
        if not isinstance(rows, slice) and rows.all():
            return self
        cells = self.cells[rows] if isinstance(rows, slice) else self.cells.filter(rows)
        return Grid(cells, self.lines[rows], None if self.fields is None else self.fields[rows])

    def row(self, index: int) -> list[str]:
        return [(cell or "").strip(SPACES) for cell in self.cells.row(index)]

    def filled_columns(self) -> IntArray:
        return np.flatnonzero(np.array(self.cells.null_count().row(0)) < len(self.cells))


def stacked(columns: pl.DataFrame | list[pl.Series]) -> pl.Series:
    """The columns end to end, so that one operation serves them all."""
    return pl.concat(list(columns), rechunk=True).alias("cell")


def trimmed(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars(SPACES).fill_null("")


def matching(cells: pl.Series, pattern: str) -> BoolArray:
    return cells.str.contains(pattern).fill_null(False).to_numpy(writable=True)


def spelt_out(column: pl.Series) -> pl.Series:
    """A typed column as labels. Equal numbers get one label, and NaN none."""
    if column.dtype.is_float():
        column = column.fill_nan(None).set(column == 0, 0.0)
    return column.cast(pl.String)
