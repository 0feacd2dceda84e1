"""Every way in which the cells of a batch of columns can be read."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from covaria.basics import BoolArray, FloatArray, IntArray, slices
from covaria.executors.threads import parallel_map
from covaria.files.grid import DASHES, MISSING_NUMBER, MISSING_WORDS, matching, trimmed
from covaria.files.kinds.dates import MOMENT, read_dates, read_formatted
from covaria.files.kinds.numerals import EITHER_MARK, FLAG, read_numbers
from covaria.files.options import FileOptions

_BATCH_CELLS, _LEAST_BAND = 1 << 20, 8192


def batches(positions: IntArray, n_rows: int) -> Iterator[IntArray]:
    size = max(1, _BATCH_CELLS // n_rows)
    return (positions[start : start + size] for start in range(0, len(positions), size))


def cast_to_numbers(cells: pl.DataFrame) -> tuple[FloatArray, BoolArray]:
    """Return each column as floats, and whether all of its cells are plain numbers."""
    values = np.empty((cells.width, len(cells)))

    def cast(band: slice) -> tuple[int, ...]:
        plain = cells[band].cast(pl.Float64, strict=False)
        values[:, band] = plain.to_numpy(order="fortran").T
        return plain.null_count().row(0)

    nulls = parallel_map(cast, slices(len(cells), max(_LEAST_BAND, _BATCH_CELLS // cells.width)))
    return values, np.sum(nulls, axis=0) == cells.null_count().row(0)


class Cells:
    """Arrays with a row for each column, and NaN where a cell cannot be read that way."""

    def __init__(
        self, text: pl.Series, plain: FloatArray, options: FileOptions, trust_points: bool
    ) -> None:
        """`text` is the columns end to end, and `plain` what a cast made of them."""
        shape, filled = plain.shape, text.is_not_null().to_numpy().reshape(plain.shape)
        odd, comma = (filled & np.isnan(plain)).ravel(), plain.copy()
        if not trust_points:
            comma[matching(text, r"\.").reshape(shape)] = np.nan
            odd |= matching(text, EITHER_MARK)
        places = np.flatnonzero(odd)
        cells, which = _distinct(text.gather(places))

        def spread(found: Any, others: Any) -> Any:
            """Put what was found for the odd cells among a value or an array for the others."""
            found = np.asarray(found)
            if np.isscalar(others) and np.array_equal(found, np.full(len(found), others), True):
                return np.broadcast_to(others, shape)
            whole = np.full(shape, others, found.dtype)
            whole.flat[places] = found[which]
            return whole

        cells = trimmed(cells)
        numbers, words = read_numbers(cells), cells.str.to_lowercase()
        self.point, self.comma = spread(numbers["point"], plain), spread(numbers["comma"], comma)
        self.unit_names = pl.concat([pl.Series([""]), numbers["unit"]]).unique(maintain_order=True)
        self.units = spread(_codes(numbers["unit"], self.unit_names), 0)
        marks = numbers["power", "bound", "flag"]
        self.powers, self.bounds, self.flags = (spread(one, 0) for one in marks)
        self.is_qualified = marks.to_numpy().any()
        is_missing = words.is_in(MISSING_NUMBER) | words.str.contains(f"^:(?:{FLAG})$")
        is_zero, is_dash = cells.is_in(list(options.zero or ())), cells.is_in(DASHES)
        self.zeros, self.dashes = spread(is_zero, False), spread(is_dash & ~is_zero, False)
        self.gap_marks = spread(is_missing & ~is_dash & ~is_zero & (cells != ""), False)
        self.filled = spread(~is_missing & ~is_zero, filled)
        self.missing_words = spread(words.is_in(MISSING_WORDS), False)

        readings = np.full((3, len(cells)), np.nan)
        is_word = numbers["point"].is_null() & numbers["comma"].is_null() & ~is_missing
        if len(moments := np.flatnonzero(is_word.to_numpy() & matching(cells, MOMENT))):
            readings[:, moments] = read_dates(cells.gather(moments))
        self.first, self.second = (spread(one, np.nan) for one in readings[:2])
        self.is_time = spread(readings[2] == 1, False)
        date_format = options.date_format
        if date_format is not None and not date_format.startswith(("%H:", "%M:")):
            given = read_formatted(trimmed(text), date_format).reshape(shape)
            self.first = np.where(given == given, given, self.first)
            self.second = np.where(given == given, given, self.second)

    def masks(self) -> list[BoolArray]:
        """Tell which cells are filled, and which are numbers, dates and times."""
        numbers = (self.point == self.point) | (self.comma == self.comma)
        moments = (self.first == self.first) | (self.second == self.second)
        return [self.filled, numbers, moments & ~self.is_time, moments & self.is_time]


def _distinct(cells: pl.Series) -> tuple[pl.Series, IntArray | slice]:
    """Where cells repeat a lot, return each spelling once, and which of them each cell has."""
    sample = cells.head(10_000)
    if sample.n_unique() >= len(sample) / 2:
        return cells, slice(None)
    spellings = cells.unique()
    return spellings, _codes(cells, spellings)


def _codes(cells: pl.Series, levels: pl.Series) -> IntArray:
    return cells.cast(pl.Enum(levels)).to_physical().to_numpy().astype(np.int64)
