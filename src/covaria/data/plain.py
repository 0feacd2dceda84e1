"""A column in the user's own units, dates and labels, where measures see offsets and codes."""

import datetime
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from math import floor, log10
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from covaria.basics import FloatArray, IntArray, lazy, slices
from covaria.data.sources import ColumnType, Reader, Source, Subset, View, read_singly
from covaria.data.usable import BATCH_CELLS, IDENTIFIER_SHARE
from covaria.data.variables import Block, Kind, Variables

Type = Literal["number", "date", "category", "empty"]

_LEAST_IDENTIFIED, _MOST_GAPS, _YEARS = 20, 1.2, (1500, 2200)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,9})?)?Z?)?", re.ASCII)
_NAMES_A_TIME = re.compile("t|time|year|date|day|week|month|period", re.IGNORECASE)
_NAMES_A_KEY = re.compile(r"(?i:(^|[\W_])(id|key|uuid))$|[a-z](Id|ID)$")


@dataclass(frozen=True)
class PlainColumn:
    name: Hashable
    type: Type
    values: FloatArray
    """Numbers, seconds since 1970, or positions in `labels`; NaN in a gap."""
    labels: tuple[str, ...] = ()

    @lazy
    def known(self) -> FloatArray:
        return self.values[~np.isnan(self.values)]

    @lazy
    def tally(self) -> tuple[FloatArray, IntArray]:
        """The distinct values, rising, and how often each occurs."""
        return np.unique(self.known, return_counts=True)

    @property
    def distinct(self) -> int:
        return len(self.tally[0])

    @property
    def gaps(self) -> float:
        """The share of the cells that are missing."""
        return 1 - len(self.known) / len(self.values)

    @property
    def variable(self) -> Variables:
        kind = Kind.CATEGORY if self.type == "category" else Kind.NUMBER
        return Variables(kind, self.values[None])

    @property
    def is_identifier(self) -> bool:
        """Whether it only labels the rows or their subjects.

        Whole numbers do if they count the rows, which times do not, or if the name says so.
        """
        values = self.tally[0]
        if self.type == "date" or len(values) < _LEAST_IDENTIFIED:
            return False
        is_unique = len(values) >= IDENTIFIER_SHARE * len(self.known)
        is_whole = (values == np.rint(values)).all()
        if is_whole and _NAMES_A_KEY.search(str(self.name)):
            return True
        if self.type == "category":
            return is_unique
        is_dense = values[-1] < values[0] + _MOST_GAPS * len(values)
        return bool(is_unique and is_whole and is_dense and not self.is_time)

    @property
    def is_time(self) -> bool:
        """Whether it holds dates, or numbers that are named as times or can all be years."""
        if self.type != "number" or not len(values := self.tally[0]):
            return self.type == "date"
        are_years = _YEARS[0] <= values[0] and values[-1] <= _YEARS[1]
        return bool(are_years or _NAMES_A_TIME.fullmatch(str(self.name)))

    def on_rows(self, rows: Any) -> "PlainColumn":
        return replace(self, values=self.values[rows])

    def spell(self, value: float) -> str:
        """Write one value as the user would."""
        if self.type == "category":
            return self.labels[int(value)]
        return date_text(value) if self.type == "date" else amount_text(value)


def amount_text(value: float, beside: float = 0.0) -> str:
    """Give three figures, or enough to tell it from another value, and every whole digit."""
    size, apart = abs(float(value)), abs(value - beside)
    if not 1e-4 <= size < 1e12:
        return f"{value:z.3g}"
    decimals = max(2 - floor(log10(size)), 1 - floor(log10(apart)) if apart > size / 1e6 else 0, 0)
    text = f"{value:{',' * (size >= 1e4)}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def date_text(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s").astype("M8[D]"))


