"""A file's cells as text, before anything is known about their meaning."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from covaria.basics import BoolArray, FloatArray, IntArray, lazy, slices
from covaria.data.sources import as_slice
from covaria.executors.threads import parallel_map

SPACES = " \t\n\0\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
MISSING = ["", "NA", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"]
MISSING += ["?", ".", "-", "--", "---", "\u2013", "\u2014", "#N/A", "#NA", "#NULL!", "#NUM!"]
MISSING += ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?"]
MISSING_NUMBER = [word.lower() for word in MISSING] + ["none", "nil", "missing", "n.a.", ".."]
"""In any letter case. Among words, "None" and "Na" may be labels."""

_BAND_CELLS, _LEAST_BAND = 1 << 20, 8192


@dataclass(frozen=True)
class Bulk:
    """The plain numbers in the middle of a long file, which were parsed without becoming text.

    That spares 16 bytes a cell. A grid holds nulls in their place, and no such row is blank.
    """

    names: list[str]
    lines: IntArray
    """These two are the whole grid's, as it was split."""
    columns: BoolArray
    rows: slice
    values: FloatArray
    """(columns, rows) of the whole grid, with room for the cells that are not in the bulk."""
    spell: Callable[[], pl.DataFrame]

    @lazy
    def text(self) -> pl.DataFrame:
        return self.spell()


@dataclass(frozen=True)
class Grid:
    cells: pl.DataFrame
    """Strings, in columns whose names mean nothing."""
    lines: IntArray
    """Where each row starts in the file, from 1."""
    fields: IntArray | None = None
    """In delimited text, how many fields each row really had: the frame pads short rows."""
    bulk: Bulk | None = None

    def take(self, rows: BoolArray | slice) -> "Grid":
        if not isinstance(rows, slice) and rows.all():
            return self
        cells = self.cells[rows] if isinstance(rows, slice) else self.cells.filter(rows)
        fields = None if self.fields is None else self.fields[rows]
        return Grid(cells, self.lines[rows], fields, self.bulk)

    def column(self, index: int) -> pl.Series:
        """All of its cells. For one in the bulk, that means splitting the file again."""
        cells = self.cells.to_series(index)
        if self.bulk is None or not self.bulk.columns[self.bulk.names.index(cells.name)]:
            return cells
        return self.bulk.text[cells.name].gather(np.searchsorted(self.bulk.lines, self.lines))

    def bulk_rows(self) -> slice:
        if self.bulk is None:
            return slice(0, 0)
        bounds = self.bulk.lines[[self.bulk.rows.start, self.bulk.rows.stop]]
        return slice(*np.searchsorted(self.lines, bounds).tolist())

    def numbers(self) -> tuple[FloatArray, BoolArray]:
        """`cast_to_numbers`, with the bulk in its place."""
        if self.bulk is None:
            return cast_to_numbers(self.cells)
        columns = np.flatnonzero(np.isin(self.bulk.names, self.cells.columns))
        first, last = np.searchsorted(self.bulk.lines, self.lines[[0, -1]])
        values = self.bulk.values[as_slice(columns), first : last + 1]
        if values.shape[1] > len(self.lines):  # rows were left out in between
            values = values[:, np.searchsorted(self.bulk.lines, self.lines) - first]
        middle, others = self.bulk_rows(), ~self.bulk.columns[columns]
        is_plain = np.ones(len(values), np.bool_)
        for part in (np.s_[:, : middle.start], np.s_[others, middle], np.s_[:, middle.stop :]):
            if len(cells := self.cells[part[::-1]]):
                values[part], found = cast_to_numbers(cells)
                is_plain[part[0]] &= found
        return values, is_plain

    def row(self, index: int) -> list[str]:
        return [(cell or "").strip(SPACES) for cell in self.cells.row(index)]

    def filled_columns(self) -> IntArray:
        return np.flatnonzero(np.array(self.cells.null_count().row(0)) < len(self.cells))


def bands(n_rows: int, width: int) -> list[slice]:
    return slices(n_rows, max(_LEAST_BAND, _BAND_CELLS // max(width, 1)))


def cast_to_numbers(cells: pl.DataFrame) -> tuple[FloatArray, BoolArray]:
    """Each column as floats, and whether all of its cells are plain numbers."""
    values = np.empty((cells.width, len(cells)))

    def cast(band: slice) -> tuple[int, ...]:
        plain = cells[band].cast(pl.Float64, strict=False)
        values[:, band] = plain.to_numpy(order="fortran").T
        return plain.null_count().row(0)

    nulls = parallel_map(cast, bands(*cells.shape))
    return values, np.sum(nulls, axis=0) == cells.null_count().row(0)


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
        column = pl.Series(column.name, column.to_numpy() + 0.0, nan_to_null=True)
    return column.cast(pl.String)
