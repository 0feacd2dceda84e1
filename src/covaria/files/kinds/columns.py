"""Decides, from all of a column's cells, whether it holds numbers, dates or labels.

Most columns of most files are plain numbers, which one cast reads. The others are examined many
at a time, end to end, so that a wide file costs no more than a tall one.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import polars as pl

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.data.columns import EXACT_INTEGERS
from covaria.files.grid import SPACES, Grid, matching, trimmed
from covaria.files.kinds.cells import Cells, batches
from covaria.files.kinds.dates import DAY, within_a_century
from covaria.files.kinds.labels import read_labels
from covaria.files.kinds.numerals import SYMBOL
from covaria.files.options import FileOptions, either
from covaria.messages import Message
from covaria.text import counted, excerpt

_STRAY_SHARE = 0.1
_FEW_LEVELS = 12
_WHICH_MARK = either("may be a fraction or have a thousands separator", "decimal", ".", ",")
_WHICH_ORDER = either("may have the day or the month first", "date_format", "%d/%m/%Y", "%m/%d/%Y")


@dataclass
class Columns:
    """Typed columns, and what there is to say about them, by position."""

    series: list[pl.Series] = field(default_factory=list)
    cautions: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    doubts: dict[int, str] = field(default_factory=dict)
    """Why a column cannot be read without an option. That matters only if it is wanted."""
    form: list[str] = field(default_factory=list)


@dataclass
class _Convention:
    """A choice between two ways to read a cell: the decimal mark, or the order of day and month.

    A column follows its own unambiguous cells, or failing those the rest of the file's.
    """

    given: int | None
    seen: set[int] = field(default_factory=set)
    undecided: dict[int, tuple[int, FloatArray]] = field(default_factory=dict)
    """For a column that reads either way: one such row, and the column read the second way."""

    def read(self, at: int, first: FloatArray, second: FloatArray) -> tuple[FloatArray, bool]:
        """A column's values, and whether it mixes both ways."""
        no_first, no_second = np.isnan(first), np.isnan(second)
        votes = np.count_nonzero(no_second > no_first), np.count_nonzero(no_first > no_second)
        self.seen |= {way for way in (0, 1) if votes[way]}
        first, second = np.where(no_first, second, first), np.where(no_second, first, second)
        mixed = all(votes)
        if self.given is None and (mixed or not any(votes)):
            for row in np.flatnonzero((first != second) & (first == first))[:1].tolist():
                self.undecided[at] = row, second
        way = self.given if self.given is not None else int(votes[1] > 0 and not mixed)
        return (second if way else first), mixed

    def verdict(self) -> int | None:
        return next(iter(self.seen)) if len(self.seen) == 1 else None


def read_columns(
    grid: Grid, names: list[str], options: FileOptions, delimiter: str | None, as_text: IntArray
) -> Columns:
    """`delimiter` is None where a machine wrote the numbers, so that 1.234 is a fraction."""
    return _Reader(grid, names, options, delimiter).read(as_text)