def plain_columns(source: Source, skipped: dict[Hashable, str]) -> Iterator[PlainColumn]:
    """Read each column in turn. Those that hold no variable go into `skipped`."""
    for piece in slices(len(source.names), BATCH_CELLS // source.n_rows):
        block = source.read(np.arange(piece.start, piece.stop))
        skipped |= {source.names[piece.start + at]: why for at, why in block.skipped.items()}
        for place, variable in block.split().items():
            yield _plain(source, piece.start + place, variable)


def _plain(source: Source, position: int, variable: Variables) -> PlainColumn:
    name, values = source.names[position], variable.values[0]
    if not len(known := np.flatnonzero(~np.isnan(values))):
        return PlainColumn(name, "empty", values)
    cells = source.cells(position)
    if variable.kind is Kind.CATEGORY:
        codes, firsts = np.unique(values[known], return_index=True)
        labels = (codes if cells is None else cells[known[firsts]]).tolist()
        dense = np.where(np.isnan(values), np.nan, np.searchsorted(codes, values))
        if (times := _iso_times(labels)) is not None:
            return PlainColumn(name, "date", np.append(times, np.nan)[_codes(dense)])
        return PlainColumn(name, "category", dense, tuple(map(_label, labels)))
    # Dates and huge integers are read as offsets, and one cell tells from where.
    cell, offset = None if cells is None else cells[known[0]], values[known[0]]
    if isinstance(cell := getattr(cell, "start_time", cell), datetime.date | np.datetime64):
        return PlainColumn(name, "date", values + (_since_1970(cell) - offset))
    if isinstance(cell, datetime.time):
        cell = 3600 * cell.hour + 60 * cell.minute + cell.second
    if isinstance(cell, int | np.integer) and not isinstance(cell, np.timedelta64):
        values = values + (float(cell) - offset)
    return PlainColumn(name, "number", values)


def _codes(values: FloatArray) -> IntArray:
    """A gap becomes -1, which picks the last of an array."""
    return np.nan_to_num(values, nan=-1).astype(np.int64)


def _iso_times(labels: list[Any]) -> FloatArray | None:
    """`pandas.read_csv` leaves dates as text."""
    if not all(isinstance(one, str) and _ISO_DATE.fullmatch(one) for one in labels):
        return None
    try:
        return np.array([one.removesuffix("Z") for one in labels], "M8[s]").astype(np.float64)
    except ValueError:
        return None


def _label(cell: Any) -> str:
    """A code is the same whether or not gaps have made a float of it."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _since_1970(moment: Any) -> float:
    if getattr(moment, "tzinfo", None) is not None:
        return moment.timestamp()
    return float((np.datetime64(moment, "us") - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


class PlainTable(Source):
    """Such columns as a table again, which a task can read without converting anything."""

    def __init__(self, columns: list[PlainColumn]) -> None:
        self.columns, self.names = columns, [one.name for one in columns]
        self.n_rows = len(columns[0].values)

    def read(self, positions: IntArray) -> Block:
        def convert(place: int) -> tuple[Kind, FloatArray]:
            column = self.columns[positions[place]]
            return column.variable.kind, column.values

        return read_singly(range(len(positions)), convert)

    def cells(self, position: int) -> NDArray[Any] | None:
        column = self.columns[position]
        if column.type == "category":
            return np.array([*column.labels, None], object)[_codes(column.values)]
        return (column.values * 1e6).astype("M8[us]") if column.type == "date" else None

    def positions_of(self, type_: ColumnType) -> list[int]:
        return [at for at, one in enumerate(self.columns) if one.type == type_]


class WithDates(View):
    """A source in which some columns of text are read as the dates that they spell."""

    def __init__(self, source: Source, names: list[Hashable]) -> None:
        super().__init__(source)
        self.dates = [list(source.names).index(name) for name in names]

    def _converted(self, positions: IntArray) -> PlainTable:
        return PlainTable(list(plain_columns(Subset(self.source, positions), {})))

    def read_through(self, read: Reader, positions: IntArray) -> Block:
        def convert(some: IntArray) -> Block:
            return self._converted(some).read(np.arange(len(some)))

        are_dates = np.isin(positions, self.dates)
        return Block.gather(positions, [(~are_dates, read), (are_dates, convert)])

    def cells(self, position: int) -> NDArray[Any] | None:
        if position in self.dates:
            return self._converted(np.array([position])).cells(0)
        return self.source.cells(position)

    def positions_of(self, type_: ColumnType) -> list[int]:
        return sorted(self.source.positions_of(type_) + self.dates * (type_ == "date"))
