"""A file's cells as text, before anything is known about their meaning."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from covaria.basics import BoolArray, InputError, IntArray
from covaria.data.in_memory import as_slice
from covaria.messages import Option

SPACES = " \t\n\0\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
UNCALCULATED = "#UNCALCULATED!"
"""This stands in a grid for a formula whose result the workbook does not store."""
DASHES = ["-", "\u2013", "\u2014"]
MISSING = ["", "NA", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"]
MISSING += ["?", ".", *DASHES, "--", "---", "#N/A", "#NA", "#NULL!", "#NUM!"]
MISSING += ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", UNCALCULATED]
MISSING_WORDS = ["none", "missing", "unknown"]
MISSING_NUMBER = (
    [word.lower() for word in MISSING] + MISSING_WORDS + ["n.a.", "..", "...", "\u2026", ":"]
)
"""Among numbers, these mean a gap in any letter case. Among words, "None" may be a label."""


@dataclass(frozen=True)
class Grid:
    cells: pl.DataFrame
    """The cells are strings, and the names of their columns mean nothing."""
    lines: IntArray
    """Each row starts on this line of the file, counted from 1."""
    fields: IntArray | None = None
    """Each row of delimited text really had this many fields. The frame pads short rows."""
    delimiter: str | None = ""
    """It is None where a machine wrote the numbers, so that 1.234 is a fraction."""
    has_bare_na: bool = False
    """R writes a missing cell as a bare NA, while it quotes text."""

    def take(self, kept: BoolArray) -> "Grid":
        if not kept.any():
            raise InputError("it has no rows of data")
        rows = as_slice(np.flatnonzero(kept))
        fields = None if self.fields is None else self.fields[rows]
        return replace(self, cells=self.cells[rows], lines=self.lines[rows], fields=fields)

    def dropping(self, rows: IntArray) -> Option:
        """Advise the option that passes over these rows, or just name it if they are scattered."""
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        ends = [self.lines[run[[0, -1]]].tolist() for run in runs[:6]]
        spans = [str(first) if first == last else f"{first}-{last}" for first, last in ends]
        return Option("drop_rows", ",".join(spans) if len(runs) < 6 else ...)

    def filled_columns(self, rows: IntArray | None = None) -> IntArray:
        cells = self.cells if rows is None else self.cells[rows]
        return np.flatnonzero(np.array(cells.null_count().row(0)) < len(cells))

    def row(self, index: int) -> list[str]:
        return [(cell or "").strip(SPACES) for cell in self.cells.row(index)]


def usual_fields(fields: IntArray) -> int:
    """Return the count of fields that accounts for the most delimiters, ignoring lone rows."""
    counts = np.bincount(fields)
    delimiters = counts * (np.arange(len(counts)) - 0.999)
    return int(np.argmax(delimiters * (counts > 1)) or fields[-1])


def stacked(columns: pl.DataFrame | list[pl.Series]) -> pl.Series:
    """Put the columns end to end, so that one operation serves them all."""
    return pl.concat(list(columns), rechunk=True).alias("cell")


def trimmed(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars(SPACES).fill_null("")


def matching(cells: pl.Series, pattern: str) -> BoolArray:
    return cells.str.contains(pattern).fill_null(False).to_numpy(writable=True)