class _Reader:
    def __init__(
        self, grid: Grid, names: list[str], options: FileOptions, delimiter: str | None
    ) -> None:
        self.grid, self.names, self.options, self.delimiter = grid, names, options, delimiter
        self.text = cache(grid.column)
        self.values, self.is_plain = grid.numbers()
        self.kinds = np.full(len(names), "number", object)
        self.result = Columns()
        self.marks = _Convention(None if options.decimal is None else ".,".index(options.decimal))
        order = re.findall("%-?([dem])", options.date_format or "")
        self.orders = _Convention(int(order[0] == "m") if len(order) == 2 else None)

    def read(self, as_text: IntArray) -> Columns:
        wanted = np.ones(len(self.names), np.bool_)
        wanted[as_text] = False
        self._examine(wanted & ~self.is_plain)
        # Plain numbers need a second look only if their points may group thousands, or may
        # settle what a comma means, or if they may be dates.
        commas = self.marks.given == 1 or 1 in self.marks.seen or self.marks.undecided
        digits_only = re.fullmatch(r"(%\w)+", self.options.date_format or "")
        if digits_only or (self.delimiter is not None and (commas or self._points_may_group())):
            self._examine(wanted & self.is_plain)
        self._settle_marks()
        self._settle_orders()

        self.kinds[as_text] = "label"
        labelled = np.flatnonzero(self.kinds == "label")
        labels = {}
        for batch in batches(labelled, len(self.grid.cells)):
            columns = [self.text(at) for at in batch]
            read = read_labels(columns, wanted[batch], self.options.missing)
            for at, (series, remarks) in zip(batch, read, strict=True):
                labels[at] = series
                for remark in remarks:
                    self._caution(at, remark)
        whole = self._whole_numbers()
        self.result.series = [
            (labels[at] if at in labels else self._series(at, whole[at])).alias(name)
            for at, name in enumerate(self.names)
        ]
        return self.result

    def _points_may_group(self) -> bool:
        """Among semicolons they always may. Otherwise it takes a column such as 974, 1.011."""
        if self.delimiter in (";", ","):
            return self.delimiter == ";"

        def may_be_grouped(values: FloatArray) -> BoolArray:
            sizes = np.abs(values)
            return np.asarray(~((sizes >= 1000) | ((sizes > 0) & (sizes < 1))).any(axis=1))

        suspects = np.flatnonzero(self.is_plain & may_be_grouped(self.values[:, :100]))
        for batch in batches(suspects, len(self.grid.cells)):
            values = self.values[batch]
            is_whole = np.floor(values) == values
            mixed = (is_whole & (values != 0)).any(axis=1) & (~is_whole & (values == values)).any(1)
            thousandths = ~(np.abs(values.round(3) - values) > 1e-9).any(axis=1)
            if (mixed & thousandths & may_be_grouped(values)).any():
                return True
        return False

    def _examine(self, chosen: BoolArray) -> None:
        for batch in batches(np.flatnonzero(chosen), len(self.grid.cells)):
            cells = Cells(
                [self.text(at) for at in batch],
                self.values[batch],
                self.options.date_format,
                trust_points=self.delimiter is None,
            )
            counts = zip(*(mask.sum(axis=1).tolist() for mask in cells.masks()), strict=True)
            for index, (filled, numbers, dates, times) in enumerate(counts):
                at = int(batch[index])
                if filled and not numbers + dates + times:
                    self.kinds[at] = "label"
                elif max(dates, times) >= max(numbers, 1):
                    self._read_dates(at, cells, index, dates >= times)
                else:
                    self._read_numbers(at, cells, index)

    def _read_numbers(self, at: int, cells: Cells, index: int) -> None:
        point, comma = cells.point[index], cells.comma[index]
        readable = (point == point) | (comma == comma)
        unit = ""
        if cells.units is not None and cells.units[index].any():
            readable, unit = _in_one_unit(readable, cells.units[index], cells.unit_names)
        if not self._accept(at, cells.filled[index], readable, "number"):
            return
        if cells.units is not None and unit:
            bare = readable & (cells.units[index] == 0) & (point != 0)
            if bare.any():
                self._caution(at, f"has {excerpt(unit)} on some numbers only; all are read alike")
        point, comma = np.where(readable, point, np.nan), np.where(readable, comma, np.nan)
        self.values[at], mixed = self.marks.read(at, point, comma)
        if mixed:
            self._caution(at, "has both decimal points and decimal commas")

    def _read_dates(self, at: int, cells: Cells, index: int, has_days: bool) -> None:
        first = cells.day_first[index] if has_days else cells.time[index]
        second = cells.month_first[index] if has_days else first
        readable = (first == first) | (second == second)
        kind = "date" if has_days else "time"
        if self._accept(at, cells.filled[index], readable, kind):
            if has_days and not re.search(r"\d{4}", self.text(at)[int(readable.argmax())]):
                first, second = within_a_century(first), within_a_century(second)
            self.kinds[at] = kind
            self.values[at], mixed = self.orders.read(at, first, second)
            if mixed:
                self._caution(at, "has some dates with the day first and some with the month first")

    def _accept(self, at: int, filled: BoolArray, readable: BoolArray, kind: str) -> bool:
        """Whether a column is of this kind with some stray words, rather than labels."""
        strays = np.flatnonzero(filled & ~readable)
        if not len(strays):
            return True
        count = int(readable.sum())
        words = trimmed(self.text(at).gather(strays)).unique(maintain_order=True)
        few = len(strays) <= max(2, _STRAY_SHARE * (count + len(strays))) and count > len(strays)
        accepted = few or self.text(at).filter(readable).n_unique() > max(_FEW_LEVELS, len(words))
        shown = ", ".join(map(excerpt, words.head(3))) + (" and others" if len(words) > 3 else "")
        if accepted:
            self._caution(
                at,
                f"holds {kind}s, so {counted(len(strays), 'other cell')} became missing: {shown} "
                f"(first in row {self.grid.lines[strays[0]]:,})",
            )
        else:
            self.kinds[at] = "label"
            if count >= _STRAY_SHARE * len(strays):
                self._caution(at, f"is read as a category: it mixes {kind}s with {shown}")
        return accepted

    def _settle_marks(self) -> None:
        way = self.marks.verdict()
        for at, (row, second) in self.marks.undecided.items():
            cell = self.text(at)[row].strip(SPACES)
            # Where commas delimit, they are not decimal marks; where semicolons do, they may be.
            usual = self.delimiter == "," or (self.delimiter != ";" and "," not in cell)
            has_bare = "." in cell and matching(trimmed(self.text(at)), r"^-?[1-9]\d*$").any()
            if has_bare and self.delimiter not in (",", None):
                usual = False
            if way == 1:
                self.values[at] = second
                if "." in cell and not has_bare:
                    self._caution(at, f"has {excerpt(cell)}: thousands, beside decimal commas")
            elif way is None and not usual:
                self.result.doubts[at] = Message(self._cell(at, row), _WHICH_MARK)
        if self.marks.given == 1 or (self.marks.given is None and 1 in self.marks.seen):
            self.result.form.append("decimal commas")

    def _settle_orders(self) -> None:
        way = self.orders.verdict()
        for at, (row, second) in self.orders.undecided.items():
            if way == 1:
                self.values[at] = second
            elif way is None:
                self.result.doubts[at] = Message(self._cell(at, row), _WHICH_ORDER)

    def _whole_numbers(self) -> BoolArray:
        def whole(values: FloatArray) -> BoolArray:
            fits = (np.floor(values) == values) & (np.abs(values) <= 2.0**64)
            return np.asarray((fits | np.isnan(values)).all(axis=1))

        found = whole(self.values[:, :16]) & (self.kinds == "number")
        for batch in batches(np.flatnonzero(found), len(self.grid.cells)):
            found[batch] = whole(self.values[batch])
        return found

    def _series(self, at: int, is_whole: bool) -> pl.Series:
        values, kind = self.values[at], self.kinds[at]
        series = pl.Series(values, nan_to_null=True)
        if kind == "date":
            moments = series.cast(pl.Int64).cast(pl.Datetime("us"))
            return moments if np.nansum(values % DAY) else moments.dt.date()
        if kind == "time":
            if np.nanmin(values) >= 0 and np.nanmax(values) < DAY:
                return (series.cast(pl.Int64) * 1000).cast(pl.Time)
            return series.cast(pl.Int64).cast(pl.Duration("us"))
        if not is_whole:
            return series
        if not (np.abs(values) >= EXACT_INTEGERS).any():
            return series.cast(pl.Int64)
        # Floats have lost the last digits of these, so go back to the text.
        for dtype in (pl.Int64, pl.UInt64):
            exact = trimmed(self.text(at)).cast(dtype, strict=False)
            if exact.null_count() == series.null_count():
                return exact
        return series

    def _cell(self, at: int, row: int) -> str:
        cell = excerpt(self.text(at)[row].strip(SPACES))
        return f"{cell} (column {excerpt(self.names[at])}, row {self.grid.lines[row]:,})"

    def _caution(self, at: int, text: str) -> None:
        self.result.cautions[at].append(Message(f"Column {excerpt(self.names[at])} ", text, "."))


def _in_one_unit(readable: BoolArray, units: IntArray, names: pl.Series) -> tuple[BoolArray, str]:
    """The numbers in the column's usual unit. A currency or per-cent sign may be left off."""
    counts = np.bincount(units[readable], minlength=1)
    if not counts[1:].any():
        return readable, ""
    usual = int(np.argmax(counts[1:])) + 1
    is_sign = names[usual : usual + 1].str.contains(f"^(?:{SYMBOL})$").item()
    if is_sign or counts[usual] > counts[0]:
        return readable & ((units == usual) | (units == 0)), names[usual]
    return readable & (units == 0), ""
