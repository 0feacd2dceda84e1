"""Every way in which the cells of a batch of columns can be read."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.files.grid import MISSING_NUMBER, matching, stacked, trimmed
from covaria.files.kinds.dates import MOMENT, read_dates, read_formatted
from covaria.files.kinds.numerals import EITHER_MARK, read_numbers

_BATCH_CELLS = 1 << 20


def batches(positions: IntArray, n_rows: int) -> Iterator[IntArray]:
    size = max(1, _BATCH_CELLS // n_rows)
    return (positions[start : start + size] for start in range(0, len(positions), size))


class Cells:
    """Arrays with a row for each column, and NaN where a cell cannot be read that way."""

    def __init__(
        self,
        columns: list[pl.Series],
        plain: FloatArray,
        date_format: str | None,
        trust_points: bool,
    ) -> None:
        """`plain` is what a cast made of the columns. It is reused."""
        text, shape = stacked(columns), plain.shape
        self.point, self.comma = plain, plain.copy()
        self.filled: BoolArray = text.is_not_null().to_numpy(writable=True).reshape(shape)
        self.day_first = self.month_first = self.time = np.broadcast_to(np.nan, shape)
        self.units: IntArray | None = None

        odd = (self.filled & np.isnan(plain)).ravel()
        if not trust_points:
            self.comma[
                text.str.contains(".", literal=True).fill_null(False).to_numpy().reshape(shape)
            ] = np.nan
            odd |= matching(text, EITHER_MARK)
        self.places = np.flatnonzero(odd)
        if len(self.places):
            self._read(text.gather(self.places))
        if date_format is not None:
            given = read_formatted(trimmed(text), date_format).reshape(shape)
            self.day_first = np.where(given == given, given, self.day_first)
            self.month_first = np.where(given == given, given, self.month_first)

    def masks(self) -> list[BoolArray]:
        """Which cells are filled, numbers, dates and times."""
        numbers = (self.point == self.point) | (self.comma == self.comma)
        dates = (self.day_first == self.day_first) | (self.month_first == self.month_first)
        return [self.filled, numbers, dates, self.time == self.time]

    def _read(self, cells: pl.Series) -> None:
        cells, which = _distinct(cells)
        cells = trimmed(cells)
        point, comma, units = read_numbers(cells)
        self.point.flat[self.places], self.comma.flat[self.places] = point[which], comma[which]
        if (units != "").any():
            self.unit_names = pl.concat([pl.Series([""]), units]).unique(maintain_order=True)
            self.units = np.zeros(self.point.shape, np.int64)
            self.units.flat[self.places] = _codes(units, self.unit_names)[which]

        unread = np.flatnonzero(np.isnan(point) & np.isnan(comma))
        words, filled = cells.gather(unread), np.ones(len(cells), np.bool_)
        filled[unread] = ~words.str.to_lowercase().is_in(MISSING_NUMBER).to_numpy()
        self.filled.flat[self.places] = filled[which]
        moments = unread[matching(words, MOMENT) & filled[unread]]
        if len(moments):
            readings = np.full((3, len(cells)), np.nan)
            readings[:, moments] = read_dates(cells.gather(moments))
            spread = np.full((3, self.point.size), np.nan)
            spread[:, self.places] = readings[:, which]
            self.day_first, self.month_first, self.time = spread.reshape(3, *self.point.shape)


def _distinct(cells: pl.Series) -> tuple[pl.Series, IntArray | slice]:
    """Where cells repeat a lot: each spelling once, and which of them each cell has."""
    sample = cells.head(10_000)
    if sample.n_unique() > len(sample) / 2:
        return cells, slice(None)
    spellings = cells.unique()
    return spellings, _codes(cells, spellings)


def _codes(cells: pl.Series, levels: pl.Series) -> IntArray:
    return cells.cast(pl.Enum(levels)).to_physical().to_numpy().astype(np.int64)
